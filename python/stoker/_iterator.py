"""One pass over a loader.

An exception out of `next()` must not count a batch, and a signal handler can raise one between any
two steps of Python code. So every iterator has the native `_core.deliver` for its `__next__`. That
calls its `_prepare_batch`, which must give the same batch however often it is called or
interrupted, and then makes the calls that count the batch.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from stoker import _core

if TYPE_CHECKING:
    from stoker._loader import Loader

#: A batch, followed by the calls that count it. None of those may run Python code.
Prepared = tuple[Any, ...]


def assignment(target: object, name: str, value: Any) -> Callable[[], None]:
    """A call for the end of a `Prepared`."""
    return partial(setattr, target, name, value)


class BatchIterator:
    """A small batch takes about two microseconds, so whatever can be looked up beforehand is."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader
        self._native = loader._native.iterate()
        self._count = self._native.count
        self._fetch: Callable[[], list[Any] | None] | None = None
        self._is_plain = not loader._maps and not loader._tensor_counts
        self._build = loader._build
        self._convert = None if loader._export is _core.Export.NUMPY else loader._convert

    def __iter__(self) -> "BatchIterator":
        return self

    __next__ = _core.deliver

    def _prepare_batch(self) -> Prepared:
        fetch, convert = self._fetch or self._start(), self._convert
        tensors = fetch()
        if tensors is None:
            raise StopIteration
        if self._is_plain:
            return self._build(convert(tensors) if convert else tensors), self._count
        return self._loader._finish(tensors), self._count

    def _start(self) -> Callable[[], list[Any] | None]:
        loader = self._loader
        loader._placed()
        self._fetch = partial(self._native.fetch, loader._export, loader._free_device_memory)
        return self._fetch
