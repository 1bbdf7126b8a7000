"""Refuses a DataLoader that takes a loader's batches for rows, and stacks them."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from stoker._callers import find_caller
from stoker._errors import Error
from stoker._iterator import Prepared
from stoker._lists import RaggedBatch


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, RaggedBatch):  # One row's values can be all that it has.
        return []
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) and value.layout == torch.strided else []


def _memory_of(value: Any) -> set[tuple[int, torch.Size]]:
    return {(tensor.data_ptr(), tensor.shape) for tensor in _tensors(value)}


def _stacking_error() -> Error:
    return Error(
        "a loader yields whole batches, which this DataLoader would stack along a new first axis: "
        "iterate over the loader directly, or pass batch_size=None to the DataLoader"
    )


def _collating_fetcher() -> Any:
    """The part of a DataLoader that is reading an iterable dataset, to batch its items."""
    frame = find_caller("torch.utils.data._utils.fetch")
    if frame is None:
        return None
    fetcher = frame.f_locals["self"]
    is_iterable = isinstance(fetcher.dataset, torch.utils.data.IterableDataset)
    return fetcher if is_iterable and fetcher.auto_collation else None


def check(loader: Any) -> None:
    """For the plain case, which shows before any batch is made."""
    fetcher = _collating_fetcher()
    is_direct = fetcher and fetcher.dataset is loader
    if is_direct and fetcher.collate_fn is torch.utils.data.default_collate:
        raise _stacking_error()


def watch(prepare: Callable[[], Prepared], batch_size: int) -> Callable[[], Prepared]:
    """For the rest. A dataset around the loader may well yield rows, and a `collate_fn` may well
    join batches, so only what goes into that function and comes out can show a mistake."""
    fetcher = _collating_fetcher()
    if fetcher is None:
        return prepare
    if not isinstance(fetcher.collate_fn, _Collation):  # The dataset may read several loaders.
        fetcher.collate_fn = _Collation(fetcher.collate_fn, batch_size)
    note: Callable[[Prepared], Prepared] = fetcher.collate_fn.note
    return lambda: note(prepare())


class _Collation:
    def __init__(self, collate: Any, batch_size: int) -> None:
        self._collate, self._batch_size = collate, batch_size
        self._batches = self._items = 0
        self._latest: set[tuple[int, torch.Size]] = set()

    def note(self, prepared: Prepared) -> Prepared:
        self._batches += 1
        self._latest = _memory_of(prepared[0])
        return prepared

    def __call__(self, items: list[Any]) -> Any:
        self._items += len(items)
        shapes = {tensor.shape for tensor in _tensors(items[0])}
        if not self._latest & _memory_of(items[-1]):
            # Changed batches are known by their number and their size.
            is_one_each = self._items == self._batches > 1 and self._batch_size > 1
            shapes = {shape for shape in shapes if is_one_each and shape[:1] == (self._batch_size,)}
        collated = self._collate(items)
        stacked = {(len(items), *shape) for shape in shapes}
        if any(tuple(tensor.shape) in stacked for tensor in _tensors(collated)):
            raise _stacking_error()
        return collated
