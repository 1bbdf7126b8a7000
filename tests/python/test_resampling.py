"""Repeating some of a dataset's rows and leaving others out."""

import datetime
import pickle

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import load
from records import write_records
from sampled import WAYS, assert_rounded, copies, counted, dates, rows, table
from sources import tile, write_files, write_tar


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


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("name", ["plain.tfrecord", "gzip.tfrecord", "a.tar"])
def test_records_can_be_resampled(tmp_path, name, shuffle):
    labels = np.arange(600) // 500
    if name == "a.tar":
        write_tar(tmp_path / name, [(f"{i}.cls", b"%d" % label) for i, label in enumerate(labels)])
    else:
        records = [{"cls": int(label)} for label in labels]
        write_records(tmp_path / name, records, "gzip" if "gzip" in name else None)
    train, _ = stoker.Dataset(tmp_path / name).split(0.8, stratify="cls")
    balanced = train.resample(by="cls", rates="balanced")
    index, loaded = load(balanced, (stoker.RowIndex(), "cls"), 50, shuffle=shuffle)
    assert np.array_equal(loaded, labels[index])
    assert np.bincount(loaded).tolist() == [240, 240]
    assert set(index) <= set(rows(train))


def test_a_mix_can_be_split_and_resampled(write):
    small = stoker.Dataset(write({"id": np.arange(1000, 1200), "label": np.int8([0, 1] * 100)}))
    mixed = stoker.mix([table(id=np.arange(1000), label=np.arange(1000) % 4), small], [0.5, 0.5])
    for way in WAYS:
        first, second = (load(part, "id") for part in mixed.split(0.8, **way))
        assert not set(first) & set(second)
        assert len(first) == pytest.approx(960, abs=60)
        assert len(first) + len(second) == pytest.approx(1200, abs=2)
    ids, labels = load(mixed.resample(by="label", rates="balanced"), ("id", "label"))
    assert np.bincount(labels).tolist() == [300] * 4
    assert (ids[labels == 0] >= 1000).mean() == pytest.approx(2 / 3, abs=0.1)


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


def test_shares_are_rounded_anew_each_epoch():
    dataset = stoker.Dataset(pa.table({"user": np.arange(2000) % 100}))
    balanced = dataset.resample(by="user", rates="balanced", rows=40)
    thinned = dataset.resample(by="user", rates=dict.fromkeys(range(100), 0.02))
    for chosen in (balanced, thinned):
        loader = stoker.Loader(chosen, 100, "user")
        counts = np.array([np.bincount(np.hstack(list(loader)), minlength=100) for _ in range(60)])
        assert counts.max() == 1
        assert set(counts.sum(axis=1)) == {40}
        assert counts.sum(axis=0).min() >= 10
        assert counts.sum(axis=0).max() <= 40
