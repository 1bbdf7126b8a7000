"""Settles each column's type from what the survey found in it and in the other columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from reprlib import repr as abbreviate

from stoker.convert._blocks import Block
from stoker.convert._survey import ColumnSurvey, survey_block
from stoker.convert._text import fault
from stoker.convert._values import ColumnType


def _readings(survey: ColumnSurvey) -> dict[str | None, ColumnType]:
    """The preferred type for each decimal mark that fits."""
    return {candidate.decimal: candidate for candidate in reversed(survey.candidates)}


def _proven_decimal(survey: ColumnSurvey) -> str | None:
    readings = list(_readings(survey).values())
    return readings[0].decimal if len(readings) == 1 and readings[0].is_float else None


def _choose(survey: ColumnSurvey, decimal: str | None, separators: set[str]) -> ColumnType:
    """`decimal` is the mark that was given, or that the other columns use."""
    if survey.is_empty:
        return ColumnType("float64")
    if not (survey.has_values and survey.candidates):
        return ColumnType("string")
    if survey.first_with_mark is None:
        return ColumnType(survey.candidates[0].name)
    readings = _readings(survey)
    if len(readings) == 1:
        only = survey.candidates[0]
        could_be_addresses = only.is_integer and only.decimal == "," and decimal != ","
        return ColumnType("string") if could_be_addresses else only
    if decimal:
        return readings[decimal]
    example = survey.first_with_mark
    # Semicolons come from places where 1.234 is over a thousand, and 234 beside 1.234
    # suggests the same.
    points_are_decimal = separators == {","} or not (";" in separators or survey.has_plain_integers)
    if "," not in example.value and (points_are_decimal or "." not in example.value):
        return readings["."]
    raise fault(
        example.path,
        example.line,
        f"{example.value!r} in column {survey.name!r} could have decimals or thousands; "
        "pass --decimal point or --decimal comma, or give the column the type string",
    )


def _note(survey: ColumnSurvey) -> str | None:
    if example := survey.turned_to_text:
        where = f"{example.path}, line {example.line}"
        return f"{survey.name} is text because of {abbreviate(example.value)} ({where})"
    return None


@dataclass(frozen=True)
class Inference:
    types: dict[str, ColumnType]
    empty_columns: list[str]
    notes: list[str]


def infer_types(
    blocks: Iterable[Block],
    given: Mapping[str, str | None],
    *,
    decimal: str | None,
    separators: set[str],
    nulls: frozenset[str],
) -> Inference:
    """Completes `given`, which has every column. Reads `blocks` only if something is open."""
    surveys = {
        name: ColumnSurvey(name, decimal)
        for name, type_name in given.items()
        if type_name is None or (ColumnType(type_name).is_float and decimal is None)
    }
    for block in blocks if surveys else ():
        survey_block(list(surveys.values()), block, nulls)

    proven = {_proven_decimal(survey) for survey in surveys.values()} - {None}
    usual_decimal = next(iter(proven)) if len(proven) == 1 else decimal
    types = {name: ColumnType(type_name or "string", decimal) for name, type_name in given.items()}
    for name, survey in surveys.items():
        found = _choose(survey, usual_decimal, separators)
        types[name] = ColumnType(given[name] or found.name, found.decimal)
    inferred = [survey for name, survey in surveys.items() if given[name] is None]
    empty_columns = [survey.name for survey in inferred if survey.is_empty]
    notes = [note for survey in inferred if (note := _note(survey))]
    return Inference(types, empty_columns, notes)
