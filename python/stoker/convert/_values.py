"""Turns strings into values of a type, or refuses them."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

# Nulls in every column but one of text, where "NA" may be Namibia.
MISSING_MARKERS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", r"\N", "NaN", "nan", "NaT"]
)

_HEXADECIMAL_TYPES = {"hex32": pa.uint32(), "hex64": pa.uint64()}
_TYPES = {
    **{f"{sign}int{bits}": None for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(["float32", "float64", "bool", "string"]),
    **_HEXADECIMAL_TYPES,
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamp_ns": pa.timestamp("ns"),
    "timestamp_utc": pa.timestamp("us", "UTC"),
    "timestamp_ns_utc": pa.timestamp("ns", "UTC"),
}
_ALIASES = {"int": "int64", "float": "float64", "double": "float64", "str": "string"}


def parse_type_name(name: str) -> str:
    name = _ALIASES.get(name, name)
    if name not in _TYPES:
        raise ValueError(f"{name!r} is not a type; the types are {', '.join(_TYPES)}")
    return name


def _require(condition: pa.Array) -> None:
    if condition.false_count:
        raise pa.ArrowInvalid("a value does not fit the type")


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def blank_out(values: pa.Array, markers: frozenset[str]) -> pa.Array:
    """Trims the values, and makes nulls of the markers."""
    values = pc.utf8_trim_whitespace(values)
    return pc.if_else(pc.is_in(values, pa.array(list(markers), pa.string())), None, values)


def first_refused(values: pa.Array, accepts: Callable[[pa.Array], bool]) -> int:
    """The index of the first value at fault, as Arrow only says that there is one."""
    return bisect_left(range(len(values)), True, key=lambda last: not accepts(values[: last + 1]))


@dataclass(frozen=True)
class ColumnType:
    """A type, and its decimal mark. Without one it is a point, and digits are not grouped."""

    name: str
    decimal: str | None = None

    @property
    def arrow_type(self) -> pa.DataType:
        return _TYPES[self.name] or pa.type_for_alias(self.name)

    @property
    def is_integer(self) -> bool:
        return self.name.startswith(("int", "uint"))

    @property
    def is_float(self) -> bool:
        return self.name.startswith("float")

    def accepts(self, values: pa.Array) -> bool:
        try:
            self.parse(values)
        except pa.ArrowInvalid:
            return False
        return True

    def parse(self, values: pa.Array) -> pa.Array:
        """Raises ArrowInvalid for a value that is not of this type or is out of its range."""
        if self.name in _HEXADECIMAL_TYPES:
            digits = pc.utf8_lower(values)
            if pc.starts_with(digits, "0x").true_count:
                digits = pc.replace_substring_regex(digits, "^0x", "")
            values = pc.binary_join_element_wise("0x", digits, "")
        elif self.is_integer or self.is_float:
            values = self.to_plain_notation(values)
        # Arrow would read 0x10 as 16, and takes neither +1 nor 1.0.
        if self.is_integer and pc.ascii_is_decimal(pc.ascii_ltrim(values, "-")).false_count:
            _require(matches(values, r"[+-]?\d+(\.00?)?"))
            values = pc.replace_substring_regex(values, r"^\+|\.0+$", "")
        result = values.cast(self.arrow_type)
        if self.is_float:
            infinities = values.filter(pc.is_inf(result))
            _require(pc.match_substring(infinities, "inf", ignore_case=True))
        return result

    def to_plain_notation(self, values: pa.Array) -> pa.Array:
        """Rewrites 1.234,5 or 1,234.5 as 1234.5, and empties a value that is grouped wrongly."""
        if pc.string_is_ascii(values).false_count:
            values = pc.replace_substring(values, "\N{MINUS SIGN}", "-")
        if self.decimal is None:
            return values
        group_mark = "[" + ("," if self.decimal == "." else ".") + "'\u2019\u00a0\u202f]"
        grouped = pc.match_substring_regex(values, group_mark)
        if grouped.true_count:
            whole_part = rf"[+-]?[1-9]\d{{0,2}}({group_mark}\d{{3}})+"
            in_threes = matches(values, rf"{whole_part}([{self.decimal}]\d*)?")
            values = pc.if_else(pc.and_not(grouped, in_threes), "", values)
            values = pc.replace_substring_regex(values, group_mark, "")
        return values if self.decimal == "." else pc.replace_substring(values, ",", ".")
