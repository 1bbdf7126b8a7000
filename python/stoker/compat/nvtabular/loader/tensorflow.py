"""NVTabular's loader for Keras."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stoker.compat.merlin._columns import Selection
from stoker.compat.merlin.io import Dataset
from stoker.compat.merlin.tensorflow import KerasSequenceValidater, Loader
from stoker.compat.nvtabular.loader._sparse import padded_lengths

__all__ = ["KerasSequenceLoader", "KerasSequenceValidater"]


def _sources(feature_columns: Iterable[Any]) -> Iterator[tuple[str, bool]]:
    """The columns that `tf.feature_column`s read, and whether each is categorical."""
    for column in feature_columns:
        for parent in column.parents:
            if isinstance(parent, str):
                yield parent, hasattr(column, "num_buckets")
            else:
                yield from _sources([parent])


class KerasSequenceLoader(Loader):
    """Yields `(inputs, labels)` for the columns named, or else for those of the schema."""

    def __init__(
        self,
        paths_or_dataset: Any,
        batch_size: int,
        label_names: Sequence[str] | None = None,
        feature_columns: Iterable[Any] | None = None,
        cat_names: Sequence[str] | None = None,
        cont_names: Sequence[str] | None = None,
        engine: str | None = None,
        shuffle: bool = True,
        seed_fn: Callable[[], Any] | None = None,
        buffer_size: float = 0.1,
        device: Any = None,
        parts_per_chunk: int = 1,
        reader_kwargs: Mapping[str, Any] | None = None,
        global_size: int | None = None,
        global_rank: int | None = None,
        drop_last: bool = False,
        sparse_names: Sequence[str] | None = None,
        sparse_max: Mapping[str, int] | None = None,
        sparse_as_dense: bool = False,
        schema: Any = None,
        **options: Any,
    ) -> None:
        if feature_columns is not None:
            if cat_names is not None or cont_names is not None:
                raise ValueError("pass feature_columns, or cat_names and cont_names, not both")
            sources = sorted(set(_sources(feature_columns)))
            cat_names = [name for name, is_categorical in sources if is_categorical]
            cont_names = [name for name, is_categorical in sources if not is_categorical]
        dataset = paths_or_dataset
        if not isinstance(dataset, Dataset):
            dataset = Dataset(dataset, engine, **(reader_kwargs or {}))
        if schema is not None:
            dataset = Dataset(dataset, dtypes=dataset.dtypes, cpu=dataset.cpu, schema=schema)
        padded = padded_lengths(sparse_names, sparse_max, sparse_as_dense)
        self._selection = Selection(cat_names, cont_names, label_names, padded)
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
