"""Batches and windows so large that the CPU back end writes them past its caches."""

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import MIB, assert_same, load, offsets_of

ROWS = 150_001


@pytest.fixture(params=["on", "off"], autouse=True)
def simd(request, monkeypatch):
    monkeypatch.setenv("STOKER_SIMD", request.param)


@pytest.mark.parametrize("width", [3, 4, 5, 26, 128, 129])
def test_stacks_in_large_batches(write, width):
    batch_size = 4 * MIB // (20 * width) + 77
    rows = 2 * batch_size + 300
    random = np.random.default_rng(width)
    ids = random.integers(-(2**31), 2**31, (rows, width), np.int32)
    is_null = random.random(rows) < 0.1
    names = [f"c{i}" for i in range(width)]
    path = write(
        {"holed": pa.array(ids[:, 0], mask=is_null)} | dict(zip(names, ids.T, strict=True))
    )
    holed = ["holed", *names[1:]]
    features = (
        stoker.Stack(names, dtype="int64"),
        stoker.Stack(holed, fill=7),
        stoker.Stack(holed, dtype="int64", fill=7),
        stoker.Stack(names, dtype="float32"),
        stoker.RowIndex(),
    )
    # Windows end inside batches, at odd rows.
    *found, order = load(path, features, batch_size, shuffle=True, shuffle_rows=rows // 3 + 1)
    filled = ids.copy()
    filled[is_null, 0] = 7
    wanted = (ids.astype(np.int64), filled, filled.astype(np.int64), ids.astype(np.float32))
    for actual, expected in zip(found, wanted, strict=True):
        assert_same(actual, expected[order])


@pytest.mark.parametrize(
    ("stored", "delivered"), [("int32", "int64"), ("int8", "int8"), ("float64", "float64")]
)
def test_lists_in_large_batches(write, stored, delivered):
    random = np.random.default_rng(0)
    lengths = random.integers(0, 400 // np.dtype(delivered).itemsize, 30_000)
    values = random.integers(-100, 100, lengths.sum()).astype(stored)
    column = pa.LargeListArray.from_arrays(offsets_of(lengths), values)
    features = (stoker.Ragged("x", dtype=delivered), stoker.RowIndex())
    found, order = load(write({"x": column}), features, 25_000, shuffle=True, shuffle_rows=9999)
    assert_same(found.values, column.take(order).flatten().to_numpy().astype(delivered))
    assert_same(found.offsets, offsets_of(lengths[order]))


def test_a_shuffle_is_the_same_whether_threads_take_whole_columns_or_share_them(write):
    random = np.random.default_rng(0)
    late_nulls = (np.arange(ROWS) > 140_000) & (random.random(ROWS) < 0.5)
    masks = {"full": None, "holed": random.random(ROWS) < 0.2, "late": late_nulls}
    columns = {
        f"{dtype} {name}": pa.array(random.integers(0, 100, ROWS).astype(dtype), mask=mask)
        for dtype in ("int8", "int16", "float32", "int64")
        for name, mask in masks.items()
    }
    path = write(columns, row_group_size=40_000)
    features = (list(columns), stoker.RowIndex())
    options = {"shuffle": True, "shuffle_rows": 70_001, "fill": -1}
    orders = []
    for threads in (1, 3, 32):
        found, order = load(path, features, 9999, threads=threads, **options)
        for name, column in columns.items():
            assert_same(found[name], column.fill_null(-1).to_numpy()[order])
        orders.append(order.tolist())
    assert orders[0] == orders[1] == orders[2]
    assert sorted(orders[0]) == list(range(ROWS))
