"""Turns what callers pass into the types that the C++ library takes, which checks their meaning."""

import enum
import numbers
import operator
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

_Choice = TypeVar("_Choice", bound=enum.Enum)

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_DEVICE = re.compile(r"cpu(?::0)?|cuda(?::(\d{1,4}))?")


def integer(name: str, value: Any, lowest: int = 0, highest: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if number < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {number}")
    if number > highest:
        raise ValueError(f"{name} must be at most {highest}, not {number}")
    return number


def optional_integer(name: str, value: Any, lowest: int, highest: int = 2**31 - 1) -> int | None:
    return None if value is None else integer(name, value, lowest, highest)


def seed(value: Any) -> int:
    return integer("seed", value, -(2**63), 2**64 - 1) % 2**64


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def number(name: str, value: Any) -> int | float | None:
    if value is None:
        return None
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, numbers.Integral):
        return integer(name, int(value), -(2**63), 2**64 - 1)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"{name} must be a number, not {value!r}")


def real(name: str, value: Any) -> float:
    checked = number(name, value)
    if checked is None:
        raise TypeError(f"{name} must be a number, not None")
    return float(checked)


def choice(name: str, value: Any, choices: type[_Choice]) -> _Choice:
    if not isinstance(value, str) or value not in choices.__members__:
        *others, last = map(repr, choices.__members__)
        allowed = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(f"{name} must be {allowed}, not {value!r}")
    return choices[value]


def is_sequence(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def column_name(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a column name must be a string, not {value!r}")
    return value


def dtype_name(value: Any) -> str:
    """Takes names, and NumPy's, PyTorch's and JAX's types."""
    if type(value).__module__ == "torch":
        value = str(value).removeprefix("torch.")
    if isinstance(value, str):
        try:
            return np.dtype(value).name
        except TypeError:
            return value  # Such as "bfloat16". The library refuses a name that it does not know.
    if value is None:
        raise TypeError("dtype must be a type or its name, not None")
    return str(np.dtype(value).name)


def byte_count(name: str, value: Any) -> int | None:
    """Takes bytes, or a string such as "256MiB" (binary) or "1.5GB" (decimal)."""
    if value is None:
        return None
    if isinstance(value, str):
        match = _SIZE.fullmatch(value)
        if not match:
            raise ValueError(f"{name} must be bytes or a size such as '256MiB', not {value!r}")
        digits, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        value = round(float(digits) * (1024 if binary else 1000) ** power)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return integer(name, value, 1, 2**60)


def device(value: Any) -> tuple[str, int | None]:
    """Gives "cpu" or "cuda", and the index if one is named."""
    match = _DEVICE.fullmatch(str(value))
    if not match:
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {value!r}")
    return match[0].partition(":")[0], int(match[1]) if match[1] else None
