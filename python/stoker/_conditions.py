"""The conditions that `Dataset.filter` takes."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from stoker import _arguments, _literals
from stoker._core import StepKind

#: A kind, a column, whether its length is meant, and values. Steps come in postfix order.
_Step = tuple[StepKind, str, bool, tuple[_literals.Literal, ...]]

_PARENTHESES = "each comparison needs its own parentheses, as in (col('a') > 0) & (col('b') < 9)"
_LIST_EXAMPLE = "[('year', '>=', 2024), ('country', 'in', ['DE', 'FR'])]"


class Condition:
    """True, false or null for each row. Combine conditions with `&`, `|` and `~`."""

    __module__ = "stoker"
    # NumPy then leaves an operator to this class, also where its own value is on the left.
    __array_ufunc__ = None

    def __init__(self, steps: tuple[_Step, ...], text: str) -> None:
        self._steps = steps
        self._text = text

    def _join(self, other: Any, kind: StepKind, sign: str) -> "Condition":
        if not isinstance(other, Condition):
            raise TypeError(f"{sign} joins conditions, and {other!r} is not one: {_PARENTHESES}")
        steps = (*self._steps, *other._steps, (kind, "", False, ()))
        return Condition(steps, f"({self!r}) {sign} ({other!r})")

    def __and__(self, other: "Condition") -> "Condition":
        return self._join(other, StepKind.both, "&")

    def __or__(self, other: "Condition") -> "Condition":
        return self._join(other, StepKind.either, "|")

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> "Condition":
        return Condition((*self._steps, (StepKind.negation, "", False, ())), f"~({self!r})")

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a condition has a value for each row, so Python's and, or, not and in cannot take it: "
            "write &, |, ~ and isin(), and between() for a chain such as 0 <= col('a') <= 9"
        )

    def _compare(self, kind: StepKind, sign: str, value: Any) -> "Condition":
        raise TypeError(f"{sign} takes a column, and {self!r} is a condition: {_PARENTHESES}")

    def __eq__(self, value: Any) -> "Condition":  # type: ignore[override]
        return self._compare(StepKind.equal, "==", value)

    def __ne__(self, value: Any) -> "Condition":  # type: ignore[override]
        equal = self._compare(StepKind.equal, "!=", value)
        return Condition((~equal)._steps, repr(equal))

    def __lt__(self, value: Any) -> "Condition":
        return self._compare(StepKind.less, "<", value)

    def __le__(self, value: Any) -> "Condition":
        return self._compare(StepKind.less_or_equal, "<=", value)

    def __gt__(self, value: Any) -> "Condition":
        return self._compare(StepKind.greater, ">", value)

    def __ge__(self, value: Any) -> "Condition":
        return self._compare(StepKind.greater_or_equal, ">=", value)

    def __repr__(self) -> str:
        return self._text


class Operand(Condition):
    """A column, or its lengths. A column of booleans is a condition by itself."""

    def __init__(self, name: str, of_length: bool) -> None:
        text = f"col({name!r})" + (".len()" if of_length else "")
        super().__init__(((StepKind.is_true, name, of_length, ()),), text)
        self._name, self._of_length = name, of_length

    def _test(self, kind: StepKind, text: str, values: Iterable[Any] = ()) -> Condition:
        step = (kind, self._name, self._of_length, tuple(map(_literals.literal, values)))
        return Condition((step,), f"{self!r}{text}")

    def _compare(self, kind: StepKind, sign: str, value: Any) -> Condition:
        if isinstance(value, Condition):
            raise TypeError(
                f"{self!r} can be compared with a value, but not with {value!r}. To compare two "
                "columns, make a mask of booleans and write dataset[mask]"
            )
        return self._test(kind, f" {sign} {value!r}", [value])

    def between(self, low: Any, high: Any) -> Condition:
        """Whether the value is from `low` to `high`, both included."""
        above: Condition = self >= low
        below: Condition = self <= high
        return above & below

    def isin(self, values: Iterable[Any]) -> Condition:
        """Whether the value equals any of these. For a null, it is null."""
        items = _literals.listed(values)
        shown = ", ".join([*map(repr, items[:5]), *["..."] * (len(items) > 5)])
        return self._test(StepKind.is_in, f".isin([{shown}])", items)

    def is_null(self) -> Condition:
        """Whether the value is missing. NaN is not."""
        return self._test(StepKind.is_null, ".is_null()")

    def is_not_null(self) -> Condition:
        """Whether there is a value, which may be NaN."""
        return ~self.is_null()

    def is_nan(self) -> Condition:
        """Whether the number is NaN. For a null, it is null."""
        return self._test(StepKind.is_nan, ".is_nan()")

    def len(self) -> "Operand":
        """The number of items in a list, or of bytes in a string. For a null, it is null."""
        if self._of_length:
            raise TypeError(f"{self!r} is a number, and has no len()")
        return Operand(self._name, True)


def col(name: str) -> Operand:
    """A column, for the condition of `Dataset.filter`.

    Compare it with a value, or call `isin`, `between`, `is_null`, `is_not_null`, `is_nan` or `len`.

    As in SQL, a test of a null is null, and so is its negation. A filter drops such rows. NaN
    differs from every number and from itself. A number is rounded to the type of a column of
    floats, and compared exactly with integers. Decimals with a fraction are compared as float64.
    Strings are compared byte by byte, in UTF-8.

    Dates and times take ISO 8601 text, or the objects of Python, NumPy or pandas. A date stands for
    its midnight. A time with no zone is in the column's, which must then be UTC or a fixed offset.
    A column with no zone is taken to be in UTC.
    """
    return Operand(_arguments.column_name(name), False)


def _is_in(column: Operand, values: Any, wanted: bool = True) -> Condition:
    """As pyarrow has it: a null or NaN is among the values if its like is, and else is not."""
    items = [_literals.plain(item) for item in _literals.listed(values)]
    others = [item for item in items if not _literals.is_null(item)]
    found = column.isin(others)
    if any(item != item for item in others):
        found |= column.is_nan()
    kept = found if wanted else ~found
    return kept | column.is_null() if (len(others) < len(items)) == wanted else kept


_OPERATORS: dict[str, Callable[[Operand, Any], Condition]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": _is_in,
    "not in": functools.partial(_is_in, wanted=False),
}


def _from_triple(triple: Any) -> Condition:
    if not isinstance(triple, list | tuple) or len(triple) != 3 or not isinstance(triple[1], str):
        raise TypeError(f"a list of filters looks like {_LIST_EXAMPLE}, and cannot hold {triple!r}")
    name, sign, value = triple
    if sign not in _OPERATORS:
        raise ValueError(f"a filter's operator is one of {', '.join(_OPERATORS)}, not {sign!r}")
    return _OPERATORS[sign](col(name), value)


def _depth(filters: Any) -> int:
    """1 for a triple, 2 for a list of them, and 3 for a list of such lists."""
    return 1 + _depth(filters[0]) if isinstance(filters, list | tuple) and filters else 0


def _from_lists(filters: list[Any] | tuple[Any, ...]) -> Condition:
    for _ in range(3 - _depth(filters)):
        filters = [filters]
    if not all(isinstance(triples, list | tuple) and triples for triples in filters):
        raise TypeError(f"a list of filters looks like {_LIST_EXAMPLE}, or is a list of such lists")
    alternatives = [functools.reduce(operator.and_, map(_from_triple, each)) for each in filters]
    return functools.reduce(operator.or_, alternatives)


def steps_of(condition: Any) -> tuple[_Step, ...]:
    """Takes a `Condition`, or the `filters=` of pandas and pyarrow."""
    if isinstance(condition, list | tuple) and not (condition and isinstance(condition[0], bool)):
        condition = _from_lists(condition)
    if isinstance(condition, Condition):
        return condition._steps
    is_mask = hasattr(condition, "__len__") and not isinstance(condition, str)
    raise TypeError(
        "filter takes a condition such as stoker.col('year') >= 2024, or a list such as "
        f"{_LIST_EXAMPLE}, and not an object of type {type(condition).__name__}"
        + (". For a mask of booleans, write dataset[mask]" if is_mask else "")
    )
