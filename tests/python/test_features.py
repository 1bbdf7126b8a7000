"""What features and their options make of values."""

from collections import namedtuple

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import assert_same, load, to_numpy
from stoker import Column, OneHot, Present, RowIndex, RowMask, Stack

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]


@pytest.fixture
def table(write):
    return write(
        {
            "a": pa.array([1, 2, 3, 4], pa.int32()),
            "b": pa.array([-1.5, 0.0, None, 100.0], pa.float32()),
            "gaps": pa.array([7, None, 0, None], pa.int64()),
            "text": ["w", "x", "y", "z"],
        }
    )


def test_a_batch_has_the_shape_of_its_features(table):
    pair = namedtuple("pair", "x y")
    features = ({"in": {"deep": "a"}, "named": ["a", "b"]}, pair("a", RowIndex()), ("a",))
    inputs, named_tuple, single = stoker.Loader(table, 3, features).peek()
    assert inputs["in"]["deep"].tolist() == single[0].tolist() == [1, 2, 3]
    assert list(inputs["named"]) == ["a", "b"]
    assert named_tuple.y.tolist() == [0, 1, 2]


def test_no_features_means_every_column(write):
    path = write({"z": [1], "a": [2.0], "text": ["x"], "s": [{"list": [1]}]})
    assert list(stoker.Loader(path, 1).peek()) == ["z", "a", "text", "s.list"]


@pytest.mark.parametrize("source", [*INTEGERS, *FLOATS, "bool"])
def test_every_cast_that_keeps_values(write, device, source):
    values = (np.arange(1000) % (2 if source == "bool" else 128)).astype(source)
    targets = [*INTEGERS, *FLOATS, "bfloat16"]
    loaded = load(write({"x": values}), {t: Column("x", dtype=t) for t in targets}, device=device)
    for target in targets:
        assert_same(loaded[target], values.astype(target))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_floats_round_as_numpy_does(write, device):
    random = np.random.default_rng(0)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    exact = halves.astype(np.float64)
    between = (exact + np.roll(exact, 1)) / 2
    wild = random.standard_normal(2**16) * 10 ** random.uniform(-45, 40, 2**16)
    columns = {"half": halves, "tie": between, "near": np.nextafter(between, 0), "wild": wild}
    for dtype in (*FLOATS, ml_dtypes.bfloat16):
        through = np.float32 if dtype is ml_dtypes.bfloat16 else np.float64
        rounded = {name: values.astype(through).astype(dtype) for name, values in columns.items()}
        overflows = {name: np.isinf(rounded[name]) & np.isfinite(columns[name]) for name in columns}
        kept = {name: np.where(overflows[name], 0, values) for name, values in columns.items()}
        features = [Column(name, dtype=dtype) for name in columns]
        loaded = load(write(kept, use_dictionary=False), features, device=device)
        for name in columns:
            rounded[name][overflows[name]] = 0
            assert_same(loaded[name], rounded[name])


@pytest.mark.parametrize(
    ("value", "source", "feature", "cause"),
    [
        (300, "int32", Column("x", dtype="uint8"), "would change"),
        (-1, "int64", Column("x", dtype="uint64"), "would change"),
        (2**63, "uint64", Column("x", dtype="int64"), "would change"),
        (2, "int8", Column("x", dtype="bool"), "would change"),
        (0.5, "float32", Column("x", dtype="int64"), "would change"),
        (np.nan, "float64", Column("x", dtype="int32"), "would change"),
        (2.0**63, "float64", Column("x", dtype="int64"), "would change"),
        (127, "int8", Column("x", offset=1), "overflows int8"),
        (2**63 - 1, "int64", Column("x", offset=1), "overflows int64"),
        (None, "int32", Column("x"), "null; pass fill="),
        (None, "float32", Column("x", dtype="int32"), "null; pass fill="),
        (None, "int32", OneHot("x", 3), "null; pass fill="),
        (3, "int32", OneHot("x", 3), "not a class from 0 to 2"),
        (-1, "int32", OneHot("x", 3), "not a class"),
    ],
)
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_bad_value_is_named(write, device, value, source, feature, cause, shuffle):
    write({"x": pa.array([1] * 700, source)}, "data/a.parquet")
    path = write({"x": pa.array([1] * 321 + [value] + [1] * 9, source)}, "data/b.parquet")
    with pytest.raises(stoker.DataError, match=rf"b\.parquet: column 'x', row 321: .*{cause}"):
        load(path.parent, feature, 100, device=device, shuffle=shuffle)


def test_the_batches_before_a_bad_value_are_delivered(write, device):
    batches = iter(stoker.Loader(write({"x": [0, 1, 2, 3, None]}), 2, "x", device=device))
    assert [to_numpy(next(batches)).tolist() for _ in range(2)] == [[0, 1], [2, 3]]
    for _ in range(2):
        with pytest.raises(stoker.DataError, match="row 4"):
            next(batches)


def test_fill_comes_from_the_feature_then_the_loader_then_nan(table, device):
    own, shared = load(table, (Column("gaps", fill=-1), "gaps"), fill=9, device=device)
    assert (own.tolist(), shared.tolist()) == ([7, -1, 0, -1], [7, 9, 0, 9])
    real, cast, present = load(
        table, ("b", Column("gaps", dtype="float32"), Present("gaps")), device=device
    )
    assert_same(real, np.float32([-1.5, 0, np.nan, 100]))
    assert_same(cast, np.float32([7, np.nan, 0, np.nan]))
    assert_same(present, [True, False, True, False])


def test_options_apply_in_order(table, device):
    feature = Column("b", fill=2, offset=1, log1p=True, mean=0.5, std=2)
    expected = (np.log1p([0, 1, 3, 101]) - 0.5) / 2
    loaded = load(table, feature, device=device)
    assert loaded.dtype == np.float32
    np.testing.assert_allclose(loaded, expected, rtol=1e-6)
    filled = load(table, Column("gaps", fill=5, offset=10), device=device)
    assert filled.tolist() == [17, 15, 10, 15]


def test_integer_offsets_are_exact(write, device):
    path = write({"t": [2**60 + 1, 2**60 + 2], "small": pa.array([100, 127], pa.int8())})
    features = (
        Column("t", offset=-(2**60), dtype="float32"),
        Column("small", offset=1000, dtype="int16"),
        Column("t", offset=2**63, dtype="uint64"),
    )
    shifted, widened, unsigned = load(path, features, device=device)
    assert (shifted.tolist(), widened.tolist()) == ([1, 2], [1100, 1127])
    assert unsigned.tolist() == [2**63 + 2**60 + 1, 2**63 + 2**60 + 2]


@pytest.mark.parametrize("extremes", [[], [np.inf, 1e300, -np.inf]])
def test_log1p_is_accurate(write, device, extremes):
    values = np.concatenate([10 ** np.linspace(-30, 37, 50_000), [0, -5, np.nan], extremes])
    features = (Column("x", log1p=True), Column("x", log1p=True, dtype="float64"))
    single, double = load(write({"x": values}), features, device=device)
    expected = np.log1p(np.maximum(values, 0))
    np.testing.assert_allclose(single, expected, rtol=4e-7)
    np.testing.assert_allclose(double, expected, rtol=1e-15)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("width", [1, 3, 4, 7, 8, 13, 26])
def test_stacks_of_any_width(write, device, dtype, width):
    values = np.random.default_rng(width).integers(0, 256, (1003, width), np.int32)
    path = write({f"c{i}": values[:, i] for i in range(width)})
    stack = Stack([f"c{i}" for i in reversed(range(width))], dtype=dtype)
    loaded, rows = load(path, (stack, RowIndex()), 301, shuffle=True, device=device)
    assert_same(loaded, values[rows, ::-1].astype(dtype))


def test_stack_items_and_lists_give_each_column_its_options(table, device):
    stack = Stack(
        ["a", Column("gaps", fill=4), "b"], fill=0, mean=[1, 2, 0], std=2, dtype="float64"
    )
    expected = (np.array([[1, 7, -1.5], [2, 4, 0], [3, 0, 0], [4, 4, 100]]) - [1, 2, 0]) / 2
    assert_same(load(table, stack, device=device), expected)


def test_one_hot(table, device):
    features = (OneHot("a", 5, offset=-1), OneHot("gaps", 300, dtype="uint8"))
    shifted, filled = load(table, features, fill=299, device=device)
    assert_same(shifted, np.eye(5, dtype=np.float32)[:4])
    assert_same(filled, np.eye(300, dtype=np.uint8)[[7, 299, 0, 299]])


def test_row_facts_need_no_column(table, device):
    assert_same(load(table, RowMask(dtype="bool"), device=device), [True] * 4)
    assert_same(load(table, RowIndex(), device=device), np.arange(4))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: "gap", ValueError, "no column 'gap'; the nearest names are 'gaps'"),
        (lambda: Stack(["text"]), ValueError, "'text'"),
        (lambda: Stack(["a", "b"]), ValueError, "mixed types needs a dtype"),
        (lambda: Stack([]), ValueError, "at least one"),
        (lambda: Stack("ab"), TypeError, "list of column names"),
        (lambda: Stack(["a", "b"], mean=[1]), ValueError, "1 values for 2 columns"),
        (lambda: Column("a", dtype="float33"), ValueError, "not one of"),
        (lambda: Column("a", dtype="complex64"), ValueError, "not one of"),
        (lambda: Column("a", fill=0.5), ValueError, "fill does not fit int32"),
        (lambda: Column("a", fill="0"), TypeError, "must be a number"),
        (lambda: Column("a", offset=0.5), ValueError, "needs a float dtype"),
        (lambda: Column("a", std=0), ValueError, "above zero"),
        (lambda: Column("a", log1p=True, dtype="int32"), ValueError, "float dtype"),
        (lambda: Column("a", 0), TypeError, "positional"),
        (lambda: OneHot("a", 0), ValueError, "classes"),
        (lambda: {}, ValueError, "no features"),
        (lambda: [RowIndex()], TypeError, "dict or tuple"),
        (lambda: ["a", "a"], ValueError, "twice"),
        (lambda: 3, TypeError, "features are"),
    ],
)
def test_wrong_features_are_refused_at_construction(table, make, error, message):
    with pytest.raises(error, match=message):
        stoker.Loader(table, 2, make())
