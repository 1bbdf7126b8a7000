"""Shuffling, ranks and resuming, for each of the ways that records are read."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import MIB, lists, load
from records import jpeg, write_records

SIZES = (130, 0, 90, 1, 179)
ROWS = sum(SIZES)
KINDS = {"small": (700, None), "large": (4200, None), "compressed": (700, "gzip")}


@pytest.fixture(scope="module", params=KINDS)
def shards(request, tmp_path_factory):
    padding, compression = KINDS[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    for i, size in enumerate(SIZES):
        ids = range(sum(SIZES[:i]), sum(SIZES[:i]) + size)
        rows = [{"id": n, "pad": bytes(padding + n % 50)} for n in ids]
        write_records(folder / f"{i}.tfrecord", rows, compression)
    return stoker.Dataset(folder)


@given(data=st.data())
def test_every_row_comes_once_across_ranks_and_a_resize(shards, data):
    shuffle = data.draw(st.booleans())
    options = {"shuffle": shuffle, "seed": 3, "pad_last": True}
    if shuffle:
        options["shuffle_rows"] = data.draw(st.sampled_from([None, 1, 7, 100]))
    features = ("id", stoker.RowIndex(), stoker.RowMask())
    seen, state = [], None
    for is_last in (False, True):
        ranks, size = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 40))
        steps, threads = set(), data.draw(st.integers(1, 4))
        for rank in range(ranks):
            loader = stoker.Loader(
                shards, size, features, rank=rank, world_size=ranks, threads=threads, **options
            )
            if is_last:
                loader.load_state_dict(state)
            batches = iter(loader)
            taken = list(batches) if is_last else [next(batches), next(batches)]
            steps.add(len(taken))
            for ids, rows, mask in taken:
                assert np.array_equal(np.where(mask == 1, ids, -1), rows)
                seen += ids[mask == 1].tolist()
        assert len(steps) == 1
        state = json.loads(json.dumps(loader.state_dict()))
    assert sorted(seen) == list(range(ROWS))


def test_the_order_ignores_threads_device_and_batch_size(shards, device):
    options = {"shuffle": True, "seed": 5, "shuffle_rows": 64}
    expected = load(shards, "id", 400, threads=1, **options)
    assert np.array_equal(load(shards, "id", 9, threads=4, device=device, **options), expected)
    assert not np.array_equal(load(shards, "id", **options | {"seed": 6}), expected)


def test_resuming_gives_the_same_batches(shards):
    loader = stoker.Loader(shards, 16, "id", shuffle=True, shuffle_rows=50)
    loader.set_epoch(2)
    batches = iter(loader)
    lists(next(batches) for _ in range(7))
    resumed = stoker.Loader(shards, 16, "id", shuffle=True)
    resumed.load_state_dict(loader.state_dict())
    assert lists(resumed) == lists(batches)


@pytest.mark.parametrize("shuffle", [False, True])
def test_slices_and_splits(shards, shuffle):
    assert sorted(load(shards[125:222], "id", 10, shuffle=shuffle)) == list(range(125, 222))
    parts = [load(part, "id", 10, shuffle=shuffle) for part in shards.split(0.25)]
    assert len(parts[0]) == ROWS // 4
    assert sorted(np.concatenate(parts)) == list(range(ROWS))


@pytest.mark.parametrize("padding", [0, 5000])
def test_resuming_does_not_read_what_was_delivered(tmp_path, padding):
    rows = 400 if padding else 60_000
    path = write_records(tmp_path / "a", [{"id": i, "pad": bytes(padding)} for i in range(rows)])
    loader = stoker.Loader(path, rows // 20, "id")
    loader.load_state_dict(loader.state_dict() | {"step": 19})
    assert lists(loader) == [list(range(rows - rows // 20, rows))]
    assert loader.stats().bytes_read < path.stat().st_size / 4


def test_class_sorted_images_are_mixed_globally_in_a_small_budget(tmp_path):
    image = jpeg(8, 8)
    for label in range(40):
        write_records(tmp_path / f"{label}", [{"image": image, "label": label}] * 100)
    features = (stoker.Image("image"), "label")
    loader = stoker.Loader(tmp_path, 64, features, shuffle=True, drop_last=True, memory="2MiB")
    assert loader.shuffle_rows == 4000
    # Drawing 64 at random from 40 classes gives 32 different ones on average.
    assert np.mean([len(set(labels)) for _, labels in loader]) > 31


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_windows_draw_on_many_files_and_keep_to_the_budget(tmp_path, compression):
    for label in range(20):
        rows = [{"label": label, "pad": bytes(3000 if label == 7 else 300)}] * 150
        path = write_records(tmp_path / f"{label}", rows)
        content = path.read_bytes() * 20
        path.write_bytes(gzip.compress(content, 1) if compression else content)
    loader = stoker.Loader(tmp_path, 500, "label", shuffle=True, memory="16MiB")
    batches = list(loader)
    assert loader.shuffle_rows < 60_000 / 4
    assert np.mean([len(set(labels)) for labels in batches]) >= 8
    assert np.bincount(np.concatenate(batches)).tolist() == [3000] * 20
    assert loader.stats().peak_host_bytes <= 16 * MIB


def test_a_version_1_state_still_gives_the_same_records(shards):
    loader = stoker.Loader(shards, 4, "id", shuffle=True)
    state = {"version": 1, "seed": 11, "shuffle_rows": 50, "places": 3, "epoch": 1, "step": 20}
    loader.load_state_dict(loader.state_dict() | state)
    assert loader.peek().tolist() == [306, 84, 83, 302]
