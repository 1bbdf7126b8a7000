"""The loader for PyTorch."""

import os
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch
import torch.distributed
import torch.utils.data

from stoker import _arguments, _captures, _core, _loader
from stoker._errors import Error
from stoker._features import Feature

__all__ = ["Loader"]

# What `torch.from_dlpack` comes to for a capsule. Its own checks show in batches of many tensors.
_from_capsule = getattr(torch._C, "_from_dlpack", torch.from_dlpack)

_WITHOUT_WORKERS = "iterate over it directly, or pass num_workers=0 and batch_size=None"


def _group_ranks() -> tuple[int, int] | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def _stacks_batches(caller: FrameType) -> bool:
    """A DataLoader tells its dataset nothing, so only the frame that calls `iter()` can show it."""
    return (
        caller.f_globals.get("__name__") == "torch.utils.data._utils.fetch"
        and caller.f_locals.get("collate_fn") is torch.utils.data.default_collate
        and bool(caller.f_locals.get("auto_collation"))
    )


class _Steps(torch.utils.data.SequentialSampler):
    """The steps of an epoch, in the place where trainers look for `set_epoch`."""

    data_source: "Loader"

    def set_epoch(self, epoch: int) -> None:
        # A new trainer counts from 0, which must not undo a state that was loaded by hand.
        if epoch >= self.data_source.epoch:
            self.data_source.set_epoch(epoch)


class Loader(_loader.Loader, torch.utils.data.IterableDataset[Any]):
    """Streams a dataset as `torch.Tensor`s, with the arguments of `stoker.Loader`.

    By default the device is the current GPU, or the CPU if PyTorch has none, and the ranks are
    those of `torch.distributed`. Both are looked up at first use. Batches are safe on any stream,
    with no need for `record_stream`.
    """

    batch_sampler = None  # Lightning expects one beside a `sampler`.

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
        if options.device == _core.DeviceKind.cuda:
            _captures.follow_pytorch(torch.cuda.CUDAGraph)
        return _core.Export.CAPSULE

    def _default_device_index(self) -> int:
        return torch.cuda.current_device()

    def _default_ranks(self) -> tuple[int, int]:
        if ranks := _group_ranks():
            return ranks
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
        return list(map(_from_capsule, tensors))

    def _free_device_memory(self) -> None:
        torch.cuda.empty_cache()

    def _check_share(self) -> None:
        if torch.utils.data.get_worker_info() is not None and not self._has_own_share():
            raise Error(
                "a loader has its own threads, and DataLoader workers would repeat its rows: "
                + _WITHOUT_WORKERS
            )
        group, settled = _group_ranks(), self._placement.world_size
        if group and not self._names_world_size and settled not in (None, group[1]):
            raise Error(
                f"the loader was first used with a world size of {settled}, but the process "
                f"group's is {group[1]}, so rows would be repeated or missed: make the loader "
                "after init_process_group(), or pass rank= and world_size="
            )

    def __iter__(self) -> Iterator[Any]:
        if _stacks_batches(sys._getframe(1)):
            warnings.warn(
                "a loader yields whole batches, which this DataLoader will stack along a new "
                "first axis: pass batch_size=None to the DataLoader",
                stacklevel=2,
            )
        return super().__iter__()

    def __reduce__(self) -> Any:
        raise TypeError(
            "a Loader cannot be pickled: pass its Dataset and state_dict() to the other process, "
            f"and make the loader there. It needs no DataLoader workers: {_WITHOUT_WORKERS}"
        )

    @property
    def sampler(self) -> _Steps:
        """Lets Lightning keep the epoch in step: `sampler.set_epoch(n)` moves on, never back."""
        return _Steps(self)
