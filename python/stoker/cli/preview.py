"""Print a dataset's first rows, and draw its images, augmented, on a contact sheet."""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import stoker
from stoker import _arguments
from stoker._core import quote_path
from stoker._text import printable, table_text
from stoker.cli import _source
from stoker.cli._sheet import contact_sheet

_WIDEST_CELL = 32
_MOST_ITEMS = 16


def add_command(parser: argparse.ArgumentParser) -> None:
    _source.add_source(parser)
    parser.add_argument("-n", "--rows", type=int, help="default: 10, or 16 with images")
    parser.add_argument("--shuffle", action="store_true", help="take rows from all over")
    parser.add_argument("--seed", type=int, default=0, help="of the shuffle, crops and flips")
    parser.add_argument("--image-size", type=int, default=224, metavar="PIXELS", help="a side")
    parser.add_argument(
        "--augment",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="crop and flip at random, or else resize whole images",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default="stoker-preview.png", help="default: %(default)s"
    )
    parser.set_defaults(run=run)


def _string_text(data: bytes) -> str:
    try:
        return printable(data.decode())
    except UnicodeDecodeError:
        return f"<{len(data):,} bytes>"


def _text(zeros: Any, ones: Any, row: int, has_strings: bool) -> str:
    """A number is null where the batch that was filled with 0 differs from that filled with 1."""
    if isinstance(zeros, stoker.RaggedBatch):
        begin, end = zeros.offsets[row : row + 2]
        if has_strings and isinstance(zeros.values, np.ndarray):
            return _string_text(zeros.values[begin:end].tobytes())
        zeros, ones, items = zeros.values, ones.values, range(begin, end)
    elif zeros.ndim > 1:
        zeros, ones, items = zeros[row], ones[row], range(zeros.shape[1])
    else:
        return "null" if zeros[row] == 0 and ones[row] == 1 else str(zeros[row])
    return f"[{', '.join(_text(zeros, ones, i, has_strings) for i in items[:_MOST_ITEMS])}]"


def _cells(kind: str, zeros: Any, ones: Any, is_present: Any) -> Iterator[str]:
    has_strings = "string" in kind or "binary" in kind
    for row, exists in enumerate(is_present):
        text = _text(zeros, ones, row, has_strings) if exists else "null"
        yield text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def _tables(numbers: list[str], columns: Sequence[list[str]]) -> Iterator[str]:
    """As many columns side by side as the terminal holds, each time after the rows' numbers."""
    limit = shutil.get_terminal_size().columns - max(map(len, numbers))
    starts, used = [0], 0
    for number, column in enumerate(columns):
        width = max(map(len, column)) + 2
        if used and used + width > limit:
            starts, used = [*starts, number], 0
        used += width
    for begin, end in pairwise([*starts, len(columns)]):
        yield table_text(list(zip(numbers, *columns[begin:end], strict=True)))


def run(options: argparse.Namespace) -> None:
    dataset = _source.open_dataset(options)
    names = _source.choose_columns(dataset, options)
    images = [name for name in dataset.image_columns if name in names]
    others = [name for name in names if name not in images]
    rows = _arguments.optional_integer("--rows", options.rows, 1) or (16 if images else 10)
    if not len(dataset):
        print("The dataset has no rows.")
        return

    crop = stoker.RandomResizedCrop() if options.augment else None
    pictures = {
        name: stoker.Image(name, size=options.image_size, crop=crop, flip=options.augment)
        for name in images
    }
    features = (stoker.RowIndex(), pictures, others, {n: stoker.Present(n) for n in others})
    source = dataset if options.shuffle else dataset[:rows]
    order = {"shuffle": options.shuffle, "seed": options.seed, "world_size": 1}
    numbers, pixels, zeros, present = stoker.Loader(source, rows, features, fill=0, **order).peek()
    ones = stoker.Loader(source, rows, features, fill=1, **order).peek()[2]

    kinds = dataset.schema
    columns = [[quote_path(n), *_cells(kinds[n], zeros[n], ones[n], present[n])] for n in others]
    if dataset.classes and "label" in others:
        columns.append(["class", *(quote_path(dataset.classes[i]) for i in zeros["label"])])
    print("\n\n".join(_tables(["row", *map(str, numbers)], columns)))
    if images:
        options.output.write_bytes(contact_sheet(list(pixels.values())))
        drawn = ", ".join(map(quote_path, images))
        print(f"\nDrew {drawn} of these rows in {quote_path(str(options.output))}")
