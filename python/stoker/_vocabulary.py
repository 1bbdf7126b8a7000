"""The values that `vocabulary=` takes."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from numbers import Integral
from typing import Any

from stoker import _core


class Vocabulary(tuple[Any, ...]):
    """A tuple that builds its hash table once, however many features share it."""

    @classmethod
    def of(cls, values: Any) -> "Vocabulary | None":
        if values is None or isinstance(values, cls):
            return values
        if isinstance(values, str | bytes | set | frozenset | dict) or not isinstance(
            values, Iterable
        ):
            raise TypeError(
                f"vocabulary takes values in order, such as a list, not a {type(values).__name__}"
            )
        for method in ("to_pylist", "tolist"):
            if hasattr(values, method):
                return cls(getattr(values, method)())
        return cls(values)

    @cached_property
    def native(self) -> _core.Vocabulary:
        kinds = set(map(type, self))
        if all(issubclass(kind, str | bytes) for kind in kinds):
            return _core.Vocabulary.of_strings(
                [
                    value.encode(errors="surrogateescape")
                    if isinstance(value, str)
                    else bytes(value)
                    for value in self
                ]
            )
        if not all(issubclass(kind, Integral | Decimal) for kind in kinds):
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise TypeError(f"a vocabulary holds either integers or strings, not {names}")
        integers = list(map(int, self))
        if Decimal in kinds and integers != list(self):
            raise ValueError("a vocabulary's decimals must be whole numbers")
        if min(integers) < -(2**63) or max(integers) >= 2**64:
            raise ValueError("a vocabulary's integers must fit in 64 bits")
        return _core.Vocabulary.of_integers(integers)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self),)

    def __repr__(self) -> str:
        return super().__repr__() if len(self) <= 8 else f"<{len(self):,} values>"
