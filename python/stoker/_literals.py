"""Turns the values in a condition into the few types that the C++ library takes."""

import datetime
import decimal
import numbers
from typing import Any

import numpy as np

from stoker._core import TimeKind

#: A time is its kind, its seconds and its nanoseconds.
Literal = bool | int | float | decimal.Decimal | bytes | tuple[TimeKind, int, int]

_SECOND = 10**9
_NANOSECONDS = {
    "W": 7 * 86_400 * _SECOND,
    "D": 86_400 * _SECOND,
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    "s": _SECOND,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_EPOCH = datetime.datetime(1970, 1, 1)


def is_null(value: Any) -> bool:
    """Whether it is `None`, or NumPy's or pandas' word for that."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _time(kind: TimeKind, nanoseconds: int) -> Literal:
    seconds, rest = divmod(nanoseconds, _SECOND)
    # Only the order matters this far out.
    return kind, min(max(seconds, -(2**63)), 2**63 - 1), rest


def _nanoseconds(span: datetime.timedelta) -> int:
    """pandas' subclass has some more of them."""
    microseconds = (span.days * 86_400 + span.seconds) * 10**6 + span.microseconds
    return microseconds * 1000 + getattr(span, "nanoseconds", 0)


def _from_numpy_time(value: Any) -> Literal:
    is_instant = isinstance(value, np.datetime64)
    if is_instant and np.datetime_data(value.dtype)[0] in ("Y", "M"):
        value = value.astype("datetime64[D]")
    unit, step = np.datetime_data(value.dtype)
    if unit not in _NANOSECONDS:
        raise ValueError(f"{value!r} needs a unit from weeks to nanoseconds")
    kind = TimeKind.local if is_instant else TimeKind.duration
    return _time(kind, int(value.astype(np.int64)) * step * _NANOSECONDS[unit])


def _from_datetime(value: datetime.date | datetime.time) -> Literal:
    if isinstance(value, datetime.time):
        if value.tzinfo is not None:
            raise ValueError(f"a time of day cannot have a time zone, as {value!r} has")
        since_midnight = datetime.datetime.combine(_EPOCH, value) - _EPOCH
        return _time(TimeKind.time_of_day, _nanoseconds(since_midnight))
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    local = datetime.datetime.combine(value.date(), value.time()) - _EPOCH
    since_epoch = _nanoseconds(local - (value.utcoffset() or datetime.timedelta()))
    kind = TimeKind.local if value.utcoffset() is None else TimeKind.instant
    return _time(kind, since_epoch + getattr(value, "nanosecond", 0))


def plain(value: Any) -> Any:
    """Unwraps a scalar of pyarrow, or an array or tensor with no dimensions."""
    if hasattr(value, "as_py"):
        return value.as_py()
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    if not isinstance(value, np.generic) and getattr(value, "ndim", None) == 0:
        return value.item()
    return value


def literal(value: Any) -> Literal:
    if type(value) in (int, float, bool):
        return value  # type: ignore[no-any-return]
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape")
    value = plain(value)
    if is_null(value):
        raise ValueError(f"a null equals nothing, not even {value!r}: test for it with is_null()")
    if isinstance(value, str):
        return literal(value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _from_numpy_time(value)
    if isinstance(value, datetime.date | datetime.time):
        return _from_datetime(value)
    if isinstance(value, datetime.timedelta):
        return _time(TimeKind.duration, _nanoseconds(value))
    if isinstance(value, decimal.Decimal):
        return value if value.is_finite() else float(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    advice = "; to test for any of several values, use isin()" if hasattr(value, "__iter__") else ""
    raise TypeError(
        "a column can be compared with a number, a string, a date or a time, not with a "
        f"{type(value).__name__}{advice}"
    )


def listed(values: Any) -> list[Any]:
    """The items of a collection or an array."""
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise TypeError(f"isin() and 'in' take a list of values, not {values!r}")
    # NumPy's `tolist` would turn some times into plain integers.
    if (
        hasattr(values, "tolist")
        and getattr(getattr(values, "dtype", None), "kind", "?") not in "mM"
    ):
        return list(values.tolist())
    return list(values)
