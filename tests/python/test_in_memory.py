"""Tables and data frames that offer the Arrow C stream."""

import datetime
import gc
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stoker
from helpers import assert_matches_arrow, assert_same, eventually, load, run_python
from sources import rows_of

ROWS = 10_000


def polars():
    return pytest.importorskip("polars")


def sparse(values, kind=None):
    return pa.array([None if i % 7 == 3 else value for i, value in enumerate(values)], kind)


def cut_up(table):
    """The same rows, in batches that start in the middle of their buffers."""
    return pa.concat_tables([table[:3], table[3:3], table[3:4500], table[4500:]])


def test_every_type_of_number(device):
    numbers = sparse(np.arange(ROWS) % 100)
    kinds = [
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
        *("bool", "float16", "float32", "float64", "timestamp[s]", "duration[us]", "time64[ns]"),
    ]
    columns = {kind: numbers.cast(kind) for kind in kinds}
    columns |= {kind: numbers.cast("int32").cast(kind) for kind in ("date32", "time32[s]")}
    cents = [Decimal(i - 500).scaleb(-2) for i in range(ROWS)]
    for make in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256):
        columns[make.__name__] = sparse(cents, make(9, 2))
    table = cut_up(pa.table(columns))[1:]
    assert_matches_arrow(table, table, shuffle=True, device=device)


def loaded(value):
    """What a list or string should load as with `fill=0`, if it is not null."""
    if isinstance(value, list):
        return [loaded(item) for item in value]
    return value.encode() if isinstance(value, str) else 0 if value is None else value


WORDS = ["", "short", "twelve bytes", "longer than a view holds é"] * (ROWS // 4)
LISTS = [[i, None, -i][: i % 4] for i in range(ROWS - 1)] + [list(range(20_000))]
LAYOUTS = {
    "string": sparse(WORDS),
    "large_binary": sparse(WORDS, pa.large_binary()),
    "string_view": sparse(WORDS, pa.string_view()),
    "fixed_binary": sparse([b"%04d" % i for i in range(ROWS)], pa.binary(4)),
    "dictionary": sparse(WORDS).dictionary_encode(),
    "null_in_dictionary": sparse(WORDS).dictionary_encode(null_encoding="encode"),
    "list": sparse(LISTS),
    "large_list": sparse(LISTS, pa.large_list(pa.int32())),
    "list_view": sparse(LISTS, pa.list_view(pa.int64())).take(np.arange(ROWS)[::-1]),
    "large_list_view": sparse(LISTS, pa.large_list_view(pa.float32())),
    "list_of_strings": sparse([WORDS[i % 3 : i % 5] for i in range(ROWS)]),
    "list_of_lists": sparse([LISTS[i : i + i % 3] for i in range(ROWS)]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_strings_and_lists(device, layout):
    table = cut_up(pa.table({"x": LAYOUTS[layout]}))[1:]
    features = ("x", stoker.Present("x"), stoker.RowIndex())
    values, present, rows = rows_of(table, features, 999, fill=0, shuffle=True, device=device)
    expected = table["x"].to_pylist()
    empty = type(loaded(expected[0]))()
    assert sorted(rows) == list(range(ROWS - 1))
    assert present == [expected[row] is not None for row in rows]
    assert values == [empty if expected[row] is None else loaded(expected[row]) for row in rows]


def test_nested_columns_are_named_and_read_as_in_parquet(write, device):
    table = pa.table(
        {
            "user": [{"age": 1, "tags": [1]}, {"age": 2, "tags": [2, 3]}, None, {"tags": None}],
            "items": [[], [{"id": 4}, None], None, [{"id": None}]],
            "m": pa.array([[], [("k", 1), ("l", None)], None, []], pa.map_(pa.utf8(), pa.int8())),
            "pair": pa.array([[1, 2], [3, 4], [5, None], [7, 8]], pa.list_(pa.int16(), 2)),
            "nothing": pa.nulls(4),
        }
    )[1:]
    dataset, stored = stoker.Dataset(table), stoker.Dataset(write(table))
    assert (dataset.format, dataset.files, dataset.schema) == ("arrow", [], stored.schema)
    names = tuple(dataset.schema)
    columns = rows_of(dataset, names, fill=-1, device=device)
    assert columns == rows_of(stored, names, fill=-1, device=device)
    assert dict(zip(names, columns, strict=True)) == {
        "user.age": [2, -1, -1],
        "user.tags": [[2, 3], [], []],
        "items.id": [[4, -1], [], [-1]],
        "m.key": [[b"k", b"l"], [], []],
        "m.value": [[1, -1], [], []],
        "pair": [[3, 4], [5, -1], [7, 8]],
        "nothing": [-1, -1, -1],
    }


def test_batches_with_their_own_dictionaries_and_dates_in_milliseconds(device):
    days = pa.array([datetime.date(1969, 12, 31), datetime.date(1970, 1, 3)], pa.date64())
    parts = [
        pa.table({"n": pa.array(numbers).dictionary_encode(), "day": days})
        for numbers in ([5, 6], [7, 5])
    ]
    table = pa.concat_tables(parts)
    assert rows_of(table, ("n", "day"), device=device) == ([5, 6, 7, 5], [-1, 2, -1, 2])


def frames():
    columns = {
        "n": [0, 1, None, 3],
        "kind": ["z", "b", None, "a"],
        "text": ["", "more than twelve bytes", "é", None],
        "ids": [[9], [1, 2], None, []],
        "user": [{"age": age} for age in range(4)],
    }
    table = pa.table(columns)
    query = "select * replace (kind::enum('a', 'b', 'z') as kind) from frame offset 1"
    # DuckDB scans a frame on its own threads, which take the interpreter's lock.
    frame = pd.DataFrame(columns).astype({"n": "Int64", "kind": "category"})
    return {
        "pyarrow": lambda: table.to_batches()[0][1:],
        "reader": lambda: pa.RecordBatchReader.from_batches(
            table.schema, iter(table[1:].to_batches(2))
        ),
        "pandas": lambda: frame[1:],
        "polars": lambda: polars().DataFrame(columns).cast({"kind": polars().Categorical})[1:],
        "duckdb": lambda: (
            pytest.importorskip("duckdb").connect().register("frame", frame).sql(query)
        ),
    }


@pytest.mark.parametrize("library", ["pyarrow", "reader", "pandas", "polars", "duckdb"])
def test_each_library(device, library):
    dataset = stoker.Dataset(frames()[library]())
    gc.collect()
    features = ("n", stoker.Column("kind", vocabulary=["a", "b"]), "text", "ids", "user.age")
    for source in (dataset, pickle.loads(pickle.dumps(stoker.Dataset(dataset)))):
        assert rows_of(source, features, 2, fill=-1, device=device) == (
            [1, -1, 3],
            [2, 0, 1],
            [b"more than twelve bytes", "é".encode(), b""],
            [[1, 2], [], []],
            [1, 2, 3],
        )


def test_a_strided_frame_and_polars_arrays(device):
    matrix = np.arange(12, dtype=np.float32).reshape(4, 3)
    frame = pd.DataFrame(matrix, columns=list("abc"))[::2]
    assert_same(load(frame, stoker.Stack(list("abc")), device=device), matrix[::2])
    assert_same(load(polars().DataFrame({"x": matrix})[1:], "x", device=device), matrix[1:])


def test_the_order_and_state_do_not_depend_on_the_batches():
    table = pa.table({"id": np.arange(ROWS)})
    loader = stoker.Loader(table, 100, "id", shuffle=True)
    next(iter(loader))
    other = stoker.Loader(cut_up(table), 100, "id", shuffle=True)
    other.load_state_dict(loader.state_dict())
    assert_same(np.concatenate(list(other)), load(table, "id", 100, shuffle=True)[100:])
    changed = stoker.Loader(pa.table({"id": np.arange(ROWS) + 1}), 100, "id", shuffle=True)
    with pytest.raises(stoker.DataError):
        changed.load_state_dict(loader.state_dict())


def test_no_rows():
    table = pa.table({"x": [1], "s": ["a"]})
    for source in (table[:0], pa.RecordBatchReader.from_batches(table.schema, [])):
        dataset = pickle.loads(pickle.dumps(stoker.Dataset(source)))
        assert (dataset.schema, list(stoker.Loader(dataset, 4))) == (
            {"x": "int64", "s": "string"},
            [],
        )


def test_what_cannot_be_read():
    union = pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])])
    dataset = stoker.Dataset(pa.table({"u": union, "x": [1, None]}))
    assert dataset.loadable_columns == ["x"]
    with pytest.raises(ValueError, match="'u'"):
        stoker.Loader(dataset, 1, "u")
    with pytest.raises(stoker.DataError, match=r"table in memory: column 'x', row 1.*fill"):
        load(dataset, "x")
    with pytest.raises(ValueError, match="single column"):
        stoker.Dataset(pa.chunked_array([[1]]))
    with pytest.raises(ValueError, match="two columns are named 'x'"):
        stoker.Loader(pa.table([[1], [2]], names=["x", "x"]), 1)
    with pytest.raises(ValueError, match="for files"):
        stoker.Dataset(pa.table({"x": [1]}), format="parquet")
    with pytest.raises(TypeError, match="not a LazyFrame"):
        stoker.Dataset(polars().LazyFrame({"x": [1]}))


def test_a_producer_that_fails():
    def batches():
        yield pa.record_batch({"x": [1]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises(stoker.DataError, match="the disk is gone"):
        stoker.Dataset(reader)


def test_buffers_are_shared_and_then_given_back():
    gc.collect()
    before = pa.total_allocated_bytes()
    table = pa.table({"x": pa.repeat(7, 100_000)})
    held = pa.total_allocated_bytes()
    batches = iter(stoker.Loader(stoker.Dataset(table)[1:], 10, "x"))
    assert pa.total_allocated_bytes() < held + 8000
    del table
    assert next(batches).tolist() == [7] * 10
    assert pa.total_allocated_bytes() >= held
    del batches
    assert eventually(lambda: pa.total_allocated_bytes() <= before)


def test_exit_with_live_loaders_of_pythons_own_buffers():
    script = """
        import threading, numpy as np, pyarrow as pa, stoker

        def start():
            table = pa.table({"x": np.arange(100_000)})
            batches = iter(stoker.Loader(table, 10, "x", repeat=True))
            return batches, next(batches)

        def churn():
            while True:
                start()

        threading.Thread(target=churn, daemon=True).start()
        kept = [start() for _ in range(20)]
        print(kept[-1][1][3])
    """
    assert run_python(script) == "3"


def test_polars_needs_pyarrow_only_to_be_pickled():
    script = """
        import pickle, sys
        sys.modules["pyarrow"] = None
        import polars, stoker

        loader = stoker.Loader(polars.DataFrame({"x": [1, 2]}), 2, "x")
        try:
            pickle.dumps(loader.dataset)
        except ImportError as error:
            print(loader.peek(), error)
    """
    assert run_python(script) == "[1 2] pickling a table in memory needs: pip install pyarrow"
