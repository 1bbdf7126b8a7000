"""A native loader for each local replica, behind the interface of one."""

from collections.abc import Callable
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

from stoker import _core
from stoker._stats import Stats
from stoker.tensorflow._devices import Replica


class Replicas:
    """They take their steps together, so the first speaks for all on position, length and plan."""

    def __init__(self) -> None:
        self.strategy: Any = None
        self.places: list[Replica] = []
        self.loaders: list[_core.Loader] = []

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in ("explain", "size", "shuffle_rows", "state", "tensor_counts"):
            raise AttributeError(name)
        method: Callable[..., Any] = getattr(self.loaders[0], name)
        return method

    def set_epoch(self, epoch: int) -> None:
        for loader in self.loaders:
            loader.set_epoch(epoch)

    def load_state(self, state: _core.LoaderState) -> None:
        for loader in self.loaders:
            loader.load_state(state)

    def close(self) -> None:
        for loader in self.loaders:
            loader.close()

    def stats(self) -> Any:
        """Sums, but for memory, which like its limit is for each replica."""
        each = [loader.stats() for loader in self.loaders]

        def combined(name: str) -> Any:
            is_summed = not name.endswith(("_bytes", "_limit")) and name != "batches"
            return (sum if is_summed else max)(getattr(stats, name) for stats in each)

        return SimpleNamespace(**{field.name: combined(field.name) for field in fields(Stats)})
