"""Splitting and resampling datasets."""

import collections
import datetime
import pickle

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import load, run_python
from records import write_records
from sources import tile, write_files, write_tar


def table(**columns):
    return stoker.Dataset(pa.table(columns))


def counted(size):
    return table(id=np.arange(size))


def rows(dataset, **options):
    if len(dataset) == 0:
        return np.zeros(0, np.int64)
    return load(dataset, stoker.RowIndex(), 10_000, **options)


def copies(dataset, size, epochs=1, **options):
    """How often each row comes in each epoch."""
    with stoker.Loader(dataset, 10_000, stoker.RowIndex(), **options) as loader:
        counts = [np.bincount(np.concatenate(list(loader)), minlength=size) for _ in range(epochs)]
    assert {each.sum() for each in counts} == {len(dataset)}
    return np.array(counts)


def assert_rounded(counts, expected):
    assert (np.abs(counts - expected) < 1 - 1e-9).all()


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


def dates(days):
    return pa.array(days, pa.int32()).cast(pa.date32())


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


WAYS = [{}, {"stratify": "label"}, {"by": "id"}, {"contiguous": True}]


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


@pytest.mark.parametrize("shuffle", [False, True])
def test_rates_give_each_value_an_exact_total(write, device, shuffle):
    labels = np.random.default_rng(0).integers(0, 5, 20_000)
    dataset = stoker.Dataset(write({"label": labels}, row_group_size=3000))
    rates = np.array([0.26, 2.51, 0, 1, 1])
    resampled = dataset.resample(by="label", rates=dict(enumerate(rates[:3])), device=device)
    for counts in copies(resampled, 20_000, 3, shuffle=shuffle):
        assert np.array_equal(np.bincount(labels, counts), np.round(np.bincount(labels) * rates))
        assert_rounded(counts, rates[labels])


@pytest.mark.parametrize("how", ["rates", "rare", "weights"])
def test_epochs_are_independent_even_in_periodic_data(how):
    size = 1 << 20 if how == "rare" else 40_000
    labels = np.arange(size) % (4096 if how == "rare" else 2)
    dataset = table(label=labels.clip(0, 1))
    if how == "weights":
        resampled = dataset.resample(weights=np.where(labels, 3, 1), rows=size // 2)
    else:
        resampled = dataset.resample(by="label", rates={0: 0.25, 1: 0.01})
    counts = copies(resampled, size, 4)[:, labels == 0]
    shared = (counts[1:] & counts[:-1]).sum(1) / counts[0].sum()
    assert shared == pytest.approx(0.25, abs=0.2 if how == "rare" else 0.03)
    assert counts[0, ::4].mean() == pytest.approx(0.25, abs=0.2 if how == "rare" else 0.03)


def test_the_seed_fixes_the_draw_and_copies_lie_apart():
    dataset = counted(9000).resample(rows=22_000)
    order = rows(dataset)
    assert np.array_equal(order, rows(dataset))
    assert not np.array_equal(np.sort(order), np.sort(rows(dataset, seed=1)))
    places = np.argsort(order, kind="stable")
    assert np.diff(places)[np.diff(order[places]) == 0].min() > 7000


@pytest.mark.parametrize("size", [None, 1000])
def test_balancing(size):
    labels = np.repeat(np.arange(7), [9000, 900, 90, 9, 1, 500, 1])
    dataset = table(label=pa.array(labels, mask=labels == 5))
    (counts,) = copies(dataset.resample(by="label", rates="balanced", rows=size), len(labels))
    totals = np.bincount(labels, counts)
    assert totals.sum() == (size or len(labels))
    assert_rounded(totals, totals.mean())
    assert_rounded(counts, (totals / np.bincount(labels))[labels])


def test_the_keys_of_rates(write, tmp_path):
    def dropped(column, key):
        return rows(table(x=column).resample(by="x", rates={key: 0})).tolist()

    assert dropped([False, True], False) == dropped([False, True], np.int64(0)) == [1]
    assert dropped(["", None, "a"], "") == dropped([b"\xff", None, b""], b"\xff") == [1, 2]
    assert dropped([0, None], None) == dropped([0.0, None], np.nan) == [0]
    assert dropped(np.float32([0.1, 2]), 0.1) == dropped([-2.0, 3.0], -2) == [1]
    assert dropped(np.uint64([2**64 - 1, 1]), 2**64 - 1) == dropped([-1, 2**63 - 2], -1) == [1]
    for key in ("1970-01-03", datetime.date(1970, 1, 3), np.datetime64("1970-01-03")):
        assert dropped(dates([1, 2]), key) == [0]
    assert dropped(pa.array([1000, 1], pa.timestamp("ms")), "1970-01-01T00:00:01") == [1]
    for name in ("7", "other"):
        write({"x": [0]}, f"parts/key={name}/0.parquet")
    assert len(stoker.Dataset(tmp_path / "parts").resample(by="key", rates={"7": 3})) == 4

    files = {f"tree/{name}/{i}.png": tile(i) for name in ("cat", "dog") for i in range(4)}
    tree = stoker.Dataset(write_files(tmp_path, files) / "tree")
    labels = load(tree.resample(by="label", rates={"dog": 2, 0: 0.5}), "label")
    assert np.bincount(labels).tolist() == [2, 8]
    with pytest.raises(ValueError, match="no class 'dgo'; the nearest names are 'dog'"):
        tree.resample(by="label", rates={"dgo": 2})
    with pytest.raises(ValueError, match="'cat' and 0 of rates are the same"):
        tree.resample(by="label", rates={"cat": 2, 0: 1})


@pytest.mark.parametrize("scale", [1, 1e-320, 1e307])
def test_weights(write, device, scale):
    weights = np.random.default_rng(0).integers(0, 10, 10_000)
    dataset = stoker.Dataset(write({"w": weights * scale}))
    by_column = copies(dataset.resample(weights="w", rows=17_000, device=device), 10_000)
    assert_rounded(by_column, 17_000 * weights / weights.sum())
    by_array = copies(dataset.resample(weights=weights * scale, rows=17_000), 10_000)
    assert np.array_equal(by_array, by_column)
    assert len(dataset.resample(weights="w")) == 10_000


def test_resampling_multiplies_earlier_copies():
    dataset = table(label=[0, 0, 1, 1], w=[1, 2, 3, 0])
    listed = dataset[[2, 0, 2, 1, 3, 2]]
    assert copies(listed.resample(by="label", rates={1: 2}), 4).tolist() == [[1, 1, 6, 2]]
    assert copies(listed.resample(weights="w", rows=12), 4).tolist() == [[1, 2, 9, 0]]
    assert copies(listed.resample(weights=[1, 0, 1, 2, 1, 1]), 4).tolist() == [[0, 2, 3, 1]]
    twice = dataset.resample(weights="w", rows=3).resample(by="label", rates={0: 4, 1: 2})
    assert copies(twice, 4).tolist() == [[2, 4, 3, 0]]


def test_a_resampled_dataset_can_be_pickled():
    weights = np.random.default_rng(0).random(5000)
    dataset = table(label=np.arange(5000) % 3).resample(weights=weights)
    dataset = dataset.resample(by="label", rates="balanced")
    assert np.array_equal(rows(pickle.loads(pickle.dumps(dataset))), rows(dataset))


def test_nothing_to_resample():
    dataset = table(label=[0, 1], w=[1, 2])
    for options in ({"rates": {0: 2}}, {"rates": "balanced"}):
        assert len(dataset[:0].resample(by="label", **options)) == 0
    assert len(dataset[:0].resample(weights="w")) == len(dataset.resample(rows=0)) == 0
    with pytest.raises(ValueError, match="has none"):
        dataset[:0].resample(rows=1)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "by= with rates=", {}),
        (ValueError, "by= with rates=", {"by": "n"}),
        (ValueError, "by= with rates=", {"by": "n", "rates": "balanced", "weights": "n"}),
        (ValueError, "or 'balanced'", {"by": "n", "rates": "equal"}),
        (TypeError, "or 'balanced'", {"by": "n", "rates": [1, 2]}),
        (ValueError, "no rows=", {"by": "n", "rates": {0: 2}, "rows": 5}),
        (ValueError, "rate of 0 .* it is -1", {"by": "n", "rates": {0: -1}}),
        (ValueError, "it is nan", {"by": "n", "rates": {0: np.nan}}),
        (ValueError, "it is inf", {"by": "n", "rates": {0: np.inf}}),
        (TypeError, "not None", {"by": "n", "rates": {0: None}}),
        (ValueError, "all zero", {"by": "n", "rates": {0: 0, 1: 0}}),
        (ValueError, "key 2, which no row has", {"by": "n", "rates": {2: 1}}),
        (ValueError, "int64, so .* not with the string '0'", {"by": "n", "rates": {"0": 1}}),
        (ValueError, "no int64 equals the key 0.5", {"by": "n", "rates": {0.5: 1}}),
        (ValueError, "string, so .* not with the number 0", {"by": "s", "rates": {0: 1}}),
        (ValueError, "date, so .* not with the number 0", {"by": "d", "rates": {0: 1}}),
        (ValueError, "key 2024-3-1, which", {"by": "d", "rates": {datetime.date(2024, 3, 1): 1}}),
        (TypeError, "tuple", {"by": "n", "rates": {(0, 1): 1}}),
        (ValueError, r"2\*\*42", {"by": "n", "rates": {0: 2**41, 1: 2**41}}),
        (ValueError, r"2\*\*42", {"rows": 2**42}),
        (ValueError, r"weights\[1\] .* it is -0.5", {"weights": [1, -0.5]}),
        (ValueError, "all zero", {"weights": [0, 0]}),
        (ValueError, "'zero': the weights are all zero", {"weights": "zero"}),
        (ValueError, "3 weights, but the dataset has 2", {"weights": [1, 1, 1]}),
        (ValueError, "needs numbers", {"weights": "s"}),
        (TypeError, "no nulls", {"weights": [1, None]}),
    ],
)
def test_wrong_resampling_is_refused(error, message, options):
    with pytest.raises(error, match=message):
        table(n=[0, 1], s=["a", "b"], d=dates([0, 1]), zero=[0, 0]).resample(**options)


def test_limits_of_resampling():
    with pytest.raises(ValueError, match="more than the 65536 values"):
        counted(2**16 + 1).resample(by="id", rates="balanced")
    assert len(counted(2**16 + 1).resample(by="id", rates={5: 3})) == 2**16 + 3
    with pytest.raises(ValueError, match="an array of weights cannot match"):
        counted(2).resample(rows=2).resample(weights=[1, 1])
    huge = counted(4).resample(weights=[1, 0, 1, 2], rows=2**42 - 1)
    assert rows(huge[[0, 2**42 - 2]]).tolist() == [0, 3]


@pytest.mark.parametrize("bad", [-1.0, None, np.nan, np.inf])
def test_a_bad_weight_names_its_file_and_row(write, tmp_path, bad):
    write({"w": [1.0] * 5}, "data/a.parquet")
    write({"w": [1.0, 1.0, bad]}, "data/b.parquet")
    with pytest.raises(stoker.DataError, match=r"b\.parquet: column 'w', row 2: a weight must"):
        stoker.Dataset(tmp_path / "data")[3:].resample(weights="w")
    records = [{"w": 1.0}, {} if bad is None else {"w": bad}]
    with pytest.raises(stoker.DataError, match=r"a\.tfrecord: record 1: column 'w': a weight"):
        stoker.Dataset(write_records(tmp_path / "a.tfrecord", records)).resample(weights="w")
