"""The columns that `key=value` folders give."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import xxhash

import stoker
from helpers import assert_same, load
from records import write_records
from sources import rows_of


def test_partitions_as_pyarrow_writes_them(tmp_path, device):
    places = ["a/b", "x=y", "100%", "a b+c", "é☃", "[*]?", "7", None]
    table = pa.table(
        {
            "id": np.arange(24_000),
            "place": places * 3000,
            "hour": pa.array([2**40, None, -3] * 8000),
        }
    )
    ds.write_dataset(
        table,
        tmp_path,
        format="parquet",
        partitioning=["place", "hour"],
        partitioning_flavor="hive",
    )
    features = ("id", "place", stoker.Present("place"), "hour")
    ids, place, present, hour = rows_of(
        tmp_path, features, 5000, fill=9, shuffle=True, device=device
    )
    expected = table.take(ids).to_pydict()
    assert sorted(ids) == list(range(24_000))
    assert place == [(text or "").encode() for text in expected["place"]]
    assert present == [text is not None for text in expected["place"]]
    assert hour == [value or 9 for value in expected["hour"]]


@pytest.mark.parametrize(
    ("values", "kind", "rows"),
    [
        (["-7", "0", "12"], "int64", [-7, 0, 12]),
        (["007", "7"], "string", [b"007", b"7"]),
        (["01", "12"], "string", [b"01", b"12"]),
        (["-0", "0"], "string", [b"-0", b"0"]),
        (["0.5", "-2", "1.0E-4", "1e-05", "2.50"], "float64", [0.5, -2, 1e-4, 1e-5, 2.5]),
        (["0.5", "-inf", "Infinity"], "float64", [0.5, -np.inf, np.inf]),
        (["1", "inf"], "string", [b"1", b"inf"]),
        (["1.1", "1.10"], "string", [b"1.1", b"1.10"]),
        (["1", "1.0"], "string", [b"1", b"1.0"]),
        (["0.5", "9007199254740993"], "string", [b"0.5", b"9007199254740993"]),
        (["12e3", "01.5", "nan"], "string", [b"12e3", b"01.5", b"nan"]),
        (["true", "False"], "bool", [True, False]),
        (["true", "True"], "string", [b"true", b"True"]),
        (["1969-12-31", "2024-02-29"], "date", [-1, 19_782]),
        (["2023-02-29"], "string", [b"2023-02-29"]),
        (["007", "x"], "string", [b"007", b"x"]),
        (["NULL", "x"], "string", [b"NULL", b"x"]),
        (["1", "9223372036854775808"], "string", [b"1", b"9223372036854775808"]),
        (["1.5", "2024-01-31"], "string", [b"1.5", b"2024-01-31"]),
        (["", "5%", "5%2", "5%zz%41"], "string", [b"", b"5%", b"5%2", b"5%zzA"]),
    ],
)
def test_the_type_of_a_partition(write, values, kind, rows):
    files = [write({"x": [1]}, f"k%3A1={value}/0.parquet") for value in values]
    for order in (1, -1):
        dataset = stoker.Dataset(files[::order])
        assert dataset.schema["k:1"] == kind
        assert rows_of(dataset, "k:1") == rows[::order]


def test_the_default_partition_is_null(write, tmp_path, device):
    write({"x": [1]}, "k=1/0.parquet")
    write({"x": [2, 3]}, "k=__HIVE_DEFAULT_PARTITION__/0.parquet")
    assert rows_of(tmp_path, stoker.Column("k", fill=-1), device=device) == [1, -1, -1]
    with pytest.raises(stoker.DataError, match=r"PARTITION__/0\.parquet: column 'k', row 0.*fill"):
        load(tmp_path, "k", device=device)


def test_null_among_integer_partitions(write, tmp_path):
    write({"x": [1]}, "k=1/0.parquet")
    write({"x": [2]}, "k=NULL/0.parquet")
    assert rows_of(tmp_path, stoker.Column("k", fill=-1)) == [1, -1]


def test_partitions_are_features_like_any_other(write, tmp_path, device):
    write({"x": [1, 2]}, "n=7/site=b/0.parquet")
    write({"x": [3]}, "n=8/site=z/0.parquet")
    features = (
        stoker.Stack(["x", "n"]),
        stoker.Column("n", buckets=4),
        stoker.Column("site", vocabulary=["a", "b"]),
    )
    assert rows_of(tmp_path, features, device=device) == (
        [[1, 7], [2, 7], [3, 8]],
        [3, 3, 0],
        [2, 2, 0],
    )


def test_which_folders_are_partitions(write, tmp_path):
    path = write({"x": [1]}, "run=1/table/a=2/plain/b=3/c=4/0.parquet")
    table = tmp_path / "run=1/table"
    for source, keys in [(table, "abc"), (table / "**/*.parquet", "abc"), (path, "bc")]:
        dataset = stoker.Dataset(source)
        assert list(dataset.schema) == ["x", *keys]
        assert pickle.loads(pickle.dumps(dataset)).schema == dataset.schema


def test_a_stored_column_wins_over_its_folder(write, tmp_path):
    write({"x": [1], "k": pa.array([5], pa.int32())}, "k=1/0.parquet")
    write({"x": [2]}, "k=2/0.parquet")
    assert_same(load(tmp_path, "k"), np.array([5, 2]))


@pytest.mark.parametrize("others", [(), ("s",)])
@pytest.mark.parametrize(
    ("value", "number"),
    [
        ("17", 17),
        ("-1", -1),
        (str(2**63), 2**63),
        ("2024-02-29", None),
        ("true", None),
        ("1.5", None),
    ],
)
def test_a_value_has_one_id_whatever_lies_beside_it(write, device, value, number, others):
    own, text = (write({"s": ["a"]}, f"k={name}/0.parquet") for name in (value, "AB1"))
    hashes = [xxhash.xxh64_intdigest(name.encode()) for name in (value, "AB1")]
    expected = {
        stoker.Column("k", buckets=1009): [(number or hashes[0]) % 1009, hashes[1] % 1009],
        stoker.Column("k", vocabulary=["AB1", value]): [2, 1],
    }
    if number:
        expected[stoker.Column("k", vocabulary=[0, number])] = [2, 0]
    for files in ([own, text], [own]):
        ids = rows_of(files, (*expected, *others), device=device)
        assert ids[: len(expected)] == tuple(some[: len(files)] for some in expected.values())


@pytest.mark.parametrize("values", [("01", "10"), ("1.0", "2.0"), ("DE", "FR")])
def test_a_vocabulary_of_integers_needs_plain_ones(write, values):
    files = [write({"x": [1]}, f"k={value}/0.parquet") for value in values]
    for options in ({"vocabulary": [1, 2, 10]}, {"buckets": 9, "offset": 1}):
        with pytest.raises(ValueError, match=r"column 'k'.*types="):
            stoker.Loader(files, 1, stoker.Column("k", **options))


def test_a_vocabulary_of_booleans(write):
    files = [write({"x": [1]}, f"k={value}/0.parquet") for value in ("true", "false")]
    assert rows_of(files, stoker.Column("k", vocabulary=[False, True])) == [2, 1]


def test_a_null_has_one_id_too(write, tmp_path):
    null = write({"x": [1]}, "k=__HIVE_DEFAULT_PARTITION__/0.parquet")
    for value in ("5", "a", "2024-01-01"):
        files = [null, write({"x": [1]}, f"k={value}/0.parquet")]
        assert rows_of(files, stoker.Column("k", buckets=10, fill=3))[0] == 3


def test_types_fix_a_partition(write, tmp_path, device):
    write({"x": [1]}, "t/month=01/zip=17/day=2024-01-02/0.parquet")
    write({"x": [2]}, "t/month=12/zip=18/day=2024-01-03/0.parquet")
    types = {"month": "int64", "zip": "string", "day": "string"}
    options = {"cache": tmp_path / "cache"}
    for _ in range(2):
        inferred = stoker.Dataset(tmp_path / "t", **options)
        assert list(inferred.schema.values()) == ["int64", "string", "int64", "date"]
        fixed = pickle.loads(pickle.dumps(stoker.Dataset(tmp_path / "t", types=types, **options)))
        assert fixed.schema == {"x": "int64", **types}
        assert rows_of(
            fixed, ("month", "zip", stoker.Column("zip", buckets=99)), device=device
        ) == (
            [1, 12],
            [b"17", b"18"],
            [xxhash.xxh64_intdigest(text) % 99 for text in (b"17", b"18")],
        )
    with pytest.raises(ValueError, match=r"column 'month'.*types="):
        stoker.Loader(inferred, 1, stoker.Column("month", dtype="int64"))


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        ({"k": "int64"}, r"k=a/0\.parquet: .*column 'k' int64.*'a'"),
        ({"k": "text"}, "must be 'string', 'int64', 'float64', 'bool' or 'date', not 'text'"),
        ({"kk": "string"}, "no partition column 'kk'; the nearest names are 'k'"),
        ({"x": "string"}, "the files store column 'x' as int64"),
    ],
)
def test_wrong_types(write, types, cause):
    with pytest.raises(ValueError, match=cause):
        stoker.Dataset(write({"x": [1]}, "k=a/0.parquet"), types=types)


def test_only_parquet_has_partitions(tmp_path):
    with pytest.raises(ValueError, match="partition columns of Parquet"):
        stoker.Dataset(write_records(tmp_path / "a", [{"x": 1}]), types={"x": "string"})


def test_folders_take_the_type_that_other_files_store(write, tmp_path):
    stored = {"n": [5], "day": pa.array([3], pa.date32()), "f": [0.5], "s": ["a"], "b": [True]}
    write({"x": [1], **stored}, "0.parquet")
    write({"x": [2]}, "n=007/day=1970-01-05/f=2/s=1/b=x/0.parquet")
    assert rows_of(tmp_path, ("n", "day", "f", "s")) == ([5, 7], [3, 4], [0.5, 2], [b"a", b"1"])
    with pytest.raises(stoker.DataError, match=r"b=x/0\.parquet: .*'b' is string.* as bool"):
        load(tmp_path, "b")


def test_keys_that_differ_only_in_case(write, tmp_path):
    write({"x": [1], "Site": ["stored"]}, "Day=1/site=a/0.parquet")
    write({"x": [2], "Site": ["too"]}, "day=2/site=b/0.parquet")
    assert list(stoker.Dataset(tmp_path).schema) == ["x", "Site", "Day", "site"]
    assert rows_of(tmp_path, ("Day", "day", "site")) == ([1, 2], [1, 2], [b"a", b"b"])
    assert stoker.Dataset(tmp_path, types={"day": "string"}).schema["Day"] == "string"
