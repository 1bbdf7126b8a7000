"""Finds the row of totals that a spreadsheet or a report puts below its table."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from stoker.convert._blocks import Block, read_blocks
from stoker.convert._layout import Layout
from stoker.convert._messages import fault, quote_row
from stoker.convert._values import matches

_LABEL = re.compile(r"((grand|overall) |sub)?(totals?|totale|sum|summe|gesamt)\b:?", re.IGNORECASE)
_AMOUNT = re.compile(r"\W*\d[\W\d]*")
_NUMBER = r"-?[0-9]+(\.[0-9]+)?"


def _last_row(block: Block) -> list[str]:
    return [values[-1].as_py() or "" for values in block.columns.values()]


def _holds_a_sum(row: Mapping[str, str], layout: Layout, line: int) -> bool:
    """Of two or more numbers above `line` that are not 0, since a repeated value shows nothing."""
    sums = {name: 0.0 for name, field in row.items() if re.fullmatch(_NUMBER, field)}
    counts = dict.fromkeys(sums, 0)
    for block in read_blocks(layout) if sums else ():
        for name in sums:
            values = pc.utf8_trim_whitespace(block.columns[name][: bisect_left(block.lines, line)])
            numbers = values.filter(matches(values, _NUMBER)).cast(pa.float64())
            sums[name] += pc.sum(numbers, min_count=0).as_py()
            counts[name] += pc.not_equal(numbers, 0).true_count
    return any(counts[name] > 1 and math.isclose(sums[name], float(row[name])) for name in sums)


def _ends_in_totals(block: Block, layout: Layout) -> bool:
    """A label that the rows above do not have, or none, and then amounts or a column's sum."""
    pairs = zip(block.columns, map(str.strip, _last_row(block)), strict=True)
    filled = {name: field for name, field in pairs if field}
    amounts = {name: field for name, field in filled.items() if _AMOUNT.fullmatch(field)}
    if not amounts:
        return False
    name, label = next(iter(filled.items()))
    if _LABEL.match(label):
        if pc.equal(pc.utf8_trim_whitespace(block.columns[name]), label).true_count > 1:
            return False
        if _LABEL.fullmatch(label) and len(amounts) == len(filled) - 1:
            return True
    else:
        first = next(iter(block.columns.values()))
        if len(amounts) < len(filled) or first[-1].is_valid or first.null_count > 1:
            return False
    return _holds_a_sum(amounts, layout, block.lines[-1])


def _without_last_row(block: Block) -> Block:
    columns = {name: values[:-1] for name, values in block.columns.items()}
    return replace(block, lines=block.lines[:-1], columns=columns)


def _refuse_totals(last: Block, layout: Layout) -> None:
    fixes = "pass --totals to leave it out"
    first, *others = _last_row(last)
    if len(last.lines) > 1 and others and not any(others) and not _AMOUNT.fullmatch(first):
        last = _without_last_row(last)
        fixes = "remove it and the note below it"
    if _ends_in_totals(last, layout):
        cause = f"{quote_row(_last_row(last))} looks like a row of totals"
        raise fault(
            last.path, last.lines[-1], f"{cause}; {fixes}, or pass --no-totals if it is data"
        )


def read_without_totals(layout: Layout, totals: bool | None) -> Iterator[Block]:
    """One file's blocks, less its last row if `totals` says that it holds them."""
    last = None
    for block in read_blocks(layout):
        if not block.lines:
            yield block
            continue
        if last:
            yield last
        last = block
    if last is None:
        return
    if totals is None:
        _refuse_totals(last, layout)
    yield _without_last_row(last) if totals else last
