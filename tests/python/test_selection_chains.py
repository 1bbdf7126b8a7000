"""Random chains of filters, indices, splits, resampling and joins, compared with NumPy.

STOKER_TEST_CHAINS sets the number of seeds for each source.
"""

import json
import os
import pickle
import zlib
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import stoker
from chains import (
    LABELS,
    SOURCES,
    apply_resample,
    concat,
    count,
    draw_chain,
    mix,
    open_sources,
    pick,
)
from helpers import MIB, load, to_numpy

SEEDS = range(int(os.environ.get("STOKER_TEST_CHAINS", "1")))
each_seed = pytest.mark.parametrize("seed", SEEDS)
each_source = pytest.mark.parametrize("kind", SOURCES)
ORDERS = {
    "in order": {},
    "default": {"shuffle": True},
    "windows": {"shuffle": True, "shuffle_rows": 96},
    "full": {"shuffle": "full"},
}
each_order = pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return open_sources(tmp_path_factory.mktemp("sources"))


@pytest.fixture
def random(request, seed):
    """Each test, with each of its arguments, has chains of its own."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def draw_options(chain, random, order=None):
    options = dict(pick(random, list(ORDERS.values())) if order is None else order)
    if "shuffle_rows" in options:
        options["shuffle_rows"] = len(chain.dataset) // int(random.integers(2, 20)) + 1
    options["seed"] = int(random.integers(1000))
    options["columns"] = [name for name in chain.columns if random.random() < 0.5]
    print(options)
    return options


def draw_batch_size(rows, random):
    return rows // int(random.integers(2, 25)) + 2


@each_seed
@each_source
def test_epochs_hold_the_models_rows(sources, kind, random, device):
    chain = draw_chain(sources, kind, random, device)
    size = len(chain.dataset)
    for order in ORDERS.values():
        options = draw_options(chain, random, order)
        batch_size = draw_batch_size(size, random)
        with chain.loader(batch_size, device=device, **options) as loader:
            epochs = [list(loader) for _ in range(2)]
            assert len(epochs[0]) == len(epochs[1]) == len(loader) == -(-size // batch_size)
        first, second = map(chain.identify, epochs)
        chain.check(first)
        chain.check(second)
        if order and len(set(first)) > 50:
            assert np.mean(first == second) < 0.5
        if not order and chain.rows is not None:
            assert first.tolist() == second.tolist() == chain.rows.tolist()


@each_seed
@each_source
def test_ranks_divide_the_order_in_equal_steps(sources, kind, random):
    chain = draw_chain(sources, kind, random)
    options, epoch = draw_options(chain, random), int(random.integers(5))
    whole = chain.read(epoch, **options)
    chain.check(whole)
    for tail in ({}, {"drop_last": True}, {"pad_last": True}):
        world = int(random.integers(2, 6))
        world = world if tail or len(whole) >= 2 * world else 1
        size = draw_batch_size(len(whole) // world, random)
        steps = (
            len(whole) // (world * size)
            if "drop_last" in tail
            else -(-len(whole) // (world * size))
        )
        shares = []
        for rank in range(world):
            with chain.loader(size, rank=rank, world_size=world, **options, **tail) as loader:
                loader.set_epoch(epoch)
                batches = list(loader)
                assert len(batches) == len(loader) == steps
            lengths = {len(batch["index"]) for batch in batches}
            assert lengths <= ({size} if tail else set(range(1, size + 1)))
            shares.append(chain.identify(batches))
        rows = np.concatenate(shares)
        if "drop_last" in tail:
            assert len(rows) == steps * world * size
            assert (count(rows) <= count(whole)).all()
        else:
            np.testing.assert_array_equal(rows, whole)


@each_seed
@each_source
def test_resumes_at_other_sizes_give_each_remaining_row(sources, kind, random, device):
    chain = draw_chain(sources, kind, random)
    options, epoch = draw_options(chain, random) | {"pad_last": True}, int(random.integers(5))
    whole, following = (chain.read(number, **options) for number in (epoch, epoch + 1))
    with chain.loader(**options) as loader:
        loader.set_epoch(epoch)
        state = loader.state_dict()
    delivered = [whole[:0]]
    for is_last in (False, False, True):
        if (left := len(whole) - sum(map(len, delivered))) == 0:
            break
        chain = replace(chain, dataset=pickle.loads(pickle.dumps(chain.dataset)))
        world = int(random.integers(1, 5))
        size, states = draw_batch_size(left // world, random), []
        steps = None if is_last else int(random.integers(1, 4))
        for rank in range(world):
            # The state's seed and shuffle hold, whatever the new loader's seed and budget.
            own = {"seed": 1, "memory": "100MiB", "rank": rank, "world_size": world}
            with chain.loader(size, device=device, **options | own) as loader:
                loader.load_state_dict(state)
                delivered.append(chain.identify(islice(loader, steps)))
                states.append(json.dumps(loader.state_dict()))
        (state,) = map(json.loads, set(states))
    np.testing.assert_array_equal(count(np.concatenate(delivered)), count(whole))
    if len(whole):
        with chain.loader(**options) as loader:
            loader.load_state_dict(state)
            np.testing.assert_array_equal(chain.identify(loader), following)


def in_least_memory(chain, state, **options):
    """A loader in the order of `state`, and in the smallest budget that errors ask for."""
    memory = 1024
    for _ in range(4):
        try:
            with chain.loader(memory=memory, **options) as loader:
                loader.load_state_dict(state)
                return chain.identify(loader), loader.stats()
        except stoker.BudgetError as error:
            memory = error.required
    raise AssertionError(f"{memory} bytes were said to be enough")


@each_seed
@each_source
def test_threads_device_and_memory_change_nothing(sources, kind, random, device):
    chain = draw_chain(sources, kind, random)
    options = draw_options(chain, random)
    with chain.loader(threads=1, **options) as loader:
        state, expected = loader.state_dict(), chain.identify(loader)
    options |= {"device": device, "batch_size": draw_batch_size(len(expected) // 4, random)}
    np.testing.assert_array_equal(chain.read(threads=5, **options), expected)
    rows, stats = in_least_memory(chain, state, threads=3, **options)
    np.testing.assert_array_equal(rows, expected)
    assert stats.peak_device_bytes <= stats.memory_limit
    assert stats.peak_host_bytes <= stats.host_memory_limit


@each_seed
@each_order
def test_a_mix_keeps_its_shares_and_finishes_a_source_before_repeating_it(sources, order, random):
    kinds = random.permutation([kind for kind in SOURCES if kind not in ("tree", "large parquet")])
    parts = []
    for source in (sources[kind] for kind in kinds[:3]):
        mask = random.random(len(source.rows)) < pick(random, [0.3, 1])
        parts.append(source.fixed(source.dataset[mask], source.rows[mask]))
    weights = random.integers(1, 9, 3)
    chain = mix(parts, weights.tolist(), 2000)
    with chain.loader(250, **order) as loader:
        epochs = [chain.identify(loader) for _ in range(4)]
    # A window permutes its rows, so a promise about the order holds to within one window.
    slack = order.get("shuffle_rows", 0)
    for part, share in zip(parts, weights / weights.sum(), strict=True):
        for rows in epochs:
            so_far = np.cumsum(part.most[rows])
            assert abs(so_far - share * np.arange(1, 2001)).max() <= 2 + slack / 4
        for number in range(1, 5):
            counts = count(np.concatenate(epochs[:number]))[part.rows]
            assert counts.max() - counts.min() <= 1
        if not slack:
            own = np.concatenate([rows[part.most[rows] > 0] for rows in epochs])
            passes = own[: len(own) // len(part.rows) * len(part.rows)].reshape(-1, len(part.rows))
            assert ((np.sort(passes) if order else passes) == part.rows).all()


@each_seed
@each_order
def test_resampled_rows_come_as_often_as_expected_over_epochs(sources, order, random):
    source = sources[pick(random, [kind for kind in SOURCES if kind != "large parquet"])]
    source = source.fixed(source.dataset[::3], source.rows[::3])
    chain = apply_resample(source, random, "cpu")
    epochs = 40
    with chain.loader(**order) as loader:
        total = sum(count(chain.identify(loader)) for _ in range(epochs))
    # Each epoch tosses a coin for a row's last copy.
    chance = chain.mean % 1
    variance = epochs * chance * (1 - chance)
    errors = total - epochs * chain.mean
    assert (abs(errors) <= 6 * np.sqrt(variance) + 3).all()
    assert np.sum(errors**2) <= 2 * variance.sum() + 1


@each_order
def test_a_filter_or_split_of_a_resampled_mix_keeps_the_rates(sources, order):
    table, records = sources["parquet"], sources["tfrecord"]
    thinned = table.dataset.resample(by="label", rates={0: 0.25, 4: 3})
    both = stoker.mix([thinned, records.dataset], [1, 1], rows=2 * len(thinned))
    rates = table.most * np.array([0.25, 1, 1, 1, 3])[LABELS]
    rates += records.most * len(thinned) / len(records.rows)
    first, second = both.filter(stoker.col("label") != 2).split(0.7)
    sides = [replace(table, dataset=side, columns=records.columns) for side in (first, second)]
    counts = [sum(count(side.read(epoch, **order)) for epoch in range(3)) / 3 for side in sides]
    assert not (counts[0] * counts[1]).any()
    groups = LABELS + 5 * records.most
    expected = np.bincount(groups, rates * (LABELS != 2))
    np.testing.assert_allclose(np.bincount(groups, sum(counts)), expected, rtol=0.05)


@each_order
@each_source
def test_parts_of_one_source_can_be_joined(sources, kind, order):
    source = sources[kind]
    cuts = [slice(60, 140), slice(100, 0, -2), slice(0, 0), slice(90, 120)]
    chain = concat([source.fixed(source.dataset[cut], source.rows[cut]) for cut in cuts])
    rows = chain.read(columns=chain.columns, **order)
    chain.check(rows)
    assert np.array_equal(rows, chain.rows) == (not order)
    origins, index = load(chain.dataset, (stoker.SourceIndex(), stoker.RowIndex()), **order)
    for number, cut in enumerate(cuts):
        assert sorted(index[origins == number]) == sorted(range(len(source.rows))[cut])


@pytest.mark.parametrize("kind", ["memory", "tar"])
def test_joined_sources_are_shuffled_in_the_least_memory(sources, kind):
    """Their columns then take turns with one buffer for dictionaries and pages."""
    other = sources[kind]
    chain = concat([sources["large parquet"], other.fixed(other.dataset[:9], other.rows[:9])])
    chain = chain.fixed(chain.dataset[-8000:], chain.rows[-8000:])
    options = {"columns": ["cls", "txt"], "shuffle": True, "shuffle_rows": 500}
    with chain.loader(100, **options) as loader:
        state = loader.state_dict()
    rows, stats = in_least_memory(chain, state, batch_size=100, **options)
    chain.check(rows)
    assert stats.peak_host_bytes <= stats.memory_limit


CHOICES = {
    "mask": lambda ds: ds[np.random.default_rng(0).random(len(ds)) < 0.5],
    "indices": lambda ds: ds[np.random.default_rng(0).integers(0, len(ds), 150_000)],
    "resample": lambda ds: ds.resample(weights=np.arange(len(ds)) % 100.0, rows=150_000),
    "mix": lambda ds: stoker.mix([ds[::2], ds[:50_000]], [1, 1], rows=150_000),
}


@pytest.mark.parametrize("shuffle", [False, True, "full"])
@pytest.mark.parametrize("choose", CHOICES.values(), ids=CHOICES)
def test_a_selection_of_a_table_larger_than_the_budget_keeps_within_it(
    wide, choose, shuffle, device
):
    dataset = choose(stoker.Dataset(wide)[:300_000])
    features = ("id", stoker.RowIndex(), stoker.Stack([f"c{i}" for i in range(7)]))
    with stoker.Loader(
        dataset, 8192, features, shuffle=shuffle, device=device, memory=16 * MIB
    ) as loader:
        for ids, index, _ in map(to_numpy, loader):
            np.testing.assert_array_equal(ids, index)
        stats = loader.stats()
    assert stats.rows == len(dataset)
    assert 0 < max(stats.peak_device_bytes, stats.peak_host_bytes) <= 16 * MIB
