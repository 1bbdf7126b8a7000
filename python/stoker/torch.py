"""The loader for PyTorch."""

import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed
import torch.utils.data

from stoker import _arguments, _core, _loader
from stoker._errors import Error
from stoker._features import Feature

__all__ = ["Loader"]


class Loader(_loader.Loader, torch.utils.data.IterableDataset[Any]):
    """Streams a dataset as `torch.Tensor`s, with the arguments of `stoker.Loader`.

    By default the device is the current GPU, or the CPU if PyTorch has none, and the ranks are
    those of `torch.distributed`. Both are looked up at first use. Batches are safe on any stream,
    with no need for `record_stream`.
    """

    def _choose_device(self, device: Any) -> tuple[str, int | None]:
        if device is None and torch.cuda.is_available():
            if obstacle := _core.cuda_obstacle():
                raise Error(f"PyTorch has a GPU, but {obstacle}. Pass device='cpu' to go without")
            device = "cuda"
        if isinstance(device, int):
            device = f"cuda:{device}"
        return _arguments.device("cpu" if device is None else device)

    def _configure(self, options: _core.LoaderOptions, features: list[Feature]) -> _core.Export:
        if options.device == _core.DeviceKind.cuda and not torch.cuda.is_available():
            raise Error(f"cannot use CUDA: {_core.cuda_obstacle() or 'PyTorch finds no GPU'}")
        return _core.Export.CAPSULE

    def _default_device_index(self) -> int:
        return torch.cuda.current_device()

    def _default_ranks(self) -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        launched = int(os.environ.get("WORLD_SIZE") or 1)
        if launched > 1 and self._placement.rank is not None:
            return self._placement.rank, launched
        if launched > 1:
            raise ValueError(
                f"WORLD_SIZE is {launched}, but there is no process group, so every process would "
                "get every row: call torch.distributed.init_process_group() before using the "
                "loader, or pass rank= and world_size="
            )
        return 0, 1

    def _convert(self, tensors: list[Any]) -> list[Any]:
        return [torch.from_dlpack(capsule) for capsule in tensors]

    def _free_device_memory(self) -> None:
        torch.cuda.empty_cache()

    def __iter__(self) -> Iterator[Any]:
        if torch.utils.data.get_worker_info() is not None:
            raise Error(
                "a loader has its own threads, and DataLoader workers would repeat its rows: "
                "iterate over it directly, or pass num_workers=0 and batch_size=None"
            )
        return super().__iter__()
