"""Reads a file as blocks of rows in which every field is a string or null."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stoker.convert._layout import Layout
from stoker.convert._messages import fault
from stoker.convert._quotes import refuse_swallowed_rows
from stoker.convert._text import Record, TextReader, count_line_ends, open_text
from stoker.convert._values import matches

BLOCK_CHARACTERS = 2 << 20
# Splitting a block has a cost per column, so wide tables get larger blocks.
_COLUMNS_PER_STEP = 2500
_MOST_STEPS = 4


@dataclass(frozen=True)
class Block:
    path: Path
    lines: Sequence[int]  # Where each row starts.
    columns: dict[str, pa.Array]
    empty_rows: int = 0


def _quotes_close_on_their_line(text: str, separator: str) -> bool:
    ends = rf"\x{ord(separator):02x}\r\n"
    field = rf'(?:"(?:[^"\r\n]|"")*"|[^"{ends}][^{ends}]*)?'
    return bool(matches(pa.array([text]), f"(?:{field}[{ends}])*{field}").true_count)


def _split_with_arrow(layout: Layout, text: str, first_line: int) -> Block | None:
    """The fast way, for text that has one full row on every line. Otherwise None.

    Arrow reports no line numbers and takes unbalanced quotes in silence, so it gets no other.
    """
    dialect = layout.dialect
    quoted = dialect.quotes and '"' in text
    if dialect.space_after_separator:
        return None
    if quoted and not _quotes_close_on_their_line(text, dialect.separator):
        return None
    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=layout.names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, quote_char=quoted and '"'),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(layout.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != count_line_ends(text) + (text[-1] not in "\r\n"):
        return None
    columns = dict(zip(layout.names, table.combine_chunks().to_batches()[0].columns, strict=True))
    if _has_empty_row(list(columns.values())):
        return None
    return Block(layout.path, range(first_line, first_line + len(table)), columns)


def _has_empty_row(columns: list[pa.Array]) -> bool:
    empty = pa.scalar(True)
    for values in columns:
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(values), "").fill_null(True))
        if not empty.true_count:
            return False
    return True


def _read_records(layout: Layout, text: str, first_line: int, rest: TextReader) -> Iterator[Record]:
    """The records that start in `text`. The last may run on into `rest`."""
    lines = io.StringIO(text, newline="")
    for record in layout.dialect.records(layout.path, chain(lines, rest), first_line):
        yield record
        if lines.tell() == len(text):
            return


def _split_strictly(layout: Layout, records: Iterator[Record]) -> Block:
    width = len(layout.names)
    lines: list[int] = []
    fields: list[str] = []
    empty_rows = 0
    for record in records:
        if record.is_empty and width > 1:
            empty_rows += 1
            continue
        refuse_swallowed_rows(layout, record)
        row = record.fields or [""]
        if len(row) != width:
            cause = f"{len(row)} field(s), where {width} are expected"
            if len(row) > width:
                cause += f"; a value that contains {layout.dialect.separator!r} must be in quotes"
            raise fault(layout.path, record.line, cause)
        lines.append(record.line)
        fields += row
    columns = {
        name: pa.array([field or None for field in fields[index::width]], pa.string())
        for index, name in enumerate(layout.names)
    }
    return Block(layout.path, lines, columns, empty_rows)


def _refuse_second_header(layout: Layout, block: Block) -> None:
    """Files joined with `cat` repeat their header, which would turn every column into text."""
    header = layout.header or ()
    if len(header) < 2 or not any(map(str.isalpha, "".join(header))):
        return
    same = pa.scalar(True)
    for name, field in zip(layout.names, header, strict=True):
        values = pc.utf8_ltrim(block.columns[name], "\ufeff").fill_null("")
        same = pc.and_(same, pc.equal(values, field))
        if not same.true_count:
            return
    cause = "the header appears again; remove the line, or pass the parts as separate files"
    raise fault(layout.path, block.lines[same.index(True).as_py()], cause)


def read_blocks(layout: Layout) -> Iterator[Block]:
    size = BLOCK_CHARACTERS * min(1 + len(layout.names) // _COLUMNS_PER_STEP, _MOST_STEPS)
    with open_text(layout.path, layout.encoding, layout.skipped_lines) as reader:
        if layout.header is not None:
            for header in islice(layout.dialect.records(layout.path, reader, reader.next_line), 1):
                refuse_swallowed_rows(layout, header)
        while True:
            first_line = reader.next_line
            text = reader.read_lines(size)
            if len(text) < size:
                text = text.rstrip("\r\n")  # Blank lines at the end of the file are not rows.
            if not text:
                return
            block = _split_with_arrow(layout, text, first_line) or _split_strictly(
                layout, _read_records(layout, text, first_line, reader)
            )
            _refuse_second_header(layout, block)
            yield block
