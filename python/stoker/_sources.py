"""What a `Dataset` can be made from, and the arguments that say how to read it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable


@runtime_checkable
class ArrowStream(Protocol):
    """A table or data frame of pyarrow, pandas, Polars, DuckDB and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


PathLike: TypeAlias = "str | os.PathLike[str]"
Source: TypeAlias = "PathLike | Iterable[PathLike] | ArrowStream"


def paths_of(source: Source) -> list[str]:
    if isinstance(source, str | bytes | os.PathLike):
        items: list[Any] = [source]
    # A frame that is too old to offer a stream would give its column names.
    elif isinstance(source, Iterable) and not hasattr(type(source), "columns"):
        items = list(source)
    else:
        raise TypeError(
            "a source is a path, folder or glob, a list of them, or a table with "
            f"__arrow_c_stream__, not a {type(source).__name__}"
        )
    paths = [os.path.expanduser(os.fsdecode(item)) for item in items]
    if any("\0" in path for path in paths):
        raise ValueError("a path cannot hold a null character")
    return paths


def split_name(split: object) -> str | None:
    if split is not None and not isinstance(split, str):
        raise TypeError(f"split is a name such as 'train', not {split!r}")
    return split


def class_names(classes: Iterable[str] | None) -> list[str] | None:
    if classes is None:
        return None
    is_ordered = isinstance(classes, Iterable) and not isinstance(classes, str | set | frozenset)
    names = list(classes) if is_ordered else None
    if names is None or not all(isinstance(name, str) for name in names):
        raise TypeError(f"classes is a list of folder names, not {classes!r}")
    return names


def partition_types(types: Mapping[str, str] | None) -> dict[str, str]:
    if types is None:
        return {}
    if not isinstance(types, Mapping) or not all(
        isinstance(text, str) for pair in types.items() for text in pair
    ):
        raise TypeError(f"types is a dict such as {{'zip': 'string'}}, not {types!r}")
    return dict(types)
