"""Features of lists and strings."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from stoker import _arguments, _core
from stoker._features import PER_COLUMN, Column, Feature, ValueOptions, spread_options


class RaggedBatch(NamedTuple):
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`. In a list of lists, `values` is one too."""

    values: Any
    offsets: Any


def nest_ragged(tensors: Sequence[Any]) -> Any:
    """Takes the values and then the offsets, from the innermost level outwards."""
    nested, *levels = tensors
    for offsets in levels:
        nested = RaggedBatch(nested, offsets)
    return nested


@dataclass(frozen=True)
class Ragged(ValueOptions, Feature):
    """Lists or strings, as a named tuple `(values, offsets)`, with `Column`'s options.

    Attributes:
        name: A column, or a list of them. Those are joined one after another, so that `offsets`
            has `B * len(name) + 1` entries. As in a `Stack`, they may be `Column`s, and an option
            may have one value for each. A column of single values gives lists of one, or of none
            for a null.
        capacity: Pads `values` with zeros to this length. A batch with more is an error.
    """

    name: str | Iterable[str | Column]
    _: KW_ONLY
    buckets: int | Iterable[int] | None = None  # type: ignore[assignment]
    capacity: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.name, set | frozenset):
            raise TypeError(f"a Ragged takes a column name or a list of them, not {self.name!r}")
        self._freeze("name", *PER_COLUMN)
        super().__post_init__()

    def _native(self) -> _core.Ragged:
        names: Any = self.name if isinstance(self.name, tuple) else (self.name,)
        return _core.Ragged(
            *spread_options(self, names),
            _arguments.optional_integer("capacity", self.capacity, 0, 2**63 - 1),
        )


@dataclass(frozen=True)
class Padded(ValueOptions, Feature):
    """Lists or strings, as shape `(B, length)`, with `Column`'s options.

    Attributes:
        value: Pads a short list on the right. The other options do not apply to it.
        keep: `"first"` or `"last"`: which end of a long list to keep.
        exact: A list of another length is an error, and a null one is `length` nulls.
    """

    name: str
    length: int
    _: KW_ONLY
    value: float = 0
    keep: str = "first"
    exact: bool = False

    def _native(self) -> _core.Padded:
        value = _arguments.number("value", self.value)
        if value is None:
            raise TypeError("value must be a number, not None")
        return _core.Padded(
            _arguments.column_name(self.name),
            _arguments.integer("length", self.length, 1),
            self._options(),
            value,
            _arguments.choice("keep", self.keep, _core.Keep),
            _arguments.flag("exact", self.exact),
        )


@dataclass(frozen=True)
class Length(Feature):
    """Shape `(B,)`, int64: the length of a list or string."""

    name: str

    def _native(self) -> _core.Length:
        return _core.Length(_arguments.column_name(self.name))
