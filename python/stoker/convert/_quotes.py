"""Tells quoted text of several lines from rows that lie between two stray quotes."""

import re

from stoker.convert._layout import Layout
from stoker.convert._messages import fault, quote_value
from stoker.convert._text import Record

_LINE_ENDS = re.compile(r"[\r\n]+")
_NUMBER_OR_DATE = re.compile(r" *[+-]?\d[\d.,:/ -]*")


def _reads_as_rows(lines: list[str], separator: str, width: int) -> bool:
    if len(lines) < 2 or any(line.count(separator) != width - 1 for line in lines):
        return False
    first, *rows = (line.split(separator) for line in lines)
    # Quoted text may have that many separators by chance, but hardly the row's numbers too.
    numeric = [index for index, field in enumerate(first) if _NUMBER_OR_DATE.fullmatch(field)]
    return not numeric or any(_NUMBER_OR_DATE.fullmatch(row[i]) for row in rows for i in numeric)


def refuse_swallowed_rows(layout: Layout, record: Record) -> None:
    separator, width = layout.dialect.separator, len(layout.names)
    text = separator.join(record.fields)
    if layout.trusts_quotes or width == 1 or not ("\n" in text or "\r" in text):
        return
    quoted = next(filter(_LINE_ENDS.search, record.fields))
    is_prose = separator in ",;" and quoted.count(separator) == quoted.count(f"{separator} ")
    if is_prose and not layout.dialect.space_after_separator:
        return
    lines = _LINE_ENDS.split(text.strip("\r\n"))
    if _reads_as_rows(lines, separator, width):
        raise fault(
            layout.path,
            record.line,
            f"the quotes around {quote_value(quoted)} join {len(lines):,} lines that each look "
            "like a row; pass --no-quotes if they are rows, or --quotes if this is one value",
        )
