"""Shuffling, ranks and the ends of epochs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import lists, load, run_python, to_numpy


def test_the_order_follows_from_seed_and_epoch_alone(numbered, device):
    folder = numbered(30_000, 20_000, row_group_size=3000)
    options = {"shuffle": True, "shuffle_rows": 4000}
    order = load(folder, "id", **options)
    assert np.array_equal(np.sort(order), np.arange(50_000))
    for threads, batch_size in ((1, 77), (5, 9000)):
        again = load(folder, "id", batch_size, threads=threads, device=device, **options)
        assert np.array_equal(again, order)
    assert (load(folder, "id", seed=1, **options) == order).mean() < 0.01

    loader = stoker.Loader(folder, 50_000, "id", **options)
    first, second = (list(loader)[-1] for _ in range(2))
    assert np.array_equal(first, order)
    assert len(set(first[:4000]) & set(second[:4000])) < 2000


def test_default_geometry_depends_on_neither_batch_size_nor_device(wide, device):
    options = {"shuffle": True, "memory": "64MiB"}
    small = stoker.Loader(wide, 10, **options).state_dict()
    large = stoker.Loader(wide, 50_000, device=device, threads=7, **options).state_dict()
    assert (small["shuffle_rows"], small["places"]) == (large["shuffle_rows"], large["places"])
    assert small["shuffle_rows"] < 2_000_000


def test_a_window_draws_on_row_groups_from_all_over(numbered):
    loader = stoker.Loader(
        numbered(*[250_000] * 8, row_group_size=50_000),
        20_000,
        "id",
        shuffle=True,
        shuffle_rows=20_000,
    )
    for window in loader:
        assert len(np.unique(window // 50_000)) >= 8
        assert np.ptp(window) > 1_000_000


def test_one_sorted_row_group_is_well_mixed(numbered):
    rows = 8_000_000
    folder = numbered(rows, row_group_size=rows)
    correlations = []
    for seed in range(6):
        order = load(folder, "id", 100_000, shuffle=True, seed=seed, memory="16MiB")
        correlations.append(np.corrcoef(order[::101], np.arange(rows)[::101])[0, 1])
    assert np.array_equal(np.sort(order), np.arange(rows))
    assert np.abs(correlations).mean() < 0.25


@pytest.mark.parametrize(("sizes", "world_size"), [((900, 1000, 1100, 1200), 4), ((1001,), 8)])
def test_ranks_take_equal_steps_over_uneven_files(numbered, device, sizes, world_size):
    folder = numbered(*sizes)
    rows = []
    for rank in range(world_size):
        loader = stoker.Loader(
            folder, 25, "id", shuffle=True, rank=rank, world_size=world_size, device=device
        )
        batches = lists(loader)
        assert len(batches) == len(loader) == -(-sum(sizes) // (25 * world_size))
        rows += [row for batch in batches for row in batch]
    assert sorted(rows) == list(range(sum(sizes)))


@given(
    rows=st.integers(0, 120),
    batch_size=st.integers(1, 12),
    world_size=st.integers(1, 5),
    tail=st.sampled_from([None, "drop_last", "pad_last"]),
    shuffle_rows=st.none() | st.integers(1, 50),
)
def test_every_row_comes_once(numbered, device, rows, batch_size, world_size, tail, shuffle_rows):
    dataset = stoker.Dataset(numbered(120, row_group_size=17))[:rows]
    options = {"shuffle": shuffle_rows is not None, "shuffle_rows": shuffle_rows, "device": device}
    options |= {"world_size": world_size, "threads": 2} | ({tail: True} if tail else {})
    features = ("id", stoker.RowIndex(), stoker.RowMask())
    steps = rows // (batch_size * world_size)
    if tail != "drop_last":
        steps = -(-rows // (batch_size * world_size))
    if tail is None and rows // world_size < steps:
        with pytest.raises(ValueError, match=r"drop_last.*pad_last"):
            stoker.Loader(dataset, batch_size, features, rank=0, **options)
        return

    seen = []
    for rank in range(world_size):
        loader = stoker.Loader(dataset, batch_size, features, rank=rank, **options)
        batches = [to_numpy(batch) for batch in loader]
        assert len(batches) == len(loader) == steps
        for step, (ids, index, mask) in enumerate(batches):
            assert len(ids) == batch_size or (not tail and len(ids) > 0 and step >= steps - 2)
            assert np.array_equal(index, np.where(mask == 1, ids, -1))
            assert tail == "pad_last" or mask.all()
            assert ((ids >= 0) & (ids < rows)).all()
            seen += ids[mask == 1].tolist()
    assert len(seen) == len(set(seen))
    assert len(seen) == (steps * batch_size * world_size if tail == "drop_last" else rows)


def test_repeat_runs_epoch_after_epoch(numbered, device):
    folder = numbered(25)
    once = stoker.Loader(folder, 10, "id", shuffle=True)
    expected = [batch for _ in range(3) for batch in lists(once)]
    endless = stoker.Loader(folder, 10, "id", shuffle=True, repeat=True, device=device)
    batches = iter(endless)
    assert lists(next(batches) for _ in range(8)) == expected[:8]
    assert (len(endless), endless.epoch, endless.step) == (3, 2, 2)


def test_repeat_with_no_batch_ends(numbered):
    assert list(stoker.Loader(numbered(5), 10, repeat=True, drop_last=True)) == []


def test_a_low_limit_on_open_files_changes_nothing(numbered):
    script = """
        import resource, sys, stoker
        dataset = stoker.Dataset(sys.argv[1:])
        def order():
            with stoker.Loader(dataset, 4096, "id", shuffle=True, shuffle_rows=150_000) as loader:
                assert loader.explain().read_streams > 64
                return [batch.tolist() for batch in loader]
        usual = order()
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
        assert order() == usual
    """
    run_python(script, *stoker.Dataset(numbered(*[2000] * 100)).files)
