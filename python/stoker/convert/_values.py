"""Turns strings into values of a type, or refuses them."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from stoker._core import quote

# Nulls in every column but one of text, where "NA" may be Namibia.
MISSING_MARKERS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", r"\N", "NaN", "nan", "NaT"]
)

_HEXADECIMAL_TYPES = {"hex32": pa.uint32(), "hex64": pa.uint64()}
_TYPES = {
    **{f"{sign}int{bits}": None for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(["float32", "float64", "bool", "string", "null"]),
    **_HEXADECIMAL_TYPES,
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamp_ns": pa.timestamp("ns"),
    "timestamp_utc": pa.timestamp("us", "UTC"),
    "timestamp_ns_utc": pa.timestamp("ns", "UTC"),
}
_ALIASES = {"int": "int64", "float": "float64", "double": "float64", "str": "string"}
_EXACT_UP_TO = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}  # By the bits of a float.
# Hexadecimal ids are stored as plain integers, so their field says how they were written.
_NOTATION_KEY = b"stoker.notation"


def parse_type_name(name: str) -> str:
    name = _ALIASES.get(name, name)
    if name not in _TYPES:
        raise ValueError(f"{quote(name)} is not a type; the types are {', '.join(_TYPES)}")
    return name


def _require(condition: pa.Array) -> None:
    if condition.false_count:
        raise pa.ArrowInvalid("a value does not fit the type")


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _require_faithful(texts: pa.Array, floats: pa.Array) -> None:
    """A float may round a fraction, but not an integer, and may not overflow."""
    numbers = floats.cast(pa.float64())
    _require(pc.match_substring(texts.filter(pc.is_inf(numbers)), "inf", ignore_case=True))
    is_large = pc.greater_equal(pc.abs(numbers), _EXACT_UP_TO[floats.type.bit_width])
    texts, numbers = texts.filter(is_large), numbers.filter(is_large)
    is_integer = matches(texts, r"[+-]?\d+")
    pairs = zip(
        texts.filter(is_integer).to_pylist(), numbers.filter(is_integer).to_pylist(), strict=True
    )
    _require(pa.array([Decimal(text) == Decimal(number) for text, number in pairs], pa.bool_()))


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
    stored: pa.DataType | None = None  # Where the name does not give it.

    @classmethod
    def of(cls, field: pa.Field) -> "ColumnType":
        notation = (field.metadata or {}).get(_NOTATION_KEY, b"").decode()
        if _HEXADECIMAL_TYPES.get(notation) == field.type:
            return cls(notation)
        stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if str(stored).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
            return cls("string", stored=stored)
        named = (cls(name) for name in _TYPES if cls(name).arrow_type == stored)
        return next(named, cls(str(stored), stored=stored))

    def field(self, name: str) -> pa.Field:
        notation = {_NOTATION_KEY: self.name} if self.name in _HEXADECIMAL_TYPES else None
        return pa.field(name, self.arrow_type, metadata=notation)

    @property
    def arrow_type(self) -> pa.DataType:
        if self.stored is not None:
            return self.stored
        return _TYPES[self.name] or pa.type_for_alias(self.name)

    @property
    def is_integer(self) -> bool:
        return self.name.startswith(("int", "uint"))

    @property
    def is_float(self) -> bool:
        return bool(pa.types.is_floating(self.arrow_type))

    @property
    def has_fraction(self) -> bool:
        return self.is_float or pa.types.is_decimal(self.arrow_type)

    def accepts(self, values: pa.Array) -> bool:
        try:
            self.parse(values)
        except pa.ArrowInvalid:
            return False
        return True

    def parse(self, values: pa.Array) -> pa.Array:
        """Raises ArrowInvalid for a value that is not of this type or is out of its range."""
        if self.name == "null":
            _require(values.is_null())
            return pa.nulls(len(values))
        if self.name in _HEXADECIMAL_TYPES:
            digits = pc.utf8_lower(values)
            if pc.starts_with(digits, "0x").true_count:
                digits = pc.replace_substring_regex(digits, "^0x", "")
            values = pc.binary_join_element_wise("0x", digits, "")
        elif self.is_integer or self.has_fraction:
            values = self.to_plain_notation(values)
        # Arrow would read 0x10 as 16, and takes neither +1 nor 1.0.
        if self.is_integer and pc.ascii_is_decimal(pc.ascii_ltrim(values, "-")).false_count:
            _require(matches(values, r"[+-]?\d+(\.00?)?"))
            values = pc.replace_substring_regex(values, r"^\+|\.0+$", "")
        result = values.cast(self.arrow_type)
        if self.is_float:
            _require_faithful(values, result)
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
