import os

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import run_python

torch = pytest.importorskip("torch")
import stoker.torch  # noqa: E402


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
    wrapped = torch.utils.data.DataLoader(loader, batch_size=None)
    assert (len(wrapped), torch.cat(list(wrapped)).tolist()) == (3, list(range(0, 20, 2)))
    with_workers = torch.utils.data.DataLoader(
        loader, batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    with pytest.raises(stoker.Error, match="num_workers=0"):
        list(with_workers)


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
