"""One pass over a loader."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stoker._loader import Loader


class BatchIterator:
    def __init__(self, loader: "Loader") -> None:
        self._loader = loader
        self._native = loader._native.iterate()

    def __iter__(self) -> "BatchIterator":
        return self

    def __next__(self) -> Any:
        loader = self._loader
        loader._placed()
        tensors = self._native.next(loader._export, loader._free_device_memory)
        if tensors is None:
            raise StopIteration
        return loader._finish(tensors)
