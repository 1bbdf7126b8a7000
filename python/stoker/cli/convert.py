"""Convert CSV or TSV files to a Parquet file, in bounded memory."""

import argparse
import signal
import sys
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

import stoker

if TYPE_CHECKING:
    from stoker.convert import Conversion

_CLEAR_LINE = "\r\x1b[K"
_MOST_NAMES_SHOWN = 40
_MOST_NOTES_SHOWN = 10


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _parse_types(text: str) -> list[tuple[str, str]]:
    # A name may hold commas, so a lone pair is taken whole.
    items = [text] if text.count("=") == 1 and "," not in text.split("=")[1] else text.split(",")
    pairs = [item.rpartition("=") for item in items]
    if not all(name for name, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected NAME=TYPE, as in age=int32, not {text!r}")
    return [(name.strip(), kind.strip()) for name, _, kind in pairs]


def add_command(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="+", metavar="SOURCE", help="text files: plain, gzip, bz2, xz or zstd")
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
    add("--skip-rows", type=int, metavar="N", help="lines above the header or the first row")
    add("--decimal", metavar="MARK", help="point or comma")
    add("--null", action="append", metavar="TEXT", help="a missing value; may be repeated")
    add("--quotes", action=argparse.BooleanOptionalAction, help='whether " encloses fields')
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
    lines = [
        ("wrote", f"{output}: {conversion.rows:,} rows x {len(conversion.types):,} columns"),
        ("separator", distinct(SEPARATOR_NAMES.get(each, repr(each)) for each in separators)),
        ("encoding", distinct(layout.encoding for layout in layouts)),
        ("header", distinct(headers)),
    ]
    for kind in dict.fromkeys(conversion.types.values()):
        names = [name for name, its_kind in conversion.types.items() if its_kind == kind]
        shown = ", ".join(_shorten(names, _MOST_NAMES_SHOWN))
        lines.append((kind, textwrap.fill(shown, 87).replace("\n", "\n" + " " * 13)))
    lines += [("note", note) for note in _shorten(conversion.notes, _MOST_NOTES_SHOWN)]
    return "\n".join(f"{label:<12} {text}" for label, text in lines)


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
            skip_rows=options.skip_rows,
            decimal=options.decimal,
            nulls=options.null or (),
            quotes=options.quotes,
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
