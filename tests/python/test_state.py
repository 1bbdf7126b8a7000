"""Looking, epochs and resuming."""

import itertools
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import lists, to_numpy


@pytest.fixture
def make(numbered):
    folder = numbered(60, 43, row_group_size=20)

    def make_loader(batch_size=10, **options):
        return stoker.Loader(folder, batch_size, "id", **{"shuffle": True, "seed": 3} | options)

    return make_loader


def take(batches, count):
    return lists(itertools.islice(batches, count))


def test_looking_uses_up_nothing(make, device):
    expected = lists(make())
    loader = make(device=device)
    iter(loader)
    assert lists([loader.peek(), next(iter(loader)), loader.peek()]) == [expected[0]] * 3
    assert lists(loader) == expected


def test_looking_keeps_a_loaded_position(make):
    source = make()
    batches = iter(source)
    take(batches, 4)
    loader = make()
    loader.load_state_dict(source.state_dict())
    loader.peek()
    next(iter(loader))
    loader.set_epoch(0)
    assert lists(loader) == lists(batches)


def test_peek_shows_a_live_iterators_next_batch_and_may_be_changed(make):
    loader = make()
    batches = iter(loader)
    take(batches, 3)
    peeked = loader.peek()
    assert peeked.tolist() == lists(make())[3]
    peeked[:] = -1
    assert lists(batches) == lists(make())[3:]


def test_a_second_batch_uses_up_the_epoch(make):
    reference = make()
    epochs = [lists(reference) for _ in range(2)]
    loader = make()
    assert take(loader, 2) == epochs[0][:2]
    assert (loader.epoch, loader.step) == (0, 2)
    assert lists(loader) == epochs[1]
    loader.set_epoch(0)
    assert (loader.epoch, loader.step) == (0, 0)
    assert lists(loader) == epochs[0]


def test_a_new_iterator_retires_earlier_ones_at_its_first_batch(make):
    loader = make()
    old = iter(loader)
    next(old)
    new = iter(loader)
    next(old)
    next(new)
    with pytest.raises(stoker.Error, match="retired"):
        next(old)


@pytest.mark.parametrize("taken", [0, 1, 5, 10, 11])
def test_the_same_batches_follow(make, device, taken):
    unbroken = make(shuffle_rows=30)
    expected = lists(unbroken) + lists(unbroken)
    loader = make(shuffle_rows=30)
    take(loader, taken)
    resumed = make(seed=99, memory="16MiB", device=device)
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert resumed.shuffle_rows == 30
    assert (resumed.epoch, resumed.step) == divmod(taken, 11)
    assert lists(resumed) + (lists(resumed) if taken < 11 else []) == expected[taken:]


def test_rewind_takes_back_prefetched_batches_across_epochs(make):
    loader = make(repeat=True)
    batches = take(loader, 13)
    resumed = make(repeat=True)
    resumed.load_state_dict(loader.state_dict(rewind=4))
    assert take(resumed, 4) == batches[9:]
    with pytest.raises(ValueError, match="cannot rewind 14"):
        loader.state_dict(rewind=14)


@given(
    stages=st.lists(
        st.tuples(st.integers(1, 4), st.integers(1, 7), st.integers(0, 3)), min_size=2, max_size=4
    ),
    shuffle=st.booleans(),
)
def test_each_remaining_row_comes_once_after_resizing(numbered, stages, shuffle):
    dataset = stoker.Dataset(numbered(150, 151, row_group_size=40))
    options = {"shuffle": shuffle, "shuffle_rows": 32 if shuffle else None, "pad_last": True}
    features = (stoker.RowIndex(), stoker.RowMask())
    seen, state = [], None
    for stage, (world_size, batch_size, steps) in enumerate(stages, 1):
        states = []
        for rank in range(world_size):
            loader = stoker.Loader(
                dataset, batch_size, features, rank=rank, world_size=world_size, **options
            )
            if state:
                loader.load_state_dict(state)
            for index, mask in itertools.islice(loader, None if stage == len(stages) else steps):
                seen += index[mask == 1].tolist()
            states.append(loader.state_dict())
        state = states[0]
        assert states == [state] * world_size
    assert sorted(seen) == list(range(301))
    assert (state["epoch"], state["step"]) == (1, 0)


def test_resuming_seeks(numbered):
    folder = numbered(400_000, row_group_size=20_000)
    loader = stoker.Loader(folder, 10_000, "id")
    take(loader, 39)
    resumed = stoker.Loader(folder, 10_000, "id")
    resumed.load_state_dict(loader.state_dict())
    assert [batch[0] for batch in resumed] == [390_000]
    assert resumed.stats().bytes_read < loader.stats().bytes_read / 10


def test_a_moved_dataset_is_taken_and_a_changed_one_refused(numbered, write, tmp_path):
    folder = numbered(30, 30)
    state = stoker.Loader(folder, 10).state_dict()
    moved = shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
    stoker.Loader(moved, 10).load_state_dict(state)
    write({"id": range(1, 31)}, "moved/0.parquet")
    for other in (moved, stoker.Dataset(folder)[1:]):
        with pytest.raises(stoker.DataError, match="another dataset"):
            stoker.Loader(other, 10).load_state_dict(state)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 3},
        {"order": "sideways"},
        {"shuffle": False},
        {"step": 11},
        {"step": -1},
        {"places": 0},
        {"shuffle_rows": 10**9},
        {"batch_size": 0},
        {"ranges": [[0, 104]]},
        {"ranges": [[0, 9], [5, 20]]},
        {"tail": "sideways"},
        {"dataset": None},
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(make, change):
    loader = make()
    with pytest.raises(ValueError, match="state"):
        loader.load_state_dict(loader.state_dict() | change)
    assert lists(loader) == lists(make())


def test_a_version_1_state_still_gives_the_same_rows(numbered, device):
    """Stored states depend on this. If it fails, raise the version and keep the old order too."""
    loader = stoker.Loader(
        numbered(500, 500, row_group_size=100), 4, "id", shuffle=True, device=device
    )
    stored = {
        "version": 1,
        "dataset": loader.state_dict()["dataset"],  # pyarrow's footers vary by release.
        "shuffle": True,
        "seed": 7,
        "shuffle_rows": 128,
        "places": 3,
        "batch_size": 4,
        "world_size": 1,
        "tail": "short",
        "epoch": 2,
        "step": 5,
        "ranges": [[100, 400], [700, 1000]],
    }
    loader.load_state_dict(stored)
    assert loader.state_dict() == stored | {"version": 2, "order": "version_1"}
    assert to_numpy(loader.peek()).tolist() == [860, 992, 845, 561]


def test_only_the_epoch_of_a_version_1_state_has_the_old_order(numbered):
    path = numbered(1000, row_group_size=100)
    fresh, old, again = (stoker.Loader(path, 100, "id", shuffle=True, repeat=True) for _ in "abc")
    geometry = {"version": 1, "shuffle_rows": 128, "places": 3}
    old.load_state_dict(fresh.state_dict() | geometry | {"step": 7})
    batches = [batch.tolist() for batch in itertools.islice(old, 5)]
    expected = [batch.tolist() for batch in itertools.islice(fresh, 7, 12)]
    assert batches[:3] != expected[:3]
    assert batches[3:] == expected[3:]
    assert old.state_dict() == fresh.state_dict()
    again.load_state_dict(old.state_dict(rewind=4))
    assert [batch.tolist() for batch in itertools.islice(again, 4)] == batches[1:]


def test_a_state_of_an_old_split_names_the_way_to_resume(numbered):
    dataset = stoker.Dataset(numbered(1000))
    old, new = (dataset.split(0.8, contiguous=flag)[0] for flag in (True, False))
    state = stoker.Loader(old, 10).state_dict() | {"version": 1, "step": 3}
    with pytest.raises(stoker.DataError, match="contiguous=True"):
        stoker.Loader(new, 10).load_state_dict(state)
    stoker.Loader(old, 10).load_state_dict(state)


@pytest.mark.parametrize(
    ("order", "rows", "places", "expected"),
    [("uniform", 1000, 1, [101, 293, 10, 906]), ("windows", 128, 8, [837, 322, 841, 420])],
)
def test_a_version_2_state_still_gives_the_same_rows(numbered, order, rows, places, expected):
    """Stored states depend on this, as above."""
    loader = stoker.Loader(numbered(500, 500, row_group_size=100), 4, "id", shuffle=True)
    stored = {"order": order, "shuffle_rows": rows, "places": places, "seed": 7, "epoch": 2}
    loader.load_state_dict(loader.state_dict() | stored | {"version": 2, "step": 50})
    assert loader.peek().tolist() == expected
