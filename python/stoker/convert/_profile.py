"""Finds the types that fit all the values of each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stoker.convert._blocks import Block
from stoker.convert._cells import Cells
from stoker.convert._commas import Trait
from stoker.convert._values import MISSING_MARKERS, ColumnType, blank_out, first_refused, matches

# These are stricter than parsing, so that ids are not taken for numbers: no leading zeros
# (00001234), no phone numbers (+4930123456), no hexadecimal that looks like an exponent
# (12345e67), and no integer that a float would round.
_NUMBER_FORMS = {
    "int64": r"-?(0|[1-9]\d*)|\+(0|[1-9]\d{0,6})",
    "uint64": r"0|[1-9]\d*|\+(0|[1-9]\d{0,6})",
    "float64": (
        r"-?(0|[1-9]\d{0,14})|\+(0|[1-9]\d{0,6})"
        r"|[+-]?(((0|[1-9]\d*)\.\d*|\.\d+)([eE][+-]?\d+)?|\d+[eE][+-]\d+|[1-9][eE]\d{1,3})"
        r"|[+-]?(?i:inf|infinity|nan)"
    ),
}
_DATE = r"\d{4}-\d\d-\d\d"
_OTHER_FORMS = {
    "bool": "(?i:true|false)",
    "date": _DATE,
    "timestamp": _DATE + r"([T ][\d:]+(\.\d{0,6})?)?",
    "timestamp_ns": _DATE + r"([T ][\d:.]+)?",
    "timestamp_utc": _DATE + r"[T ][\d:]+(\.\d{0,6})?[Z+-].*",
    "timestamp_ns_utc": _DATE + r"[T ][\d:.]+[Z+-].*",
}
_FITS_EVERY_NUMBER_TYPE = r"0|[1-9]\d{0,14}"
_DECIMAL_OR_GROUP_MARK = "[^\\w+\N{MINUS SIGN}-]"
_LOOKS_NUMERIC = r"\W*\d[\W\d]*"


@dataclass(frozen=True)
class Example:
    path: Path
    line: int
    value: str


class ColumnProfile:
    """Keeps the types that fit every value so far, the preferred one first."""

    def __init__(self, name: str, decimal: str | None) -> None:
        self.name = name
        self.candidates = [
            *(ColumnType(number, mark) for mark in decimal or ".," for number in _NUMBER_FORMS),
            *map(ColumnType, _OTHER_FORMS),
        ]
        self.has_values = False
        self.has_plain_integers = False
        self.comma_traits: set[Trait] = set()
        self.first_with_mark: Example | None = None
        self.turned_to_text: Example | None = None

    def example(self, block: Block, row: int) -> Example:
        return Example(block.path, block.lines[row], block.columns[self.name][row].as_py().strip())


def _first_refusals(kind: ColumnType, cells: Cells) -> dict[int, int]:
    if kind.accepts(cells.values):
        return {}
    columns = list(cells.first_rows())
    if len(columns) == 1:
        return {columns[0]: int(cells.rows[first_refused(cells.values, kind.accepts)])}
    halves = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    return _first_refusals(kind, cells.of(halves[0])) | _first_refusals(kind, cells.of(halves[1]))


def _find_misfits(kind: ColumnType, cells: Cells) -> dict[int, int]:
    """The columns that do not fit `kind`, each with the first row that shows it."""
    if kind.name in _NUMBER_FORMS:
        has_form = matches(kind.to_plain_notation(cells.values), _NUMBER_FORMS[kind.name])
    else:
        has_form = matches(cells.values, _OTHER_FORMS[kind.name])
    misfits = cells.unless(has_form).first_rows()
    # Parsing does not say which value it refuses, so it gets only what the form leaves open.
    refused = _first_refusals(kind, cells.where(has_form))
    return misfits | {column: min(row, misfits.get(column, row)) for column, row in refused.items()}


def _narrow(profiles: Sequence[ColumnProfile], present: Cells, unusual: Cells) -> dict[int, int]:
    """Drops the candidates that do not fit. Returns the row at which a column lost its last."""
    holders: dict[ColumnType, list[int]] = {}
    for column in present.first_rows():
        for kind in profiles[column].candidates:
            holders.setdefault(kind, []).append(column)
    rows: dict[int, int] = {}
    for kind, columns in holders.items():
        cells = unusual if kind.name in _NUMBER_FORMS else present
        for column, row in _find_misfits(kind, cells.of(columns)).items():
            profiles[column].candidates.remove(kind)
            rows[column] = max(row, rows.get(column, 0))
    return {column: row for column, row in rows.items() if not profiles[column].candidates}


def _record_marks(profiles: Sequence[ColumnProfile], block: Block, cells: Cells) -> None:
    unmarked = cells.of(i for i, profile in enumerate(profiles) if not profile.first_with_mark)
    for column, row in unmarked.having(_DECIMAL_OR_GROUP_MARK).first_rows().items():
        profiles[column].first_with_mark = profiles[column].example(block, row)
    with_commas = cells.having(",")
    for trait in Trait:
        lacking = (i for i, profile in enumerate(profiles) if trait not in profile.comma_traits)
        searched = cells if trait is Trait.NO_LIST else with_commas
        for column in searched.of(lacking).having(trait.value).first_rows() if searched else ():
            profiles[column].comma_traits.add(trait)


def profile_block(profiles: Sequence[ColumnProfile], block: Block, nulls: frozenset[str]) -> None:
    profiles = [profile for profile in profiles if profile.candidates]
    if not profiles:
        return
    fields = Cells.join([block.columns[profile.name] for profile in profiles])
    values = blank_out(fields.values, nulls | MISSING_MARKERS)
    present = replace(fields, values=values).where(values.is_valid())
    unusual = present.unless(matches(present.values, _FITS_EVERY_NUMBER_TYPE))
    counts, unusual_counts = present.counts(), unusual.counts()

    lost_at = _narrow(profiles, present, unusual)
    text = present.of(lost_at)
    numeric_counts = text.where(matches(text.values, _LOOKS_NUMERIC)).counts()
    for column, row in lost_at.items():
        if profiles[column].has_values or numeric_counts.get(column, 0) > counts[column] / 2:
            profiles[column].turned_to_text = profiles[column].example(block, row)
    for column, count in counts.items():
        profiles[column].has_values = True
        profiles[column].has_plain_integers |= count > unusual_counts.get(column, 0)
    _record_marks(profiles, block, unusual)
