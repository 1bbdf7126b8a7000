"""Ragged, Padded and Length."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import MIB, assert_column, assert_same, join, load, offsets_of, to_numpy
from random_tables import draw_table
from records import example, unnest, write_records


def integers(*values):
    return np.array(values, np.int64)


BASKETS = [
    {"a": integers(1, 2, 3), "b": integers(7), "text": b"hello", "tags": [b"x", b"yz"]},
    {"a": integers(), "b": integers(8, 9), "text": b"", "tags": [b""]},
    {"b": None},
    {"a": integers(4), "b": integers(6), "text": b"ok", "tags": [b"w"]},
]


@pytest.fixture(params=["parquet", "tfrecord"])
def write_rows(request, write, tmp_path):
    if request.param == "parquet":
        return lambda rows: write(pa.Table.from_pylist(rows))
    return lambda rows: write_records(tmp_path / "rows.tfrecord", rows)


@pytest.fixture
def baskets(write_rows):
    return write_rows(BASKETS)


def whole(path, features, **options):
    return to_numpy(stoker.Loader(path, 4, features, **options).peek())


def test_names_give_lists_and_strings(baskets, device):
    batch = whole(baskets, None, device=device)
    assert batch["a"][0].tolist() == [1, 2, 3, 4]
    assert (batch["a"][1].dtype, batch["a"][1].tolist()) == (np.int64, [0, 3, 3, 3, 4])
    assert unnest(batch["text"]) == [b"hello", b"", b"", b"ok"]
    assert unnest(batch["tags"]) == [[b"x", b"yz"], [b""], [], [b"w"]]


def test_options_capacity_and_key_major_lists(baskets, device):
    features = stoker.Ragged(["b", "a"], offset=1, dtype="int32", capacity=10)
    values, offsets = whole(baskets, features, device=device)
    assert (values.dtype, values.tolist()) == (np.int32, [8, 9, 10, 7, 2, 3, 4, 5, 0, 0])
    assert offsets.tolist() == [0, 1, 3, 3, 4, 7, 7, 7, 8]
    with pytest.raises(stoker.DataError, match=r"(record 3 .*'a'|'a', row 3).*capacity of 3"):
        whole(baskets, stoker.Ragged("a", capacity=3), device=device)


@pytest.mark.parametrize("format", ["parquet", "tfrecord"])
def test_exact_lengths_are_checked_in_every_row(write, tmp_path, device, format):
    rows = [[1, 2], None] * 1000 + [[3]]
    if format == "parquet":
        path = write({"x": rows})
    else:
        path = write_records(tmp_path / "a", [{"x": np.array(row)} if row else {} for row in rows])
    feature, dataset = stoker.Padded("x", 2, exact=True, fill=-1), stoker.Dataset(path)
    assert load(dataset[:-1], feature, device=device).tolist() == [[1, 2], [-1, -1]] * 1000
    with pytest.raises(stoker.DataError, match=r"2000.*does not have the 2 values"):
        load(dataset, feature, device=device)


def test_padded_and_length(baskets, device):
    features = (
        stoker.Padded("a", 2, value=-1),
        stoker.Padded("a", 2, keep="last", offset=10),
        stoker.Padded("text", 3, keep="last"),
        stoker.Length("a"),
        stoker.Length("text"),
        stoker.Length("tags"),
        stoker.Present("a"),
    )
    assert [tensor.tolist() for tensor in whole(baskets, features, device=device)] == [
        [[1, 2], [-1, -1], [-1, -1], [4, -1]],
        [[12, 13], [0, 0], [0, 0], [14, 0]],
        [list(b"llo"), [0, 0, 0], [0, 0, 0], list(b"ok\0")],
        [3, 0, 0, 1],
        [5, 0, 0, 2],
        [2, 1, 0, 1],
        [True, True, False, True],
    ]


def test_column_and_ragged_settle_what_a_feature_is(tmp_path):
    rows = [{"one": 5, "optional": integers(1)}, {"one": 6, "optional": integers()}]
    features = (stoker.Ragged("one"), stoker.Column("optional", fill=-1), "optional")
    one, scalar, named = whole(write_records(tmp_path / "a", rows), features)
    assert (unnest(one), scalar.tolist(), unnest(named)) == ([[5], [6]], [1, -1], [[1], []])


def test_a_records_string_is_a_list_of_one_only_for_ragged(tmp_path):
    features = (stoker.Column("text"), stoker.Ragged("text"), stoker.Ragged("text", capacity=8))
    string, listed, padded = whole(write_records(tmp_path / "a", BASKETS), features)
    assert unnest(string) == unnest(padded) == [b"hello", b"", b"", b"ok"]
    assert unnest(listed) == [[b"hello"], [b""], [], [b"ok"]]


def test_a_tables_string_is_its_bytes_and_its_number_a_list_of_one(write, device):
    path = write({"text": ["ab", None, "c"], "n": [5, None, 6]})
    features = (stoker.Column("text"), stoker.Ragged("text"), stoker.Ragged("n"))
    column, ragged, numbers = whole(path, features, device=device)
    assert unnest(column) == unnest(ragged) == [b"ab", b"", b"c"]
    assert unnest(numbers) == [[5], [], [6]]


@pytest.mark.parametrize("shuffle", [False, True])
def test_every_view_of_a_tables_lists_at_once(write, device, shuffle):
    kinds = {"a": pa.list_(pa.int16()), "b": pa.large_list(pa.int32()), "text": pa.string()}
    table = draw_table(kinds | {"deep": pa.list_(pa.list_(pa.string()))}, 2000, longest=12)
    path = write(table.append_column("row", [np.arange(2000)]), row_group_size=700)
    features = {
        "joined": stoker.Ragged(["b", "a", "b"], fill=-1, dtype="int64", capacity=9000),
        "first": stoker.Padded("a", 5, fill=-1, value=7),
        "last": stoker.Padded("a", 5, fill=-1, offset=0.5, dtype="float32", keep="last"),
        "text": stoker.Padded("text", 20, keep="last"),
        "lengths": {name: stoker.Length(name) for name in table.column_names},
        "present": {name: stoker.Present(name) for name in table.column_names},
        "row": "row",
        "mask": stoker.RowMask(),
    }
    options = {"shuffle": shuffle, "shuffle_rows": 500 if shuffle else None, "pad_last": True}
    loader = stoker.Loader(path, 301, features, device=device, **options)
    batches = [to_numpy(batch) for batch in loader]
    assert sum(batch["mask"].sum() for batch in batches) == 2000

    def padded(rows, length, value=0):
        return [[*row, *[value] * (length - len(row))] for row in rows]

    for batch in batches:
        rows = table.take(batch["row"]).to_pydict()
        rows["text"] = [None if text is None else text.encode() for text in rows["text"]]
        a, b = ([[-1 if x is None else x for x in row or ()] for row in rows[n]] for n in "ab")
        values, offsets = batch["joined"]
        assert unnest(batch["joined"]) == b + a + b
        assert_same(values[offsets[-1] :], np.zeros(9000 - offsets[-1], np.int64))
        assert_same(batch["first"], np.int16(padded([row[:5] for row in a], 5, 7)))
        assert_same(batch["last"], np.float32(padded([np.add(row[-5:], 0.5) for row in a], 5)))
        texts = [(text or b"")[-20:] for text in rows["text"]]
        assert_same(batch["text"], np.uint8(padded(texts, 20)))
        for name, column in rows.items():
            assert_same(batch["lengths"][name], [len(row or ()) for row in column])
            assert_same(batch["present"][name], [row is not None for row in column])


def test_a_batch_may_fill_its_capacity_exactly(baskets, device):
    assert whole(baskets, stoker.Ragged("a", capacity=4), device=device)[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("item", "feature", "cause"),
    [
        (None, stoker.Column("x"), "null; pass fill="),
        (None, stoker.Padded("x", 3), "null; pass fill="),
        (300, stoker.Ragged("x", dtype="uint8"), "would change"),
        (300, stoker.Ragged(["good", "x"], dtype="uint8"), "would change"),
        (2**63 - 1, stoker.Padded("x", 3, offset=1), "overflows"),
    ],
)
def test_a_bad_item_is_named_by_its_row(write, device, item, feature, cause, shuffle):
    write({"x": [[1, 2]] * 700, "good": [[1]] * 700}, "data/a.parquet")
    path = write({"x": [[1, 2]] * 321 + [[1, item], []], "good": [[1]] * 323}, "data/b.parquet")
    with pytest.raises(stoker.DataError, match=rf"b\.parquet: column 'x', row 321: .*{cause}"):
        load(path.parent, feature, 100, device=device, shuffle=shuffle)


def test_the_batches_before_a_bad_item_are_delivered(write, device):
    batches = iter(stoker.Loader(write({"x": [[0], [1, 2], [None]]}), 2, "x", device=device))
    assert unnest(to_numpy(next(batches))) == [[0], [1, 2]]
    with pytest.raises(stoker.DataError, match="row 2"):
        next(batches)


def test_kept_lists_are_aligned_and_outlive_the_loader(write, device):
    table = draw_table({"x": pa.list_(pa.int32())}, 100_000, nulls=0)
    with stoker.Loader(write(table), 999, "x", memory="16MiB", device=device) as loader:
        kept = [batch for _ in range(2) for batch in loader][:101]
    assert_column(join([to_numpy(batch) for batch in kept]), table["x"])
    if device == "cpu":
        assert {array.ctypes.data % 256 for batch in kept for array in batch} == {0}


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (stoker.Stack(["text"]), "'text'.*not a number"),
        (stoker.Padded("tags", 2), "lists of lists or strings"),
        (stoker.Padded("a", 2, value=0.5), "value does not fit"),
        (stoker.Ragged("tags", capacity=5), "lists of lists or strings"),
        (stoker.Ragged(["a", "text"]), "same type or a dtype"),
        (stoker.Length("tagz"), "nearest names are 'tags'"),
    ],
)
def test_unsuitable_features_are_refused(baskets, feature, message):
    with pytest.raises(ValueError, match=message):
        stoker.Loader(baskets, 4, feature)


@given(data=st.data())
def test_random_sequences_survive_shuffling_and_padding(tmp_path, device, data):
    numbers = st.lists(st.integers(-(2**63), 2**63 - 1), max_size=4)
    strings = st.lists(st.binary(max_size=5), max_size=3)
    row = st.tuples(st.lists(numbers, max_size=3), st.lists(strings, max_size=3))
    rows = [([[1]], [[b"a"]]), *data.draw(st.lists(row, max_size=20))]
    packed = data.draw(st.booleans())
    records = [example({}, {"n": [integers(*step) for step in n], "s": s}, packed) for n, s in rows]
    features = ("n", "s", stoker.RowIndex(), stoker.RowMask())
    path = write_records(tmp_path / "a", records)
    size = data.draw(st.integers(1, 8))
    seen = []
    for batch in stoker.Loader(path, size, features, shuffle=True, pad_last=True, device=device):
        n, s, indices, _ = to_numpy(batch)
        seen += indices[indices >= 0].tolist()
        real = [rows[i] for i in indices if i >= 0]
        found = list(zip(unnest(n), unnest(s), strict=True))
        assert found[: len(real)] == real
        assert all(padding in real for padding in found[len(real) :])
    assert sorted(seen) == list(range(len(rows)))


def test_lists_far_longer_than_the_mean_load_within_the_budget(write_rows, device):
    rows = [{"x": integers(1)}] * 3000 + [{"x": np.arange(3000) % 100}] * 100
    loader = stoker.Loader(write_rows(rows), 100, "x", memory="48MiB", device=device)
    batches = [unnest(to_numpy(batch)) for batch in loader]
    assert batches == [[[1]] * 100] * 30 + [[rows[-1]["x"].tolist()] * 100]
    assert max(loader.stats().peak_host_bytes, loader.stats().peak_device_bytes) <= 48 * MIB


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("format", ["parquet", "tfrecord"])
def test_a_budget_outgrown_mid_epoch_names_one_that_lasts(write, tmp_path, format, shuffle):
    scale = 20 if format == "parquet" else 1  # The first budget would hold a small table whole.
    lengths = [1] * 20_000 * scale + [n * scale for n in range(100, 2000, 100) for _ in range(20)]
    if format == "parquet":
        values = np.ones(sum(lengths), np.float32)
        path = write({"x": pa.ListArray.from_arrays(offsets_of(lengths), values)})
    else:
        path = write_records(tmp_path / "a", [{"x": np.ones(n, np.float32)} for n in lengths])
    feature = stoker.Padded("x", 4) if shuffle else "x"
    with pytest.raises(stoker.BudgetError) as at_first:
        stoker.Loader(path, 64, feature, shuffle=shuffle, memory=1)
    memory = 6 * MIB if format == "parquet" else at_first.value.required
    loader = stoker.Loader(path, 64, feature, shuffle=shuffle, memory=memory)
    with pytest.raises(stoker.BudgetError) as later:
        list(loader)
    loader = stoker.Loader(path, 64, feature, shuffle=shuffle, memory=later.value.required)
    assert len(list(loader)) == len(loader)


@pytest.mark.parametrize("length", [1000, 4000])
def test_long_integers_do_not_inflate_the_budget(tmp_path, length):
    path = write_records(tmp_path / "a", [example({"x": np.full(length, -100)})] * 256)
    loader = stoker.Loader(path, 128, "x", memory=6 * 128 * length * 8 + MIB)
    assert [len(batch.values) for batch in loader] == [128 * length] * 2


def test_frameworks_get_named_tuples(baskets):
    import jax

    import stoker.jax
    import stoker.torch

    batch = stoker.torch.Loader(baskets, 1, "tags", device="cpu", rank=2, world_size=4).peek()
    assert isinstance(batch, stoker.RaggedBatch)
    assert (batch.offsets.tolist(), batch.values.values.tolist()) == ([0, 0], [])
    values, offsets = stoker.jax.Loader(baskets, 4, "a", device="cpu").peek()
    assert (values.tolist(), offsets.dtype) == ([1, 2, 3, 4], np.int32)
    sharding = jax.sharding.NamedSharding(
        jax.sharding.Mesh(jax.devices("cpu")[:1], "rows"), jax.P("rows")
    )
    with pytest.raises(ValueError, match="use Padded"):
        stoker.jax.Loader(baskets, 4, "a", sharding=sharding)


@pytest.mark.real_gpu
def test_pytorch_embeds_a_tables_lists(write, device):
    import torch

    import stoker.torch

    rows = [[1, 2], [], None, [3, 3, 9], [], []]
    loader = stoker.torch.Loader(write({"x": rows}), 4, "x", device=device)
    table = torch.arange(10.0, device=device)[:, None]
    sums = [
        torch.nn.functional.embedding_bag(ids, table, offsets, mode="sum", include_last_offset=True)
        for ids, offsets in loader
    ]
    assert torch.cat(sums).flatten().tolist() == [3, 0, 0, 15, 0, 0]


@pytest.mark.real_gpu
def test_jax_compiles_once_for_lists_with_a_capacity(write, device):
    import jax

    import stoker.jax

    traces = []

    @jax.jit
    def row_sums(batch):
        traces.append(batch.values.dtype)
        totals = jax.numpy.cumulative_sum(batch.values, include_initial=True)
        return jax.numpy.diff(totals[batch.offsets])

    path = write({"x": [[1, 2], [], None, [], [3, 3, 9], [4], [2**40]]})
    batches = iter(stoker.jax.Loader(path, 2, stoker.Ragged("x", capacity=4), device=device))
    assert [row_sums(next(batches)).tolist() for _ in range(3)] == [[3, 0], [0, 0], [15, 4]]
    assert traces == [np.int32]
    with pytest.raises(stoker.DataError, match=r"column 'x', row 6: .*jax_enable_x64"):
        next(batches)


def test_a_long_last_row_is_not_what_pads_the_batch(write, device):
    path = write({"x": [[1, 2], [3], [4] * 40]})
    features = (stoker.Ragged("x", capacity=60), stoker.RowMask())
    (batch,) = stoker.Loader(path, 8, features, pad_last=True, device=device)
    (values, offsets), _ = to_numpy(batch)
    assert (values[43:48].tolist(), offsets[-1]) == ([3] * 5, 48)


@pytest.mark.parametrize("in_memory", [False, True])
def test_one_long_string_does_not_size_the_budget(write, in_memory):
    table = pa.table({"x": ["y" * 100_000] + ["a", "b"] * 50_000})
    loader = stoker.Loader(table if in_memory else write(table), 4096, "x", memory="8MiB")
    assert sum(len(batch.values) for batch in loader) == 200_000


def test_a_partition_is_widened_to_a_stored_column(write, tmp_path):
    write({"x": [1], "k": [0.5]}, "a.parquet")
    write({"x": [2]}, "k=3/b.parquet")
    assert stoker.Loader(tmp_path, 2, "k").peek().tolist() == [0.5, 3]
