"""Accelerate, in real processes."""

import importlib.util
import itertools
import os

import numpy as np
import pyarrow as pa
import pytest

import stoker
from jobs import launch

if importlib.util.find_spec("accelerate") is None:
    pytest.skip("needs Accelerate", allow_module_level=True)
import torch
from torch.utils.data import DataLoader, IterableDataset

import stoker.torch

ROWS = 41


def make_loader(rows=ROWS, batch_size=4, **options):
    table = pa.table({"id": np.arange(rows)})
    loader = stoker.torch.Loader(
        table, batch_size, ("id", stoker.RowMask()), device="cpu", **options
    )
    return loader.map(lambda batch: batch[0])


def start(loader, **options):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True, **options)
    return accelerator, accelerator.prepare(loader)


def taken(batches, count=None):
    return [batch.tolist() for batch in itertools.islice(batches, count)]


def trained_on(accelerator, batches):
    for batch in batches:
        accelerator.backward(torch.zeros((), requires_grad=True))
        yield batch


def check_gathering(**options):
    for rows, size, tail in [
        (ROWS, 4, {}),
        (ROWS, 4, {"pad_last": True}),
        (3, 1, {"pad_last": True}),
    ]:
        accelerator, loader = start(make_loader(rows, size, **tail), **options)
        tensors, names, weights = [], [], 0
        for ids in loader:
            tensors += accelerator.gather_for_metrics({"ids": ids})["ids"].tolist()
            names += accelerator.gather_for_metrics([str(row) for row in ids.tolist()])
            weights += len(accelerator.gather_for_metrics(torch.ones(size)))
        assert sorted(tensors) == sorted(map(int, names)) == list(range(rows))
        assert weights == rows
        assert not accelerator.gradient_state.in_dataloader


def check_a_failure_counts_no_batch():
    failures = [KeyboardInterrupt]

    def fail_once(ids):
        if len(ids) < 4 and failures:
            raise failures.pop()
        return ids

    accelerator, loader = start(make_loader(6).map(fail_once))
    batches = iter(loader)
    next(batches)
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert not accelerator.gradient_state.end_of_dataloader
    assert accelerator.gather_for_metrics(next(batches)).tolist() == [4, 5]
    assert accelerator.gradient_state.end_of_dataloader


def check_accumulating():
    accelerator, loader = start(make_loader(), gradient_accumulation_steps=4)
    valid, model = accelerator.prepare(make_loader(), torch.nn.Linear(1, 1))
    for _ in range(2):
        synced = []
        for step, _ in enumerate(loader, 1):
            next(iter(valid))  # An inner loop that is left early.
            with accelerator.accumulate(model):
                synced += [step] * accelerator.sync_gradients
        assert synced == [*range(4, len(loader), 4), len(loader)]


def check_resuming(folder):
    from accelerate import skip_first_batches

    reference = make_loader(shuffle=True)
    first, second = taken(reference), taken(reference)
    for count in (1, 3, len(first)):
        accelerator, loader = start(make_loader(shuffle=True))
        assert taken(trained_on(accelerator, loader), count) == first[:count]
        accelerator.save_state(folder / str(count))
        accelerator.wait_for_everyone()
        for loads, skips in [(True, False), (True, True), (False, True)]:
            accelerator, loader = start(make_loader(shuffle=True))
            if loads:
                accelerator.load_state(folder / str(count))
            if skips:
                rest = skip_first_batches(loader, count)
                assert len(rest) == len(first) - count
                assert taken(rest) == first[count:]
            elif count < len(first):
                assert taken(loader) == first[count:]
            assert taken(loader) == second, (count, loads, skips)
            assert loader.stats().batches == 2 * len(first) - count  # Nothing was replayed.
    accelerator.load_state(folder / "3")
    for count in (0, 4):
        with pytest.raises(stoker.Error, match="at step 3 of its epoch"):
            taken(accelerator.skip_first_batches(loader, count))


def check_looks_before_saving(folder):
    def prepared():
        accelerator, train = start(make_loader(shuffle=True))
        return accelerator, train, accelerator.prepare(make_loader())

    def save():
        accelerator.save_state(folder / "looks")
        accelerator.wait_for_everyone()
        resumed, *loaders = prepared()
        resumed.load_state(folder / "looks")
        accelerator.wait_for_everyone()
        return [taken(loader) for loader in loaders]

    reference = make_loader(shuffle=True)
    first, second, third, whole = *map(taken, [reference] * 3), taken(make_loader())
    accelerator, train, valid = prepared()
    next(iter(train)), taken(valid, 2)
    assert save() == [first, whole]
    for step, _ in enumerate(train, 1):
        next(iter(valid))
        assert save() == [first[step:], whole]
        if step == 2:
            break
    assert save() == [first[2:], whole]
    taken(trained_on(accelerator, train), 1), taken(valid, 3)
    assert save() == [second[1:], whole]
    with torch.no_grad():
        taken(train, 2)
    assert save() == [third, whole] == [taken(train), taken(valid)]


def check_schedules():
    from accelerate import Accelerator

    def rates(epochs, factor):
        accelerator, loader = Accelerator(cpu=True), make_loader()
        optimizer = torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), 1.0)
        length = len(loader) * epochs * factor
        schedule = torch.optim.lr_scheduler.PolynomialLR(optimizer, length)
        optimizer, loader, schedule = accelerator.prepare(optimizer, loader, schedule)
        for _ in range(epochs * len(loader)):
            yield schedule.get_last_lr()[0]
            optimizer.step()
            schedule.step()

    for epochs, factor in [(3, 2), (1, 2), (2, 2)]:
        expected = np.linspace(1, 0, 6 * epochs, endpoint=False)
        assert list(rates(epochs, factor)) == pytest.approx(expected)
    with pytest.raises(stoker.Error, match=r"accelerator\.num_processes"):
        list(rates(2, 1))
    with pytest.raises(stoker.Error, match=r"would end early.*accelerator\.num_processes"):
        next(rates(3, 1))


class Around(IterableDataset):
    def __init__(self, loader, unbatch=False):
        self.loader, self.unbatch = loader, unbatch

    def __iter__(self):
        for ids in self.loader:
            yield from ids if self.unbatch else [ids]


def check_wrappers_on_ranks():
    from accelerate import DataLoaderConfiguration, skip_first_batches

    def batches(dataset, batch_size, **config):
        options = {"dataloader_config": DataLoaderConfiguration(**config)}
        return taken(start(DataLoader(dataset, batch_size), **options)[1])

    for size, config in [
        (None, {}),
        (2, {}),
        (2, {"dispatch_batches": False}),
        (2, {"split_batches": True}),
    ]:
        with pytest.raises(stoker.Error, match=r"pass the loader itself to accelerator\.prepare"):
            batches(make_loader(), size, **config)
    for unbatch in (False, True):
        with pytest.raises(stoker.Error, match="divide them again"):
            batches(Around(make_loader(), unbatch), 2, dispatch_batches=False)
    with pytest.raises(stoker.Error, match="split_batches"):
        start(make_loader(), dataloader_config=DataLoaderConfiguration(split_batches=True))
    with pytest.raises(stoker.Error, match="first, and then skip_first_batches"):
        taken(start(skip_first_batches(make_loader(), 1))[1])
    rank = torch.distributed.get_rank()
    undivided = Around(make_loader(8, world_size=1), unbatch=True)
    assert batches(undivided, 2) == [[row + 2 * rank for row in pair] for pair in ([0, 1], [4, 5])]


def on_two_ranks(folder):
    early = make_loader()
    accelerator, loader = start(early)
    rows = torch.cat(list(loader))
    assert (len(loader), len(loader.dataset), loader.batch_size) == (6, ROWS, 4)
    assert accelerator.gather_for_metrics(rows).tolist() == list(range(ROWS))
    assert (loader.total_batch_size, loader.total_dataset_length) == (8, ROWS)
    assert sorted(torch.cat([accelerator.gather(ids) for ids in loader])) == list(range(ROWS))
    check_gathering()
    check_accumulating()
    check_looks_before_saving(folder)
    check_schedules()
    check_resuming(folder)
    check_wrappers_on_ranks()


def on_one_rank(folder):
    from accelerate import skip_first_batches

    for name in ("RANK", "LOCAL_RANK"):
        del os.environ[name]
    halves = [make_loader(shuffle=True, rank=rank, world_size=2) for rank in (0, 1)]
    left = [row for half in halves for batch in taken(half)[3:] for row in batch]
    accelerator, loader = start(make_loader(shuffle=True))
    accelerator.load_state(folder / "3")
    assert [row for batch in taken(skip_first_batches(loader, 3)) for row in batch] == left
    check_gathering()
    check_a_failure_counts_no_batch()

    # In one process a wrapper's rows are right, but its state would be ahead of the model.
    loader = make_loader(8, shuffle=True)
    _, wrapped = start(DataLoader(Around(loader), None))
    for _ in wrapped:
        with pytest.raises(stoker.Error, match="reads ahead"):
            loader.state_dict()
    assert loader.state_dict()["epoch"] == 1
    wrapped.set_epoch(5)
    with pytest.raises(stoker.Error, match="skip other batches"):
        taken(skip_first_batches(wrapped, 1))
    _, wrapped = start(DataLoader(Around(make_loader(8, shuffle=True)), None))
    wrapped.set_epoch(1)
    assert taken(wrapped) == taken(loader)
    with pytest.raises(stoker.Error, match="stack along"):
        taken(start(DataLoader(Around(make_loader()), 2))[1])


def on_a_mesh():
    from accelerate import Accelerator, ParallelismConfig
    from accelerate.state import AcceleratorState

    accelerator = Accelerator(cpu=True)
    counted = make_loader()
    assert len(counted) == 3
    # Accelerate builds no mesh for CPUs, so this is the part of its state that says the layout.
    AcceleratorState().parallelism_config = ParallelismConfig(dp_shard_size=2, cp_size=2)
    with pytest.raises(stoker.Error, match="world size of 4"):
        iter(counted)
    expected = taken(make_loader(rank=accelerator.process_index // 2, world_size=2))
    assert taken(make_loader()) == expected
    assert taken(accelerator.prepare_data_loader(counted)) == expected
    rows = [row for ids in counted for row in accelerator.gather_for_metrics(ids).tolist()]
    assert sorted(rows) == list(range(ROWS))


def test_accelerate_on_two_ranks_and_resumed_on_one(tmp_path):
    assert launch(2, on_two_ranks, tmp_path) == [0, 0]
    assert launch(1, on_one_rank, tmp_path) == [0]


def test_ranks_that_share_a_model_get_the_same_rows():
    assert launch(4, on_a_mesh) == [0] * 4
