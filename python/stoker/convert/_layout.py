"""Works out a file's separator, title rows and header from its first lines."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from stoker._core import quote
from stoker._errors import DataError
from stoker.convert._header import continues_header, is_header, name_columns
from stoker.convert._messages import fault, quote_path, quote_row
from stoker.convert._text import Dialect, Record, choose_encoding, open_text

SEPARATOR_NAMES = {",": "comma", "\t": "tab", ";": "semicolon", "|": "pipe", " ": "space"}
_DETECTED_SEPARATORS = ",\t;|"
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_RECORDS = 200


@dataclass(frozen=True)
class Layout:
    """How one file is written. `header` holds the header's fields as they are in the file."""

    path: Path
    encoding: str
    dialect: Dialect
    skipped_lines: int
    header: tuple[str, ...] | None
    names: tuple[str, ...]
    trusts_quotes: bool  # Even where they enclose what looks like rows.


def parse_separator(text: str) -> str:
    spellings = {name: character for character, name in SEPARATOR_NAMES.items()} | {r"\t": "\t"}
    separator = spellings.get(text, text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        names = ", ".join(SEPARATOR_NAMES.values())
        raise ValueError(
            f"the separator must be one ASCII character or one of {names}: {quote(text)}"
        )
    return separator


@dataclass(frozen=True)
class _Sample:
    """The first records that are not empty, as one dialect splits them."""

    dialect: Dialect
    records: list[Record]

    @property
    def width(self) -> int:
        """The usual number of fields."""
        widths = Counter(len(record.fields) for record in self.records)
        return max(widths, key=lambda width: (widths[width], width > 1))

    @property
    def agreement(self) -> int:
        """How many records this dialect splits into the same number of fields."""
        widths = Counter(len(record.fields) for record in self.records if len(record.fields) > 1)
        if len(self.records[0].fields) == 1 and widths.total() < len(self.records) / 2:
            return 0
        return max(widths.values())


def _split(path: Path, text: str, first_line: int, separator: str, quotes: bool) -> _Sample:
    def sample(dialect: Dialect) -> _Sample:
        records = dialect.records(path, io.StringIO(text, newline=""), first_line, strict=False)
        filled = (record for record in records if not record.is_empty)
        return _Sample(dialect, list(islice(filled, _SAMPLE_RECORDS)))

    plain = sample(Dialect(separator, quotes))
    later_fields = [field for record in plain.records for field in record.fields[1:] if field]
    spaced = sum(field.startswith(" ") for field in later_fields) > 0.75 * len(later_fields)
    spaced = spaced and later_fields[0].startswith(" ")
    return sample(Dialect(separator, quotes, True)) if spaced or separator == " " else plain


def _choose_sample(path: Path, samples: list[_Sample]) -> _Sample:
    most = max(sample.agreement for sample in samples)
    best = {sample.dialect.separator: sample for sample in samples if sample.agreement == most}
    if len(best) == 1 or not most:
        return next(iter(best.values()))
    if "\t" in best:  # Unlike the others, tabs hardly occur inside values.
        return best["\t"]
    options = " or ".join(f"--separator {SEPARATOR_NAMES[separator]}" for separator in best)
    line = next(iter(best.values())).records[0].line
    raise fault(path, line, f"more than one separator fits the file; pass {options}")


def _count_titles(sample: _Sample) -> int:
    """The records above the header, if there is clearly a header below them."""
    width = sample.width

    def could_be_title(record: Record) -> bool:
        filled = sum(bool(field.strip()) for field in record.fields)
        if len(record.fields) != width:
            return filled <= 2 or record.fields[0].startswith("#")
        # Spreadsheets pad a title with separators.
        return width > 1 and filled == 1 and bool(record.fields[0].strip())

    count = next((i for i, record in enumerate(sample.records) if not could_be_title(record)), 0)
    first, *rows = (record.fields for record in sample.records[count:])
    rows = [row for row in rows if len(row) == width]
    return count if count and len(first) == width and rows and is_header(first, rows) else 0


def _starts_with_header(path: Path, records: list[Record], names: Sequence[str] | None) -> bool:
    line, first = records[0]
    if names is not None and sorted(name_columns(first)) == sorted(names):
        return True
    below = [record for record in records[1:] if len(record.fields) == len(first)]
    rows = [record.fields for record in below]
    verdict = is_header(first, rows)
    if verdict is None:
        fixes = f"pass --header or --no-header, or --skip-rows {line} if it is neither"
        raise fault(path, line, f"{quote_row(first)} could be names or data; {fixes}")
    if verdict and rows and continues_header(rows[0], rows[1:]):
        raise fault(
            path,
            below[0].line,
            f"{quote_row(rows[0])} looks like a second header; pass --skip-rows {line} if it "
            f"has the names, --skip-rows {below[0].line} and --names, or --header if it is data",
        )
    return verdict


def _respell(names: list[str], expected: Sequence[str]) -> list[str]:
    """A name that differs from an expected one only in case becomes that one."""
    present, known = set(names), set(expected)
    missing = {name.casefold(): name for name in expected if name not in present}
    return [name if name in known else missing.pop(name.casefold(), name) for name in names]


def detect_layout(
    path: Path,
    *,
    separator: str | None,
    encoding: str | None,
    quotes: bool | None,
    header: bool | None,
    names: Sequence[str] | None,
    skip_rows: int | None,
    expected_names: Sequence[str] | None,
) -> Layout:
    """`expected_names` tell a header, and name the columns of a file that has none."""
    encoding = choose_encoding(path, encoding)
    with open_text(path, encoding, skip_rows or 0) as reader:
        first_line = reader.next_line
        text = reader.read_lines(_SAMPLE_CHARACTERS)
    if excel_hint := re.match(r'"?sep=([,\t;|])"?[,\t;|]*(\r\n?|\n)', text, re.I):
        separator = separator or excel_hint[1]
        text, first_line = text[excel_hint.end() :], first_line + 1

    candidates = separator or _DETECTED_SEPARATORS
    samples = [_split(path, text, first_line, each, quotes is not False) for each in candidates]
    if not all(sample.records for sample in samples):
        place = f" after line {skip_rows}" if skip_rows else ""
        raise DataError(f"{quote_path(path)} is empty{place}")
    sample = _choose_sample(path, samples)
    titles = _count_titles(sample) if skip_rows is None and header is not False else 0
    records = sample.records[titles:]
    line, first = records[0]

    if len(first) != sample.width and len(records) > 2 and skip_rows is None:
        raise fault(
            path,
            line,
            f"{len(first)} field(s), where most lines have {sample.width}; correct the line, "
            "or pass --skip-rows N if N lines come before the table, or the right --separator",
        )
    if names is not None and len(names) != len(first):
        raise fault(path, line, f"{len(first)} field(s), but {len(names)} name(s) were given")
    if header is None:
        header = _starts_with_header(path, records, names or expected_names)
    if names is None and not header and len(expected_names or ()) == len(first):
        names = expected_names
    if names is None:
        names = _respell(name_columns(first if header else [""] * len(first)), expected_names or ())
    # Without a header, the empty lines at the top are rows like any others.
    skipped_lines = line - 1 if header else first_line - 1
    header_fields = tuple(first) if header else None
    return Layout(
        path, encoding, sample.dialect, skipped_lines, header_fields, tuple(names), bool(quotes)
    )
