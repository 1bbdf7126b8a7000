import os

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import lists, run_python
from interrupts import despite_interrupts

torch = pytest.importorskip("torch")
from torch.utils.data import DataLoader  # noqa: E402

import stoker.torch  # noqa: E402


@pytest.mark.real_gpu
def test_types_and_devices(write, device):
    columns = {name: np.array([1, 0, 1], name) for name in ("bool", "int8", "int64", "float64")}
    features = (list(columns), stoker.Stack(["int8", "int64"], dtype=torch.bfloat16))
    named, stacked = stoker.torch.Loader(
        write(pa.table(columns)), 3, features, device=device
    ).peek()
    for name, tensor in named.items():
        assert (tensor.dtype, tensor.device.type) == (getattr(torch, name), device)
        assert tensor.tolist() == [1, 0, 1]
        assert tensor.data_ptr() % 256 == 0
    assert stacked.dtype == torch.bfloat16
    assert stacked.is_contiguous()
    assert stacked.tolist() == [[1, 1], [0, 0], [1, 1]]


def test_the_default_device_is_the_gpu_if_there_is_one(numbered):
    batch = stoker.torch.Loader(numbered(4), 4, "id").peek()
    assert batch.is_cuda == torch.cuda.is_available()


def test_inside_a_data_loader(numbered):
    loader = stoker.torch.Loader(numbered(10), 4, "id", device="cpu").map(lambda ids: ids * 2)
    assert isinstance(loader, torch.utils.data.IterableDataset)
    wrapped = DataLoader(loader, batch_size=None)
    assert (len(wrapped), torch.cat(list(wrapped)).tolist()) == (3, list(range(0, 20, 2)))


def from_workers(dataset, batch_size=None, start="fork"):
    batches = iter(DataLoader(dataset, batch_size, num_workers=2, multiprocessing_context=start))
    try:
        return lists(batches)
    finally:
        batches._shutdown_workers()  # Left to the garbage collector, each takes seconds.


@pytest.mark.parametrize("batch_size", [None, 1])
@pytest.mark.parametrize(("start", "error"), [("fork", stoker.Error), ("spawn", TypeError)])
@pytest.mark.filterwarnings("ignore:Got pickle error")
def test_data_loader_workers_are_refused(numbered, batch_size, start, error):
    loader = stoker.torch.Loader(numbered(10), 4, "id", device="cpu", rank=0, world_size=2)
    with pytest.raises(error, match="num_workers=0 and batch_size=None"):
        from_workers(loader, batch_size, start)


class Around(torch.utils.data.IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return self.make()


def test_a_data_loader_that_stacks_batches_is_refused(numbered):
    loader = stoker.torch.Loader(numbered(8), 4, "id", device="cpu")
    begun = iter(loader)
    for dataset, options in [
        (loader, {}),
        (loader, {"batch_size": 2, "collate_fn": torch.stack}),
        (Around(lambda: begun), {}),
        (Around(lambda: ({"ids": ids} for ids in loader)), {}),
        (Around(lambda: (ids + 1 for ids in loader)), {"batch_size": 2}),
    ]:
        with pytest.raises(stoker.Error, match="pass batch_size=None"):
            next(iter(DataLoader(dataset, **options)))


def test_a_data_loader_may_join_batches_or_batch_their_rows(numbered):
    loader = stoker.torch.Loader(numbered(6), 4, "id", device="cpu")
    assert lists(DataLoader(loader, batch_size=None)) == [[0, 1, 2, 3], [4, 5]]
    assert lists(DataLoader(loader, 2, collate_fn=torch.cat)) == [list(range(6))]
    assert lists(DataLoader(loader, collate_fn=lambda items: items[0])) == [[0, 1, 2, 3], [4, 5]]
    # Each row here has the shape of a batch.
    rows = Around(lambda: (row.repeat(4) for ids in loader for row in ids))
    assert lists(DataLoader(rows)) == [[[row] * 4] for row in range(6)]


class MadeInWorkers(torch.utils.data.IterableDataset):
    def __init__(self, kind, dataset, divides):
        self.kind, self.dataset, self.divides = kind, dataset, divides

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        share = {"rank": worker.id, "world_size": worker.num_workers} if self.divides else {}
        yield from self.kind(self.dataset, 3, "id", device="cpu", **share)


@pytest.mark.parametrize("kind", [stoker.torch.Loader, stoker.Loader])
def test_loaders_made_in_workers_must_divide_the_rows(numbered, kind):
    dataset = stoker.Dataset(numbered(10))
    in_turn = [[0, 1, 2], [5, 6, 7], [3, 4], [8, 9]]
    assert from_workers(MadeInWorkers(kind, dataset, True)) == in_turn
    with pytest.raises(stoker.Error, match="num_workers=0"):
        from_workers(MadeInWorkers(kind, dataset, False))


@pytest.mark.parametrize("tail", [{}, {"drop_last": True}, {"pad_last": True}])
@pytest.mark.parametrize("world_size", [1, 2, 3])
def test_steps_left_after_a_resize(numbered, tail, world_size):
    folder, features = numbered(53), ("id", stoker.RowMask())
    before = stoker.torch.Loader(folder, 4, features, rank=0, world_size=2, **tail)
    assert before.steps_left == len(before)
    next(iter(before))
    assert before.steps_left == len(before) - 1
    after = stoker.torch.Loader(folder, 5, features, rank=0, world_size=world_size, **tail)
    after.load_state_dict(before.state_dict())
    assert after.steps_left == sum(1 for _ in after)


def test_a_launcher_without_a_process_group_is_an_error(numbered, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    folder = numbered(10)
    loader = stoker.torch.Loader(folder, 5, "id")
    with pytest.raises(ValueError, match="init_process_group"):
        next(iter(loader))
    assert stoker.torch.Loader(folder, 5, "id", rank=1).peek().tolist() == [5, 6, 7, 8, 9]
    assert len(stoker.torch.Loader(folder, 5, "id", world_size=1)) == 2


def test_ranks_come_from_a_process_group_made_after_the_loader(numbered, tmp_path):
    script = """
        import os, sys, torch, stoker.torch
        loader = stoker.torch.Loader(sys.argv[1], 3, "id", device="cpu")
        rank = int(os.fork() == 0)
        store = f"file://{sys.argv[2]}"
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        rows = [None, None]
        torch.distributed.all_gather_object(rows, [batch.tolist() for batch in loader])
        torch.distributed.destroy_process_group()
        if rank == 0:
            os.wait()
            print(rows)
    """
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    printed = run_python(script, numbered(7), tmp_path / "store", env=environment)
    assert printed == "[[[0, 1, 2], [3]], [[4, 5], [6]]]"


@pytest.mark.real_gpu
def test_an_interrupt_never_counts_the_batch(numbered, device):
    loader = stoker.torch.Loader(numbered(3), 2, "id", device=device)
    batches = despite_interrupts(iter(loader), loader.state_dict)
    assert [batch.tolist() for batch in batches] == [[0, 1], [2]]
