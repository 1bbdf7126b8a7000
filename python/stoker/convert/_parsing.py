"""Turns a block of strings into columns of the settled types."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from stoker._core import quote
from stoker.convert._blocks import Block
from stoker.convert._messages import fault, quote_value, types_option
from stoker.convert._values import MISSING_MARKERS, ColumnType, blank_out, first_refused


def _parse_alike(
    block: Block, names: list[str], kind: ColumnType, nulls: frozenset[str]
) -> pa.Array:
    """The columns end to end, so that the calls to Arrow do not grow with their number."""
    fields = pa.concat_arrays([block.columns[name] for name in names])
    if kind.name == "string":
        texts = pc.if_else(blank_out(fields, nulls).is_null(), None, fields) if nulls else fields
        return texts.cast(kind.arrow_type)
    values = blank_out(fields, nulls | MISSING_MARKERS)
    try:
        return kind.parse(values)
    except pa.ArrowInvalid:
        index = first_refused(values, kind.accepts)
    column, row = divmod(index, len(block.lines))
    value = values[index].as_py()
    fixes = (
        f"give the column another type, as in {types_option(names[column], 'string')}, "
        "or pass --null if that means a missing value"
    )
    is_number = kind.is_integer or kind.has_fraction
    if is_number and kind.decimal is None and ("," in value or "." in value):
        fixes = f"pass --decimal point or --decimal comma if it has thousands, {fixes}"
    cause = f"{quote_value(value)} in column {quote(names[column])} does not fit {kind.name}"
    raise fault(block.path, block.lines[row], f"{cause}; {fixes}")


def parse_block(
    block: Block, types: Mapping[str, ColumnType], nulls: frozenset[str]
) -> list[pa.Array]:
    groups: dict[ColumnType, list[str]] = {}
    for name, kind in types.items():
        groups.setdefault(kind, []).append(name)
    rows = len(block.lines)
    columns: dict[str, pa.Array] = {}
    for kind, names in groups.items():
        values = _parse_alike(block, names, kind, nulls)
        columns |= {name: values.slice(index * rows, rows) for index, name in enumerate(names)}
    return [columns[name] for name in types]
