"""A file, compressed or not, as text and as records with their line numbers."""

import csv
import io
import json
import lzma
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TextIO

import pyarrow as pa

from stoker._errors import DataError
from stoker.convert._messages import fault, quote_path

# In characters. Without a limit, one unclosed quote would pull the whole file into memory.
_LONGEST_FIELD = 16 << 20

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".lz4": "lz4", ".zst": "zstd"}
_TEXT_ADVICE = (
    "name the file's encoding, as in --encoding cp1252, or if it is compressed, "
    "end its name in .gz, .bz2, .xz or .zst"
)
_OTHER_FORMATS = {
    (b"PAR1\x15",): "is Parquet already",
    (b"PK\x03\x04",): "is a ZIP archive or a workbook; unpack it, or save it as CSV",
    (b"\xd0\xcf\x11\xe0",): "is an Excel workbook; save it as CSV",
    (b'{"', b'[{"'): "is JSON, not CSV or TSV",
}


def count_line_ends(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns


@contextmanager
def _open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    ending = path.suffix.lower()
    try:
        # Arrow has no xz.
        with (
            lzma.open(path)
            if ending == ".xz"
            else pa.input_stream(path.absolute(), _CODECS.get(ending)) as data
        ):
            yield data
    except (OSError, EOFError, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, f"{quote_path(path)}: {os.strerror(error.errno)}") from error
        cause = "is damaged or cut short, or not compressed as its name says"
        raise DataError(f"{quote_path(path)} {cause}: {error}") from error


def choose_encoding(path: Path, given: str | None) -> str:
    """The form of Unicode that the first bytes show, else the given encoding, else UTF-8."""
    name = quote_path(path)
    if path.is_dir():
        raise ValueError(f"{name} is a folder; name the files in it, as in {name}/*.csv")
    if path.exists() and not path.is_file():
        raise ValueError(f"{name} must be a regular file, because it is read more than once")
    with _open_bytes(path) as data:
        start = data.read(8)
    for signatures, cause in _OTHER_FORMATS.items():
        if start.startswith(signatures):
            raise DataError(f"{name} {cause}")
    shown = json.detect_encoding(start)
    return given if given and shown == "utf-8" else shown


class TextReader:
    """Hands out whole lines, counts them, and refuses what is not text in its encoding."""

    def __init__(self, path: Path, stream: TextIO) -> None:
        self._path = path
        self._stream = stream
        self.next_line = 1

    def read_lines(self, characters: int) -> str:
        """That many characters, and the rest of the line."""
        try:
            text = self._stream.read(characters)
            rest = self._stream.readline(_LONGEST_FIELD)
        except UnicodeError as error:
            cause = f"is not {self._stream.encoding} text ({error})"
            raise DataError(f"{quote_path(self._path)} {cause}; {_TEXT_ADVICE}") from error
        if len(rest) == _LONGEST_FIELD:
            line = self.next_line + count_line_ends(text)
            raise fault(self._path, line, f"the line has over {_LONGEST_FIELD:,} characters")
        text += rest
        self._check(text)
        self.next_line += count_line_ends(text)
        return text

    def __iter__(self) -> Iterator[str]:
        return iter(lambda: self.read_lines(0), "")

    def _check(self, text: str) -> None:
        if (position := text.find("\0")) >= 0:
            cause = "a zero byte is not text"
        else:
            try:
                text.encode()
                return
            except UnicodeEncodeError as error:
                position = error.start
            cause = f"byte {ord(text[position]) & 0xFF:#x} is not {self._stream.encoding}"
        line = self.next_line + count_line_ends(text[:position])
        raise fault(self._path, line, f"{cause}; {_TEXT_ADVICE}")


@contextmanager
def open_text(path: Path, encoding: str, skip_lines: int) -> Iterator[TextReader]:
    with _open_bytes(path) as data:
        # Bad bytes are let through so that the reader can say which line they are on.
        stream = io.TextIOWrapper(data, encoding, "surrogateescape", newline="")  # type: ignore[type-var]
        reader = TextReader(path, stream)
        while reader.next_line <= skip_lines and reader.read_lines(0):
            pass
        yield reader


class Record(NamedTuple):
    line: int
    fields: list[str]

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.fields))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool
    space_after_separator: bool = False

    def records(
        self, path: Path, lines: Iterable[str], first_line: int, *, strict: bool = True
    ) -> Iterator[Record]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.space_after_separator,
            strict=strict,
        )
        line = first_line
        try:
            for fields in reader:
                yield Record(line, fields)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise fault(
                path,
                line,
                f"a quoted field is not closed properly ({error}); double the quotes inside it, "
                "or pass --no-quotes if quotes are ordinary characters in this file",
            ) from error
