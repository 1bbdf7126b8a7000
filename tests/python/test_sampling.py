"""Dividing a dataset's rows at random."""

import collections
import pickle

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import load, run_python
from records import write_records
from sampled import WAYS, assert_rounded, copies, counted, dates, rows, table
from sources import tile, write_files, write_tar


@pytest.mark.parametrize("size", [0, 1, 7, 64, 100_003])
@pytest.mark.parametrize("fraction", [0, 1e-4, 0.3, 0.9, 1])
def test_a_split_has_exact_sizes_and_every_row(size, fraction):
    first, second = map(rows, counted(size).split(fraction))
    assert len(first) == round(fraction * size)
    assert np.array_equal(np.sort(np.concatenate([first, second])), np.arange(size))


def test_all_splits_are_equally_likely():
    dataset = counted(5)
    parts = (dataset.split(0.4, seed)[0]._native.fingerprint() for seed in range(1000))
    counts = collections.Counter(parts).values()
    assert len(counts) == 10
    assert 65 < min(counts) <= max(counts) < 135


def test_neighbours_and_nested_splits_are_independent():
    first, _ = counted(200_000).split(0.25)
    chosen = copies(first, 200_000)[0]
    for lag in (1, 2, 64):
        assert (chosen[lag:] & chosen[:-lag]).mean() == pytest.approx(1 / 16, abs=0.003)
    assert (rows(first.split(0.25)[0]) < 100_000).mean() == pytest.approx(0.5, abs=0.02)


def test_choices_do_not_change_between_releases():
    dataset = table(id=np.arange(12), label=np.arange(12) % 2, name=list("abcdefghijkl"))
    ways = [{}, {"stratify": "label"}, {"by": "id"}, {"by": "name"}, {"contiguous": True}]
    assert [rows(dataset.split(0.5, 3, **way)[0]).tolist() for way in ways] == [
        [0, 1, 3, 5, 7, 11],
        [0, 1, 2, 9, 10, 11],
        [1, 4, 9, 10],
        [1, 3, 4, 6, 9, 10, 11],
        [0, 1, 2, 3, 4, 11],
    ]
    draws = [dataset.resample(weights=weights, rows=5) for weights in (None, "id")]
    assert [rows(each).tolist() for each in draws] == [[0, 2, 5, 8, 9], [6, 7, 9, 10, 11]]


def test_a_split_of_a_tree_trains_on_every_class(tmp_path):
    image = tile(0)
    files = {f"{label}/{i}.png": image for label in range(100) for i in range(20)}
    dataset = stoker.Dataset(write_files(tmp_path, files))
    train, valid = (set(load(part, "label")) for part in dataset.split(0.8))
    assert len(train) == 100
    assert len(valid) > 94
    valid = dataset.split(0.8, stratify="label")[1]
    assert np.bincount(load(valid, "label")).tolist() == [4] * 100


KINDS = {
    "int8": lambda keys: pa.array(keys, pa.int8()),
    "uint64": lambda keys: pa.array(keys, pa.uint64()),
    "float": lambda keys: np.array(keys, np.float32),
    "string": lambda keys: [key if key is None else "x" * key for key in keys],
    "date": dates,
    "bool": lambda keys: [key if key is None else key > 0 for key in keys],
}


@pytest.mark.parametrize("kind", KINDS)
def test_stratifying_divides_each_value(write, device, kind):
    keys = np.random.default_rng(0).geometric(0.2, 5000) - 2
    keys = np.minimum(keys, 1) if kind == "bool" else keys
    path = write({"key": KINDS[kind]([None if key < 0 else int(key) for key in keys])})
    first, second = map(rows, stoker.Dataset(path).split(0.7, stratify="key", device=device))
    assert len(first) == 3500
    assert sorted([*first, *second]) == list(range(5000))
    sizes = np.bincount(keys + 1)
    assert_rounded(np.bincount(keys[first] + 1, minlength=len(sizes)), 0.7 * sizes)


def test_stratifying_single_rows_is_still_random():
    first, second = (rows(counted(1000).split(0.3, seed, stratify="id")[0]) for seed in (0, 1))
    assert len(first) == 300
    assert 60 < len(np.intersect1d(first, second)) < 120


def test_a_key_keeps_its_side_in_any_type_or_format(write, tmp_path, device):
    keys = np.arange(-30, 90)

    def chosen(source, name="key"):
        first = stoker.Dataset(source).split(0.5, 7, by=name, device=device)[0]
        return [row for row in rows(first) if row < len(keys)]

    expected = chosen(pa.table({"key": keys}))
    assert 40 < len(expected) < 80
    assert chosen(pa.table({"key": [*keys, *range(1000), None]})) == expected
    for kind in ("int8", "int32", "float32", "float64"):
        assert chosen(write({"key": keys.astype(kind)})) == expected
    records = write_records(tmp_path / "a.tfrecord", [{"key": int(key)} for key in keys])
    assert chosen(records) == expected
    members = [(f"{i}.cls", str(key).encode()) for i, key in enumerate(keys)]
    assert chosen(write_tar(tmp_path / "a.tar", members), "cls") == expected


def test_a_partition_keeps_its_side_when_its_column_becomes_text(write, tmp_path):
    def chosen():
        first = stoker.Dataset(tmp_path / "parts").split(0.5, by="key")[0]
        return set(load(first, "x")) - {99}

    for key in range(-10, 10):
        write({"x": [key]}, f"parts/key={key}/0.parquet")
    expected = set(rows(table(key=np.arange(-10, 10)).split(0.5, by="key")[0]) - 10)
    assert chosen() == expected
    write({"x": [99]}, "parts/key=other/0.parquet")
    assert chosen() == expected


def test_times_strings_and_nulls_as_keys(tmp_path):
    def chosen(source):
        return rows(stoker.Dataset(source).split(0.5, by="key")[0]).tolist()

    times = pa.array(range(100), pa.timestamp("s"))
    in_two_units = (pa.table({"key": each}) for each in (times, times.cast("timestamp[us]")))
    assert chosen(next(in_two_units)) == chosen(next(in_two_units))
    names = [b"user %d" % (i % 50) for i in range(100)]
    records = write_records(tmp_path / "a.tfrecord", [{"key": name} for name in names])
    first = chosen(records)
    assert first == chosen(pa.table({"key": names}))
    assert first[len(first) // 2 :] == [row + 50 for row in first[: len(first) // 2]]
    for seed in range(6):
        parts = table(key=pa.array([None, np.nan] * 10)).split(0.5, seed, by="key")
        assert sorted(map(len, parts)) == [0, 20]


def test_a_record_without_a_value_is_null(tmp_path):
    records = [{"key": 0}, {}, {"key": np.zeros(0, np.int64)}] * 10
    dataset = stoker.Dataset(write_records(tmp_path / "a.tfrecord", records))
    assert rows(dataset.resample(by="key", rates={None: 0})).tolist() == list(range(0, 30, 3))


@pytest.mark.parametrize("way", WAYS)
def test_a_list_is_split_by_place(way):
    indices = np.random.default_rng(0).integers(0, 1000, 3000)
    dataset = table(id=np.arange(1000), label=np.arange(1000) % 7)[indices]
    first, second = map(rows, dataset.split(0.4, **way))
    assert sorted([*first, *second]) == sorted(indices)
    if "by" in way:
        assert not set(first) & set(second)
    else:
        assert len(first) == 1200
    if "stratify" in way:
        assert_rounded(np.bincount(first % 7), 0.4 * np.bincount(indices % 7))
    if "contiguous" in way:
        assert (np.diff(np.isin(np.unique(indices), first)) != 0).sum() <= 3 * 64


@pytest.mark.parametrize("way", WAYS)
def test_no_resampled_row_is_on_both_sides(way):
    labels = np.arange(4000) % 2
    dataset = table(id=np.arange(4000), label=labels).resample(by="label", rates={0: 0.5, 1: 3})
    first, second = (copies(part, 4000, 20) for part in dataset.split(0.75, **way))
    assert not (first.any(0) & second.any(0)).any()
    assert first.any(0).mean() == pytest.approx(0.75, abs=0.03)
    assert_rounded(first + second, np.where(labels, 3, 0.5))


@pytest.mark.parametrize("way", WAYS[1:3])
def test_a_cache_keeps_a_split(write, tmp_path, way):
    path = write({"id": np.arange(5000), "label": np.arange(5000) % 7})

    def split(*arguments, **options):
        dataset = stoker.Dataset(path, cache=tmp_path / "cache")[10:]
        return [rows(part).tolist() for part in dataset.split(*arguments, **way, **options)]

    expected = split(0.5)
    # No scan fits in this budget.
    assert split(0.5, memory=1) == expected
    for arguments in [(0.6,), (0.5, 1)]:
        with pytest.raises(stoker.BudgetError):
            split(*arguments, memory=1)


def test_wrong_splits_are_refused():
    dataset = table(id=np.arange(3), items=[[1], [2], []])
    for error, message, options in [
        (ValueError, "only one of", {"by": "id", "stratify": "id"}),
        (ValueError, "only one of", {"by": "id", "contiguous": True}),
        (ValueError, "no column 'di'", {"by": "di"}),
        (ValueError, "stratify= needs one value a row", {"stratify": "items"}),
        (TypeError, "must be a string", {"stratify": [0, 1, 1]}),
    ]:
        with pytest.raises(error, match=message):
            dataset.split(0.5, **options)
    with pytest.raises(ValueError, match="more than the 1048576 values"):
        counted(2**20 + 1).split(0.5, stratify="id")


def test_a_split_can_be_interrupted():
    script = """
        import itertools, signal, pyarrow as pa, stoker
        dataset = stoker.Dataset(pa.table({"x": pa.chunked_array([pa.nulls(10**7)] * 100)}))
        # A call that never looked for signals would leave the handler only one turn.
        turns = itertools.count()
        signal.signal(signal.SIGALRM, lambda *_: 1 / (next(turns) - 3))
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            dataset.split(0.3)
        except ZeroDivisionError:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print("stopped")
    """
    assert run_python(script) == "stopped"


def test_a_part_can_be_split_again_by_the_same_key():
    dataset = stoker.Dataset(pa.table({"user": np.arange(20_000) // 4}))
    rest = dataset.split(0.8, by="user")[1]
    valid, test = rest.split(0.5, by="user")
    assert 0.4 < len(valid) / len(rest) < 0.6
    assert len(valid) + len(test) == len(rest)
    again = pickle.loads(pickle.dumps(rest)).split(0.5, by="user")[0]
    assert load(again, "user").tolist() == load(valid, "user").tolist()


def test_a_key_stays_on_its_side_after_other_splits_and_with_more_data():
    numbers = np.arange(20_000)
    dataset = stoker.Dataset(pa.table({"user": numbers % 1000, "item": numbers // 20}))
    train, valid = dataset.split(0.8, by="user")
    held_out = set(load(valid, "user"))
    for changed in (dataset.split(0.9, by="item")[0], stoker.concat([train, dataset])):
        assert set(load(changed.split(0.8, by="user")[1], "user")) == held_out
