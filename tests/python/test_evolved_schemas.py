"""Files whose columns differ, because fields were added or renamed, or types were inferred."""

import itertools
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from arrow_leaves import assert_equals_arrow
from corpus import assert_same_dataset
from services import CloudStorage, new_service
from sources import rows_of

LEAVES = st.sampled_from([pa.int64(), pa.int8(), pa.float32(), pa.string()])


def struct_of(kinds):
    return st.lists(kinds, min_size=1, max_size=3).map(
        lambda some: pa.struct({f"f{i}": kind for i, kind in enumerate(some)})
    )


KINDS = st.recursive(LEAVES, lambda kinds: kinds.map(pa.list_) | struct_of(kinds), max_leaves=5)


def with_fewer_fields(kind, random):
    if pa.types.is_list(kind):
        return pa.list_(with_fewer_fields(kind.value_type, random))
    if not pa.types.is_struct(kind):
        return kind
    kept = [field for field in kind if random.random() < 0.6] or [kind[-1]]
    return pa.struct({field.name: with_fewer_fields(field.type, random) for field in kept})


def value_of(kind, random):
    if random.random() < 0.15:
        return None
    if pa.types.is_list(kind):
        return [value_of(kind.value_type, random) for _ in range(random.integers(4))]
    if pa.types.is_struct(kind):
        return {field.name: value_of(field.type, random) for field in kind}
    return f"s{random.integers(9)}" if kind == pa.string() else int(random.integers(100))


@given(kind=struct_of(KINDS), seed=st.integers(0, 2**32), shuffle=st.booleans())
def test_fields_that_some_files_lack(tmp_path_factory, device, kind, seed, shuffle):
    folder, random = tmp_path_factory.mktemp("evolved"), np.random.default_rng(seed)
    whole = pa.schema({"id": pa.int64(), "items": pa.list_(kind), "user": kind})
    rows = []
    for i in range(3):
        fields = {f.name: with_fewer_fields(f.type, random) if i else f.type for f in whole}
        part = [value_of(pa.struct(fields), random) or {} for _ in range(60)]
        pq.write_table(
            pa.Table.from_pylist(part, pa.schema(fields)),
            folder / f"{i}.parquet",
            row_group_size=25,
            data_page_size=64,
            write_batch_size=7,
            use_dictionary=bool(random.integers(2)),
            data_page_version=str(random.choice(["1.0", "2.0"])),
        )
        rows += part
    expected = pa.Table.from_pylist(rows, whole)
    assert_equals_arrow(folder, expected, 17, shuffle=shuffle, device=device)


@pytest.fixture
def priced_later(write, tmp_path):
    long = [{"id": i, "tags": ["a"] * (i % 3)} for i in range(10_000)]
    write({"items": [[{"id": 1, "tags": []}] * 2, None, [], long]}, "table/0.parquet")
    write({"items": [[{"id": 3, "tags": ["b"], "price": 9.5}]]}, "table/1.parquet")
    return tmp_path / "table"


def test_a_new_field_lines_up_with_its_siblings(priced_later, device):
    price = stoker.Ragged("items.price", fill=-1)
    features = (price, stoker.Padded("items.price", 3, fill=-1), stoker.Present("items.price"))
    dataset = pickle.loads(pickle.dumps(stoker.Dataset(priced_later)))
    assert rows_of(dataset, features, device=device) == (
        [[-1, -1], [], [], [-1] * 10_000, [9.5]],
        [[-1, -1, 0], [0, 0, 0], [0, 0, 0], [-1, -1, -1], [9.5, 0, 0]],
        [True, False, True, True, True],
    )
    with pytest.raises(stoker.DataError, match=r"0\.parquet: column 'items.price', row 0.*fill"):
        rows_of(dataset, stoker.Ragged("items.price", dtype="int64"), 4, device=device)


def test_a_new_field_in_remote_files(priced_later, monkeypatch, tmp_path):
    with new_service(CloudStorage, monkeypatch, tmp_path) as service:
        remote = stoker.Dataset(service.upload(priced_later), storage_options=service.options)
        assert_same_dataset(remote, stoker.Dataset(priced_later))
        assert rows_of(remote, stoker.Length("items.price")) == [2, 0, 0, 10_000, 1]


def test_a_new_field_in_the_values_of_a_map(write, tmp_path):
    for i, fields in enumerate(["a", "ab"]):
        kind = pa.map_(pa.string(), pa.struct(dict.fromkeys(fields, pa.int64())))
        pairs = [(key, dict.fromkeys(fields, 7)) for key in "xyz"]
        write({"m": pa.array([pairs], kind)}, f"{i}.parquet")
    assert rows_of(tmp_path, "m.value.b", fill=0) == [[0, 0, 0], [7, 7, 7]]


def test_types_that_were_inferred_from_no_values(write, tmp_path, device):
    write({"id": [0, 1], "user": [None] * 2, "items": [[], [None]], "boxes": [[], [None]]}, "0")
    write({"id": [2], "user": [{"age": 9}], "items": [[{"id": 5}]], "boxes": [[[1, 2]]]}, "1")
    for files in (["0", "1"], ["1", "0"]):
        dataset = stoker.Dataset([tmp_path / name for name in files])
        assert dataset.schema == {
            "id": "int64",
            "user.age": "int64",
            "items.id": "list<int64>",
            "boxes": "list<list<int64>>",
        }
    assert rows_of(tmp_path, ("user.age", "items.id", "boxes"), fill=0, device=device) == (
        [0, 0, 9],
        [[], [0], [5]],
        [[], [[]], [[1, 2]]],
    )


def test_a_file_of_nothing_but_an_inferred_null(write, tmp_path):
    write({"user": [None]}, "0.parquet")
    write({"user": [{"age": 9}]}, "1.parquet")
    assert rows_of(tmp_path, "user.age", fill=0) == [0, 9]


def test_a_new_field_in_lists_of_another_size(write, tmp_path):
    pairs = pa.list_(pa.struct({"a": pa.int8(), "b": pa.int8()}), 2)
    write({"e": pa.array([[{"a": 1, "b": 2}] * 2], pairs)}, "0.parquet")
    write({"e": [[{"a": 1}] * 3]}, "1.parquet")
    assert rows_of(tmp_path, "e.b", fill=0) == [[2, 2], [0, 0, 0]]


def test_one_name_for_fields_in_different_lists(write, tmp_path):
    write({"a": [{"b": [None]}]}, "0.parquet")
    write({"a": [[{"b": [1]}]]}, "1.parquet")
    with pytest.raises(stoker.DataError, match=r"0\.parquet: the schemas disagree: column 'a.b'"):
        stoker.Loader(tmp_path, 1, "a.b")


def test_a_dot_in_a_name_makes_no_struct(write, tmp_path):
    write({"id": [0], "user": [None]}, "0.parquet")
    write({"id": [1], "user.age": [9]}, "1.parquet")
    assert list(stoker.Dataset(tmp_path).schema) == ["id", "user", "user.age"]


def test_a_number_that_became_a_struct(write, tmp_path):
    write({"id": [0], "x": [0.5]}, "0.parquet")
    write({"id": [1], "x": [{"a": 1}]}, "1.parquet")
    assert rows_of(tmp_path, "id") == [0, 1]
    for name in ("x", "x.a"):
        with pytest.raises(
            stoker.DataError,
            match=r"0\.parquet: .*'x' is float64 here, but has fields in .*1\.parquet",
        ):
            stoker.Loader(tmp_path, 1, name)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"x": ["a"]}, "'x' is string here, but int64"),
        ({"x": [[1]]}, "'x' is list<int64> here, but int64"),
        ({"x": [[None]]}, "'x' is list<null> here, but int64"),
        ({"x": [True]}, "'x' is bool here, but int64"),
        ({"x": pa.array([1], pa.uint64())}, "'x' is uint64 here, but int64"),
        ({"x": pa.array([1], pa.timestamp("ms"))}, r"'x' is timestamp\[ms\] here, but int64"),
    ],
)
def test_a_conflict_is_an_error_only_where_its_column_is_used(write, tmp_path, second, cause):
    write({"x": [1], "id": [0]}, "a.parquet")
    write({**second, "id": [1]}, "b.parquet")
    dataset = pickle.loads(pickle.dumps(stoker.Dataset(tmp_path)))
    assert (dataset.loadable_columns, rows_of(dataset, "id")) == (["id"], [0, 1])
    for features in ("x", stoker.Present("x"), None):
        with pytest.raises(stoker.DataError, match=rf"b\.parquet: .*{cause} .*a\.parquet"):
            stoker.Loader(dataset, 1, features)


def test_floats_hold_signed_and_unsigned_integers_in_any_order(write):
    files = [write({"x": pa.array([1], kind)}, kind) for kind in ("uint64", "int64", "float32")]
    for order in itertools.permutations(files):
        assert rows_of(order, "x") == [1, 1, 1]


def test_a_file_with_no_column_in_common(write, tmp_path):
    write({"x": [1]}, "a.parquet")
    write({"y": [1]}, "b.parquet")
    with pytest.raises(stoker.DataError, match=r"b\.parquet: .*no column in common .*a\.parquet"):
        stoker.Dataset(tmp_path)


def test_plain_numbers_beside_durations_of_several_units(write):
    kinds = (pa.duration("s"), pa.duration("ms"), pa.int64())
    files = [write({"t": pa.array([1], kind), "id": [i]}, str(i)) for i, kind in enumerate(kinds)]
    for order in itertools.permutations(range(3)):
        dataset = stoker.Dataset([files[i] for i in order])
        assert rows_of(dataset, "id") == list(order)
        with pytest.raises(stoker.DataError, match=r"'t' is int64 here, but duration.*other units"):
            stoker.Loader(dataset, 1, "t")


def test_two_columns_of_one_name(write):
    table = pa.table([[1], [2], [3], [{"b": 4}], [5]], names=["x", "id", "x", "a", "a.b"])
    for source in (table, write(table)):
        assert rows_of(source, "id") == [2]
        for name in ("x", "a.b"):
            with pytest.raises(stoker.DataError, match=f"two columns are named '{name}'"):
                stoker.Loader(source, 1, name)


def test_names_that_differ_only_in_case(write, tmp_path, device):
    write({"price": [1], "Цена": [2], "items": [[{"id": 3}] * 2]}, "0.parquet")
    write({"Price": [4], "цена": [5], "Items": [[{"ID": 6, "cost": 7}]]}, "1.parquet")
    dataset = pickle.loads(pickle.dumps(stoker.Dataset(tmp_path)))
    assert list(dataset.schema) == ["price", "Цена", "items.id", "Items.cost"]
    features = ("price", "Price", "цена", "items.id", "items.cost")
    assert rows_of(dataset, features, fill=0, device=device) == (
        [1, 4],
        [1, 4],
        [2, 5],
        [[3, 3], [6]],
        [[0, 0], [7]],
    )


def test_names_that_one_file_tells_apart_by_case(write, tmp_path):
    write({"id": [0], "ab": [1]}, "0.parquet")
    write({"id": [1], "ab": [2], "AB": [3]}, "1.parquet")
    assert rows_of(tmp_path, ("ab", "AB"), fill=0) == ([1, 2], [0, 3])
    write({"id": [2], "Ab": [4]}, "2.parquet")
    assert rows_of(tmp_path, "id") == [0, 1, 2]
    with pytest.raises(stoker.DataError, match=r"2\.parquet: .*'Ab' could be either"):
        stoker.Loader(tmp_path, 1, "ab")
