"""Convert CSV or TSV files to a Parquet file, in bounded memory."""

import argparse
import re
import signal
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import stoker
from stoker._core import quote, quote_path

if TYPE_CHECKING:
    from stoker.convert import Conversion

_CLEAR_LINE = "\r\x1b[K"
_LINE_WIDTH = 86
_MOST_NAMES_SHOWN = 40
_MOST_NOTES_SHOWN = 10


def _split(text: str) -> list[str]:
    """At each comma that has no backslash before it."""
    return [item.replace(r"\,", ",") for item in re.split(r"(?<!\\),", text)]


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in _split(text)]


def _parse_types(text: str) -> list[tuple[str, str]]:
    items = _split(text)
    if text.count("=") == 1 and "=" in items[-1]:  # The commas of a lone pair are in its name.
        items = [",".join(items)]
    pairs = [item.rpartition("=") for item in items]
    if not all(name for name, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected NAME=TYPE, as in age=int32, not {quote(text)}")
    return [(name.strip(), kind.strip()) for name, _, kind in pairs]


def add_command(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="+", metavar="SOURCE", help="text files, plain or .gz, .bz2, .xz or .zst")
    add("output", metavar="OUT", help="the Parquet file to write")
    add("--separator", metavar="CHARACTER", help="or comma, tab, semicolon, pipe, space")
    add("--encoding", metavar="NAME", help="for files with no byte order mark (default: utf-8)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--names", type=_parse_names, metavar="A,B", help="a name for every column")
    add(
        "--types",
        type=_parse_types,
        action="extend",
        metavar="NAME=TYPE,...",
        help="such as age=int32,zip=string,'C*=hex32' (default: what fits all the values)",
    )
    add("--like", metavar="PARQUET", help="take the types from this file")
    add("--skip-rows", type=int, metavar="N", help="lines above the header or the first row")
    add("--decimal", metavar="MARK", help="point or comma")
    add("--null", action="append", metavar="TEXT", help="a missing value; may be repeated")
    add("--quotes", action=argparse.BooleanOptionalAction, help='whether " encloses fields')
    add("--totals", action=argparse.BooleanOptionalAction, help="whether to drop the last row")
    add("--overwrite", action="store_true", help="replace OUT if it exists")
    parser.set_defaults(run=run)


def _describe(conversion: "Conversion", output: str) -> str:
    from stoker.convert import SEPARATOR_NAMES

    def distinct(values: Iterable[str]) -> str:
        return "; ".join(dict.fromkeys(values))

    layouts = conversion.layouts
    separators = (layout.dialect.separator for layout in layouts)
    headers = (
        f"line {layout.skipped_lines + 1}" if layout.header else "none" for layout in layouts
    )
    size = f"{conversion.rows:,} rows x {len(conversion.types):,} columns"
    lines = [
        ("wrote", f"{quote_path(output)}: {size}"),
        ("separator", distinct(SEPARATOR_NAMES.get(each, quote(each)) for each in separators)),
        ("encoding", distinct(layout.encoding for layout in layouts)),
        ("header", distinct(headers)),
    ]
    for kind in dict.fromkeys(conversion.types.values()):
        names = [quote_path(name) for name, each in conversion.types.items() if each == kind]
        first, *rest = _wrap(_shorten(names, _MOST_NAMES_SHOWN))
        lines += [(kind, first), *(("", line) for line in rest)]
    lines += [("note", note) for note in _shorten(conversion.notes, _MOST_NOTES_SHOWN)]
    return "\n".join(f"{label:<12} {text}" for label, text in lines)


def _wrap(names: list[str]) -> list[str]:
    """Breaks lines only between names."""
    lines = names[:1]
    for name in names[1:]:
        lines[-1] += ","
        if len(lines[-1]) + len(name) < _LINE_WIDTH:
            lines[-1] += f" {name}"
        else:
            lines.append(name)
    return lines


def _shorten(items: list[str], most: int) -> list[str]:
    return items if len(items) <= most else [*items[:most], f"and {len(items) - most:,} more"]


def _show_progress(stage: str, rows: int) -> None:
    print(f"{_CLEAR_LINE}{stage}: {rows:,} rows", end="", file=sys.stderr, flush=True)


def run(options: argparse.Namespace) -> None:
    try:
        from stoker.convert import convert
    except ModuleNotFoundError as error:
        raise stoker.Error(str(error)) from error

    on_terminal = sys.stderr.isatty()
    # Being terminated then removes the partial file, as Ctrl-C does.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        conversion = convert(
            options.source,
            options.output,
            separator=options.separator,
            encoding=options.encoding,
            header=options.header,
            names=options.names,
            types=dict(options.types or ()),
            like=options.like,
            skip_rows=options.skip_rows,
            decimal=options.decimal,
            nulls=options.null or (),
            quotes=options.quotes,
            totals=options.totals,
            overwrite=options.overwrite,
            progress=_show_progress if on_terminal else None,
        )
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        if on_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
    # A name that the terminal cannot show must not fail a finished conversion.
    encoding = sys.stdout.encoding or "utf-8"
    summary = _describe(conversion, options.output).encode(encoding, "backslashreplace")
    print(summary.decode(encoding))
