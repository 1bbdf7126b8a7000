import functools
import os
import pickle

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import load


def names(dataset, root):
    return [os.path.relpath(path, root) for path in dataset.files]


def test_folders_are_searched_in_natural_order_past_side_files(write, tmp_path):
    for name in ("part_10.parquet", "part_2.parquet", "sub/no-extension", "_day=1/a.parquet"):
        write({"x": [1]}, name)
    for name in ("_SUCCESS", "_metadata", ".hidden", "a.crc", "a.idx", "schema.pbtxt"):
        (tmp_path / name).write_text("not data")
    write({"other": [1]}, "_temporary/0/part.parquet")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert names(stoker.Dataset(tmp_path), tmp_path) == [
        "_day=1/a.parquet",
        "part_2.parquet",
        "part_10.parquet",
        "sub/no-extension",
    ]


def test_globs_lists_and_odd_names(write, tmp_path, monkeypatch):
    for name in ("a/1.parquet", "a/b/2.parquet", "a/3.other", "odd [1] é*.parquet"):
        write({"x": [1]}, name)
    monkeypatch.chdir(tmp_path)
    assert names(stoker.Dataset("a/*.parquet"), tmp_path) == ["a/1.parquet"]
    assert names(stoker.Dataset("a/**/*.parquet"), tmp_path) == ["a/1.parquet", "a/b/2.parquet"]
    listed = stoker.Dataset(
        ["odd [1] é*.parquet", tmp_path / "a/3.other", f"file://{tmp_path}/a/b"]
    )
    assert names(listed, tmp_path) == ["odd [1] é*.parquet", "a/3.other", "a/b/2.parquet"]
    monkeypatch.chdir("/")
    assert len(load(listed, "x")) == 3


def test_schema(write):
    columns = {
        "n": pa.array([1], pa.uint16()),
        "s": ["a"],
        "t": pa.array([1], pa.timestamp("ms")),
        "l": [[1.0]],
        "user": [{"age": 1}],
        "items": [[{"id": 1}]],
        "m": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    dataset = stoker.Dataset(write(columns))
    assert list(dataset.schema.items()) == [
        ("n", "uint16"),
        ("s", "string"),
        ("t", "timestamp[ms]"),
        ("l", "list<float64>"),
        ("user.age", "int64"),
        ("items.id", "list<int64>"),
        ("m.key", "list<string>"),
        ("m.value", "list<int8>"),
    ]
    assert dataset.loadable_columns == list(dataset.schema)


def test_files_may_order_their_columns_differently_or_be_empty(write, tmp_path):
    write({"a": [1], "b": [2]}, "0.parquet")
    write({"a": pa.array([], pa.int64()), "b": pa.array([], pa.int64())}, "1.parquet")
    write({"b": [4], "a": [3]}, "2.parquet")
    assert load(tmp_path, stoker.Stack(["a", "b"])).tolist() == [[1, 2], [3, 4]]
    empty = stoker.Loader(tmp_path / "1.parquet", 4, shuffle=True)
    assert (len(empty), list(empty), empty.epoch) == (0, [], 1)


def test_slices_keep_the_whole_datasets_row_numbers(numbered, device):
    dataset = stoker.Dataset(numbered(100, 100, row_group_size=30))
    ids, index = load(dataset[50:-20][10:], ("id", stoker.RowIndex()), device=device)
    assert ids.tolist() == index.tolist() == list(range(60, 180))
    assert len(dataset[150:20]) == len(dataset[500:]) == 0
    with pytest.raises(TypeError, match="slice"):
        dataset[3]


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.9])
def test_a_contiguous_split_takes_runs_from_all_over(numbered, device, fraction):
    dataset = stoker.Dataset(numbered(60_000, 40_003, row_group_size=25_000))
    split = functools.partial(dataset.split, contiguous=True)
    first, second = (load(part, "id", shuffle=True, device=device) for part in split(fraction))
    assert len(first) == round(fraction * 100_003)
    assert np.array_equal(np.sort(np.concatenate([first, second])), np.arange(100_003))
    assert np.histogram(first, 10, (0, 100_003))[0].min() > fraction * 8000
    assert np.array_equal(load(split(fraction)[0], "id"), np.sort(first))
    assert not np.array_equal(load(split(fraction, seed=1)[0], "id"), np.sort(first))


def test_split_at_the_extremes(numbered):
    dataset = stoker.Dataset(numbered(7))
    assert [list(map(len, dataset.split(f))) for f in (0, 0.3, 1)] == [[0, 7], [2, 5], [7, 0]]
    with pytest.raises(ValueError, match="between 0 and 1"):
        dataset.split(80)


def test_pickling_keeps_the_rows_and_notices_a_change(numbered, write):
    part = stoker.Dataset(numbered(100, 100)).split(0.3)[0]
    pickled = pickle.dumps(part)
    assert np.array_equal(load(pickle.loads(pickled), "id"), load(part, "id"))
    write({"id": range(100)}, "numbered/1.parquet")
    with pytest.raises(stoker.DataError, match="changed"):
        pickle.loads(pickled)
