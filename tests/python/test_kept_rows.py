"""Rows that fit in the budget stay there, and later epochs only give them a new order."""

import itertools
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from corpus import contents
from helpers import MIB, assert_column, join, to_numpy
from random_tables import draw_table

ROWS = 3001
KINDS = {
    **{f"narrow{i}": pa.int8() for i in range(3)},
    **{f"x{i}": pa.float32() for i in range(21)},
    "text": pa.string(),
    **{f"long{i}": pa.int64() for i in range(9)},
    "list": pa.list_(pa.int32()),
    "nested": pa.list_(pa.list_(pa.int16())),
}
FEATURES = ({name: name for name in KINDS}, stoker.RowIndex())


@pytest.fixture(scope="module")
def table():
    return draw_table(KINDS, ROWS, nulls=0.1)


@pytest.fixture
def dataset(table, write):
    return stoker.Dataset(write(table, row_group_size=1100))


def fresh_epoch(make, number):
    with make() as loader:
        loader.set_epoch(number)
        return contents(loader)


def assert_kept(make, epochs=(1, 2, 3, 3, 0, 9)):
    """Each epoch is that of a new loader, and none but the first reads anything."""
    wanted = {number: fresh_epoch(make, number) for number in {0, *epochs}}
    with make() as loader:
        assert contents(loader) == wanted[0]
        assert loader.explain().keeps_rows
        first = loader.stats()
        for number in epochs:
            loader.set_epoch(number)
            assert contents(loader) == wanted[number]
        last = loader.stats()
    assert last.bytes_read == first.bytes_read > 0
    assert last.peak_device_bytes <= last.memory_limit
    assert last.peak_host_bytes <= last.host_memory_limit


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("chosen", ["all", "split", "indices"])
def test_later_epochs_have_the_right_values_and_read_nothing(
    dataset, table, device, shuffle, chosen
):
    indices = np.random.default_rng(0).integers(0, ROWS, 2000)
    part = {"all": dataset, "split": dataset.split(0.6)[0], "indices": dataset[indices]}[chosen]

    def make():
        return stoker.Loader(part, 700, FEATURES, shuffle=shuffle, fill=0, device=device)

    assert_kept(make, (1, 2, 2, 0))
    with make() as loader:
        orders = []
        for _ in range(3):
            values, rows = join([to_numpy(batch) for batch in loader])
            for name in KINDS:
                assert_column(values[name], table[name].take(rows))
            orders.append(tuple(rows))
    assert len(set(orders)) == (3 if shuffle else 1)
    assert len({tuple(sorted(order)) for order in orders}) == 1


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("tail", [{}, {"drop_last": True}, {"pad_last": True}], ids=str)
def test_each_rank_keeps_what_it_needs(dataset, device, shuffle, tail):
    features = ("x0", "long0", "list", stoker.RowMask())
    options = {"shuffle": shuffle, "fill": 0, "device": device, "world_size": 3, **tail}
    for rank in (0, 2):
        assert_kept(lambda rank=rank: stoker.Loader(dataset, 250, features, rank=rank, **options))


def test_single_numbers_can_be_taken_as_lists(dataset, device):
    names = [f"x{i}" for i in range(8)]
    features = (stoker.Stack(names), stoker.Ragged(["x1", "x2"]), stoker.Padded("x5", 2))
    assert_kept(lambda: stoker.Loader(dataset, 700, features, shuffle=True, fill=0, device=device))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """It takes 32 MB decoded, and 40 with its null flags."""
    rows = np.arange(500_000, dtype=np.int32)
    table = pa.table({f"c{i}": pa.array(rows * 16 + i, mask=rows % 97 == i) for i in range(16)})
    path = tmp_path_factory.mktemp("large") / "a.parquet"
    pq.write_table(table, path, row_group_size=9000, use_dictionary=False)
    return stoker.Dataset(path)


def large_loader(dataset, **options):
    features = (stoker.Stack(list(dataset.schema), dtype="int32"), stoker.RowIndex())
    return stoker.Loader(dataset, 20_000, features, fill=-1, threads=2, **options)


def rows_of_epoch(loader):
    values, rows = join([to_numpy(batch) for batch in loader])
    place = np.arange(16)
    wanted = np.where(rows[:, None] % 97 == place, -1, rows[:, None] * 16 + place)
    assert np.array_equal(values, wanted)
    return rows


@pytest.mark.parametrize("world_size", [1, 3])
def test_a_partial_shuffle_is_the_same_from_kept_rows(large, device, world_size):
    options = {"shuffle": True, "memory": 60 * MIB, "rank": 0, "world_size": world_size}
    with large_loader(large, device=device, **options) as loader:
        plan = loader.explain()
        assert plan.keeps_rows
        assert plan.shuffle_rows < len(large)
        state = loader.state_dict()
        orders = [rows_of_epoch(loader) for _ in range(3)]
        assert loader.stats().bytes_read < 34e6
        assert max(loader.stats().peak_device_bytes, loader.stats().peak_host_bytes) <= 60 * MIB
    with large_loader(large, **options | {"memory": 32 * MIB}) as streaming:
        streaming.load_state_dict(state)
        assert not streaming.explain().keeps_rows
        for order in orders:
            assert np.array_equal(rows_of_epoch(streaming), order)


def test_in_order_only_a_ranks_own_rows_must_fit(large, device):
    options = {"memory": 32 * MIB, "device": device}
    with large_loader(large, **options) as loader:
        assert not loader.explain().keeps_rows
        assert "between epochs" not in repr(loader.explain())
    with large_loader(large, rank=2, world_size=4, **options) as loader:
        assert "between epochs" in " ".join(repr(loader.explain()).split())
        for _ in range(3):
            assert np.array_equal(rows_of_epoch(loader), np.arange(250_000, 375_000))
        assert loader.stats().bytes_read < 10e6


@pytest.mark.parametrize("shuffle", [False, True])
def test_looks_breaks_and_states_keep_their_meaning(dataset, device, shuffle):
    def make():
        return stoker.Loader(dataset, 100, ("x0", "list"), shuffle=shuffle, fill=0, device=device)

    epochs = [fresh_epoch(make, number) for number in range(5)]
    with make() as loader:
        assert contents(loader) == epochs[0]
        bytes_read = loader.stats().bytes_read
        assert contents([loader.peek()]) == epochs[1][:1]
        assert contents(itertools.islice(loader, 7)) == epochs[1][:7]
        batches = iter(loader)
        held = [next(batches) for _ in range(4)]
        state = loader.state_dict()
        assert contents([loader.peek()]) == epochs[2][4:5]
        assert contents(batches) == epochs[2][4:]
        assert contents(loader) == epochs[3]
        assert loader.stats().bytes_read == bytes_read
        assert contents(held) == epochs[2][:4]
        loader.load_state_dict(state)
        assert contents(loader) == epochs[2][4:]
        assert [contents(loader) for _ in range(2)] == epochs[3:]


def test_a_repeating_loader_reads_once(dataset, device):
    def make(**more):
        return stoker.Loader(dataset, 1000, "long0", shuffle=True, fill=0, device=device, **more)

    wanted = [batch for number in range(5) for batch in fresh_epoch(make, number)]
    with make(repeat=True) as loader, make() as once:
        assert contents(itertools.islice(loader, len(wanted))) == wanted
        list(once)
        assert loader.stats().bytes_read == once.stats().bytes_read


def test_an_idle_loader_gives_its_rows_back(dataset, device):
    def make(**more):
        return stoker.Loader(dataset, 1000, "long0", shuffle=True, fill=0, device=device, **more)

    with make(idle_timeout=0.2) as loader:
        list(loader)
        bytes_read = loader.stats().bytes_read
        deadline = time.monotonic() + 60
        while loader.stats().host_bytes + loader.stats().device_bytes > 0:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert contents(loader) == fresh_epoch(make, 1)
        assert loader.stats().bytes_read > bytes_read


def test_a_bad_value_is_reported_by_the_first_epoch_that_takes_it(write, device):
    path = write({"x": pa.array(range(1000), mask=np.arange(1000) == 617)})
    options = {"shuffle": True, "device": device, "rank": 0, "world_size": 2}
    with stoker.Loader(path, 100, stoker.RowIndex(), **options) as rows:
        has_it = [617 in join([to_numpy(batch) for batch in rows]) for _ in range(12)]
    assert (False, True) in itertools.pairwise(has_it)
    with stoker.Loader(path, 100, "x", **options) as loader:
        for epoch, is_bad in enumerate(has_it):
            loader.set_epoch(epoch)
            if is_bad:
                with pytest.raises(stoker.DataError, match="'x', row 617"):
                    list(loader)
            else:
                assert len(list(loader)) == 5


def test_rows_that_change_from_epoch_to_epoch_are_not_kept(dataset):
    mixed = stoker.mix([dataset[:1000], dataset[1000:]], [1, 1])
    assert not stoker.Loader(mixed, 100, "x0", fill=0).explain().keeps_rows
