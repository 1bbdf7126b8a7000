"""NVTabular's loader for PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stoker.compat.merlin._columns import Selection
from stoker.compat.merlin.torch import DLDataLoader, Loader
from stoker.compat.nvtabular.loader._sparse import padded_lengths

__all__ = ["DLDataLoader", "TorchAsyncItr"]


class TorchAsyncItr(Loader):
    """Yields `(inputs, labels)` for the columns named, or else for those of the schema."""

    def __init__(
        self,
        dataset: Any,
        cats: Sequence[str] | None = None,
        conts: Sequence[str] | None = None,
        labels: Sequence[str] | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        seed_fn: Callable[[], Any] | None = None,
        parts_per_chunk: int = 1,
        device: Any = None,
        global_size: int | None = None,
        global_rank: int | None = None,
        drop_last: bool = False,
        sparse_names: Sequence[str] | None = None,
        sparse_max: Mapping[str, int] | None = None,
        sparse_as_dense: bool = False,
        **options: Any,
    ) -> None:
        padded = padded_lengths(sparse_names, sparse_max, sparse_as_dense)
        self._selection = Selection(cats, conts, labels, padded)
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            seed_fn,
            parts_per_chunk,
            global_size,
            global_rank,
            drop_last,
            device=device,
            **options,
        )
