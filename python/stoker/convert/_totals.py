"""Finds the row of totals that a spreadsheet or a report puts below its table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow.compute as pc

from stoker.convert._blocks import Block
from stoker.convert._messages import fault, quote_row

_LABEL = re.compile(r"((grand|overall) )?(totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)
_AMOUNT = re.compile(r"\W*\d[\W\d]*")


def _last_row(block: Block) -> list[str]:
    return [values[-1].as_py() or "" for values in block.columns.values()]


def _ends_in_totals(block: Block) -> bool:
    """A label that the rows above do not have, and then nothing but amounts."""
    pairs = zip(_last_row(block), block.columns.values(), strict=True)
    filled = [(field, values) for field, values in pairs if field.strip()]
    if len(filled) < 2:
        return False
    (label, labels), *rest = filled
    return bool(
        _LABEL.fullmatch(label.strip())
        and pc.equal(labels, label).true_count == 1
        and all(_AMOUNT.fullmatch(field) for field, _ in rest)
    )


def settle_totals(blocks: Iterable[Block], totals: bool | None) -> Iterator[Block]:
    """Passes on one file's blocks, less its last row if `totals` says that it holds them."""
    last = None
    for block in blocks:
        if not block.lines:
            yield block
            continue
        if last:
            yield last
        last = block
    if last is None:
        return
    if totals is None and _ends_in_totals(last):
        fixes = "pass --totals to leave it out, or --no-totals if it is data"
        cause = f"{quote_row(_last_row(last))} looks like a row of totals; {fixes}"
        raise fault(last.path, last.lines[-1], cause)
    if totals:
        columns = {name: values[:-1] for name, values in last.columns.items()}
        last = replace(last, lines=last.lines[:-1], columns=columns)
    yield last
