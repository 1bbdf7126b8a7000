"""The loader for PyTorch."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
import torch.distributed
import torch.utils.data

from stoker import _arguments, _captures, _core, _launch
from stoker._callers import direct_caller, find_caller
from stoker._dataset import Dataset
from stoker._errors import Error
from stoker._features import Feature, RowMask
from stoker._iterator import Prepared
from stoker._sources import Source
from stoker._trainers import lightning, saving, stacking
from stoker._trainers.loader import History, TrainersLoader

__all__ = ["Loader"]

# What `torch.from_dlpack` comes to for a capsule. Its own checks show in batches of many tensors.
_from_capsule = getattr(torch._C, "_from_dlpack", torch.from_dlpack)

#: Accelerate's `skip_first_batches` makes a new DataLoader from the attributes of what it is given.
_SKIPPER = ("accelerate.data_loader", "skip_first_batches")
_SKIPPERS_OPTIONS = {"collate_fn": lambda batch: batch, "drop_last": False, "prefetch_factor": None}


def _accelerate() -> ModuleType | None:
    """Our module for Accelerate, if the program has imported that."""
    if "accelerate.state" not in sys.modules:
        return None
    from stoker._trainers import accelerate

    return accelerate


def _ranks_in(group: Any) -> tuple[int, int]:
    if getattr(group, "ndim", None) == 1 and hasattr(group, "get_group"):
        group = group.get_group()
    if not isinstance(group, torch.distributed.ProcessGroup):
        raise TypeError(
            "group must be a process group that this process is in, or a one-dimensional device "
            f"mesh, not {group!r}"
        )
    return group.rank(), group.size()


class _Steps(torch.utils.data.SequentialSampler):
    """The steps of an epoch, in the place where trainers look for `set_epoch`."""

    data_source: "Loader"

    def set_epoch(self, epoch: int) -> None:
        if trainer := lightning.running_trainer():
            lightning.align_resumed_epoch(trainer, self.data_source)
        # A new trainer counts from 0, which must not undo a state that was loaded by hand.
        if epoch >= self.data_source.epoch:
            self.data_source.set_epoch(epoch)


class _CheckedPass:
    """Looks at who reads at the first `next()`, since another may have called `iter()`."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __iter__(self) -> "_CheckedPass":
        return self

    __next__ = _core.deliver

    def _prepare_batch(self) -> Prepared:
        loader = self._loader
        batches = loader._begin_pass()
        loader._check_accelerate()
        lightning.check_pass(loader)
        # Later batches go straight to the pass, with no call in between.
        prepare = stacking.watch(batches._prepare_batch, loader.batch_size)
        vars(self)["_prepare_batch"] = prepare
        return prepare()


class Loader(TrainersLoader, torch.utils.data.IterableDataset[Any]):
    """Streams a dataset as `torch.Tensor`s, with the arguments of `stoker.Loader` and one more.

    By default the device is the current GPU, or the CPU if PyTorch has none, and the ranks are
    those of `torch.distributed`. Both are looked up at first use. Batches are safe on any stream,
    with no need for `record_stream`.

    Args:
        group: The process group, or one-dimensional device mesh, among which rows are divided.
            By default it is the data-parallel group of Lightning or Accelerate, or else all ranks.
    """

    batch_sampler = None  # Lightning expects one beside a `sampler`.
    use_stateful_dataloader = True  # Accelerate's `save_state` then includes `state_dict()`.

    _ranks_advice = "call torch.distributed.init_process_group() before using the loader, or "

    def __init__(
        self,
        dataset: "Dataset | Source",
        batch_size: int,
        features: Any = None,
        *,
        group: Any = None,
        **options: Any,
    ) -> None:
        named = (options.get("rank"), options.get("world_size"))
        if group is not None:
            if named != (None, None):
                raise ValueError("pass either group, or rank and world_size")
            options["rank"], options["world_size"] = _ranks_in(group)
        self._names_ranks = group is not None or named != (None, None)
        self._history = History()
        super().__init__(dataset, batch_size, features, **options)
        # A group does not count the workers of a DataLoader.
        self._names_world_size &= group is None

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
        masks = (i for i, feature in enumerate(features) if isinstance(feature, RowMask))
        self._mask_index = next(masks, None)
        return _core.Export.CAPSULE

    def _default_device_index(self) -> int:
        return torch.cuda.current_device()

    def _trainers_ranks(self) -> tuple[int, int] | None:
        """Those that a framework has set up for the data, which count a shared model once."""
        accelerate = _accelerate()
        return lightning.trainer_ranks() or (accelerate.data_ranks() if accelerate else None)

    def _default_ranks(self) -> tuple[int, int] | None:
        ranks = _launch.torch_ranks()
        if ranks is None:
            return None
        if not self._placement.is_settled:
            self._history.processes = ranks[1]
        return self._trainers_ranks() or lightning.fabric_ranks() or ranks

    def _convert(self, tensors: list[Any]) -> list[Any]:
        return list(map(_from_capsule, tensors))

    def _free_device_memory(self) -> None:
        torch.cuda.empty_cache()

    def _check_share(self) -> None:
        super()._check_share()
        everyone = _launch.torch_ranks()
        if everyone is None or self._names_ranks or not self._placement.is_settled:
            return
        theirs = self._trainers_ranks()
        if everyone[1] != self._history.processes or theirs not in (None, self._ranks()):
            raise self._moved_error((theirs or everyone)[1])

    def __iter__(self) -> Iterator[Any]:
        self._check_share()
        self._check_accelerate()
        stacking.check(self)
        return _CheckedPass(self)

    def __len__(self) -> int:
        self._history.is_counted = True
        return super().__len__()

    def _check_accelerate(self) -> None:
        if accelerate := _accelerate():
            accelerate.check_pass(self)

    def _begin_pass(self) -> Any:
        if self._preparation and (accelerate := _accelerate()):
            return accelerate.Pass(self, self._preparation.device)
        return super()._begin_pass()

    def state_dict(self, rewind: int = 0) -> dict[str, Any]:
        state = super().state_dict(rewind)
        if self._preparation and direct_caller()[0] == "accelerate.checkpointing":
            saver = find_caller("accelerate.accelerator", "save_state")
            prepared = saver.f_locals["self"]._dataloaders if saver else []
            return saving.state_to_save(self, state, prepared or [self])
        return state

    def __reduce__(self) -> Any:
        raise TypeError(
            "a Loader cannot be pickled: pass its Dataset and state_dict() to the other process, "
            "and make the loader there. It needs no DataLoader workers: iterate over it directly, "
            "or pass num_workers=0 and batch_size=None"
        )

    @property
    def sampler(self) -> _Steps:
        """Lets Lightning keep the epoch in step: `sampler.set_epoch(n)` moves on, never back."""
        return _Steps(self)

    # Accelerate has no way to add a kind of loader, so to its functions alone this one looks like a
    # DataLoader that is prepared already.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        is_preparing = direct_caller()[0] == "accelerate.accelerator"
        return torch.utils.data.DataLoader if is_preparing else type(self)

    @property
    def _is_accelerate_prepared(self) -> bool:
        frame, accelerate = (
            find_caller("accelerate.accelerator", "prepare_data_loader"),
            _accelerate(),
        )
        if frame and accelerate:
            given = frame.f_locals
            accelerate.prepare(given["self"], self, given["device_placement"])
        return self._preparation is not None

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """Accelerate sets it after asking."""

    @property
    def total_batch_size(self) -> int:
        """The rows in a step of all ranks, by the name that Accelerate's DataLoaders use."""
        return self._options.batch_size * self._ranks()[1]

    @property
    def total_dataset_length(self) -> int:
        return len(self._dataset)

    @property
    def dataset(self) -> Dataset:
        accelerate = direct_caller() == _SKIPPER and _accelerate()
        return accelerate.Skipping(self) if accelerate else self._dataset

    @property
    def batch_size(self) -> int:
        return None if direct_caller() == _SKIPPER else self._options.batch_size  # type: ignore[return-value]

    def __getattr__(self, name: str) -> Any:
        if name in _SKIPPERS_OPTIONS and find_caller(*_SKIPPER):
            return _SKIPPERS_OPTIONS[name]
        return object.__getattribute__(self, name)
