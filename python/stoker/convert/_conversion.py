"""The steps of a conversion: layouts, then types, then the Parquet file."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa

from stoker._core import quote
from stoker._errors import DataError
from stoker.convert._blocks import Block
from stoker.convert._inference import infer_types
from stoker.convert._layout import Layout, detect_layout, parse_separator
from stoker.convert._like import Template
from stoker.convert._messages import quote_names, quote_path
from stoker.convert._output import check_output, write_parquet
from stoker.convert._parsing import parse_block
from stoker.convert._totals import read_without_totals
from stoker.convert._values import ColumnType, parse_type_name

_PathLike = str | os.PathLike[str]
_DECIMAL_MARKS = {None: None, ".": ".", "point": ".", ",": ",", "comma": ","}


@dataclass(frozen=True)
class Conversion:
    """What was found in the sources and written."""

    rows: int
    types: dict[str, str]
    layouts: list[Layout]
    notes: list[str]


def _check_options(
    encoding: str | None, names: Sequence[str] | None, skip_rows: int | None, decimal: str | None
) -> None:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(
            f"{quote(str(encoding))} is not an encoding; try cp1252 or utf-16-le"
        ) from None
    if isinstance(names, str):
        raise TypeError("names must be a list of strings")
    if names is not None and (not all(names) or len(set(names)) < len(names)):
        raise ValueError(f"the names must differ, and none may be empty: {quote_names(names)}")
    if skip_rows is not None and skip_rows < 0:
        raise ValueError(f"the number of rows to skip cannot be negative: {skip_rows}")
    if decimal not in _DECIMAL_MARKS:
        raise ValueError(f"the decimal mark must be point or comma, not {quote(str(decimal))}")


def _shared_names(layouts: Sequence[Layout]) -> tuple[str, ...]:
    first = layouts[0]
    for other in layouts[1:]:
        if differing := sorted(set(first.names) ^ set(other.names)):
            raise DataError(
                f"{quote_path(first.path)} and {quote_path(other.path)} have different columns: "
                f"only one has {quote_names(differing)}; if only the names differ, pass --names"
            )
    return first.names


def _assign_types(names: Sequence[str], types: Mapping[str, str]) -> dict[str, ColumnType | None]:
    """A column's own name wins over a pattern, and a later pattern over an earlier one."""
    assigned: dict[str, ColumnType | None] = dict.fromkeys(names)
    for key in sorted(types, key=assigned.__contains__):
        chosen = [key] if key in assigned else [name for name in names if fnmatchcase(name, key)]
        if not chosen:
            nearest = quote_names(get_close_matches(key, names, cutoff=0))
            raise ValueError(f"there is no column {quote(key)}; the nearest are {nearest}")
        assigned |= dict.fromkeys(chosen, ColumnType(parse_type_name(types[key])))
    return assigned


def _unnamed_columns(layout: Layout) -> set[str]:
    pairs = zip(layout.names, layout.header or (), strict=False)
    return {name for name, field in pairs if not field.strip()}


def convert(
    source: _PathLike | Iterable[_PathLike],
    output: _PathLike,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    like: _PathLike | None = None,
    skip_rows: int | None = None,
    decimal: str | None = None,
    nulls: Iterable[str] = (),
    quotes: bool | None = None,
    totals: bool | None = None,
    overwrite: bool = False,
    progress: Callable[[str, int], None] | None = None,
) -> Conversion:
    """Converts one or several CSV or TSV files into one Parquet file, in bounded memory.

    What is left as None is detected, and a file that is malformed or ambiguous is a `DataError`.
    `types` maps names, or patterns such as "C*", to types such as "int32", "string" or "hex32".
    `like` is a Parquet file with the same columns, which gives the other types.
    `nulls` are further spellings of a missing value. `totals` is whether each file ends in a row of
    totals, which is left out. `progress` is called with the stage, "checking" or "writing", and the
    rows so far.
    """
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))
    if not paths:
        raise ValueError("there is no file to convert")
    _check_options(encoding, names, skip_rows, decimal)
    check_output(Path(output), paths, overwrite)
    null_markers = frozenset([nulls] if isinstance(nulls, str) else nulls)
    template = None if like is None else Template.read(Path(like))
    layouts = [
        detect_layout(
            path,
            separator=None if separator is None else parse_separator(separator),
            encoding=encoding,
            quotes=quotes,
            header=header,
            names=names,
            skip_rows=skip_rows,
            expected_names=list(template.fields) if template else None,
        )
        for path in paths
    ]
    rows: Counter[str] = Counter()
    empty_rows: Counter[str] = Counter()

    def blocks(stage: str) -> Iterator[Block]:
        for layout in layouts:
            for block in read_without_totals(layout, totals):
                yield block
                rows[stage] += len(block.lines)
                empty_rows[stage] += block.empty_rows
                if progress:
                    progress(stage, rows[stage])

    given = _assign_types(_shared_names(layouts), types or {})
    # Spreadsheets leave separators at the ends of lines.
    unnamed = set() if names else _unnamed_columns(layouts[0])
    if template:
        unnamed -= template.fields.keys()
        template.check_names(paths[0], [name for name in given if name not in unnamed])
        given = template.complete(given)
    inference = infer_types(
        blocks("checking"),
        given,
        decimal=_DECIMAL_MARKS[decimal],
        separators={layout.dialect.separator for layout in layouts},
        nulls=null_markers,
    )
    padding = unnamed & set(inference.empty_columns)
    columns = {name: kind for name, kind in inference.types.items() if name not in padding}
    if template:
        template.check_names(paths[0], columns)
        columns = {name: columns[name] for name in template.fields}
    schema = pa.schema([kind.field(name) for name, kind in columns.items()])
    batches = (
        pa.record_batch(parse_block(block, columns, null_markers), schema=schema)
        for block in blocks("writing")
    )
    write_parquet(Path(output), schema, batches, overwrite)

    notes = list(inference.notes)
    if template and not names and not layouts[0].header:
        notes.append(f"with no header, the names are those of {quote_path(template.path)}")
    if padding:
        notes.append(f"left out {len(padding):,} column(s) with no name and no values")
    if empty_rows["writing"]:
        notes.append(f"left out {empty_rows['writing']:,} empty row(s)")
    type_names = {name: kind.name for name, kind in columns.items()}
    return Conversion(rows["writing"], type_names, layouts, notes)
