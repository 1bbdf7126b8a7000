"""Settles each column's type from its profile and those of the other columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from stoker import _core
from stoker.convert._blocks import Block
from stoker.convert._commas import Trait, could_be_lists, unlike_decimals, unlike_thousands
from stoker.convert._messages import fault, quote_path, quote_value, types_option
from stoker.convert._profile import ColumnProfile, Example, profile_block
from stoker.convert._values import ColumnType


def _readings(profile: ColumnProfile) -> dict[str | None, ColumnType]:
    """The preferred type for each decimal mark that fits."""
    return {candidate.decimal: candidate for candidate in reversed(profile.candidates)}


def _only_decimal(profile: ColumnProfile) -> str | None:
    readings = list(_readings(profile).values())
    return readings[0].decimal if len(readings) == 1 and readings[0].is_float else None


def _proven_decimal(profile: ColumnProfile, semicolons: bool) -> str | None:
    """The mark that the other columns may rely on, which 3,17 alone does not show."""
    mark, traits = _only_decimal(profile), profile.comma_traits
    if mark == "," and could_be_lists(traits):
        is_even = not unlike_decimals(traits, profile.has_plain_integers)
        return mark if semicolons and is_even else None
    return mark


def _holds_lists(profile: ColumnProfile, proven: set[str], semicolons: bool) -> bool:
    """Whether lists of ids explain the column's commas better than numbers do."""
    traits = profile.comma_traits
    if not profile.candidates or not could_be_lists(traits):
        return False
    if _only_decimal(profile) != ",":
        return unlike_thousands(traits)
    doubts = unlike_decimals(traits, profile.has_plain_integers) + ("." in proven)
    return "," not in proven and doubts > semicolons


def _choose(
    profile: ColumnProfile, decimal: str | None, separators: set[str], commas_elsewhere: bool
) -> ColumnType:
    """`decimal` is the mark that was given, or that the other columns prove."""
    if not profile.has_values:
        return ColumnType("null")
    if not profile.candidates:
        return ColumnType("string")
    if profile.first_with_mark is None:
        return ColumnType(profile.candidates[0].name)
    readings = _readings(profile)
    if len(readings) == 1:
        only = profile.candidates[0]
        could_be_addresses = only.is_integer and only.decimal == "," and decimal != ","
        return ColumnType("string") if could_be_addresses else only
    if decimal:
        return readings[decimal]
    example = profile.first_with_mark
    # Semicolons come from places where 1.234 is over a thousand, and 234 beside 1.234
    # suggests the same.
    points_are_decimal = not commas_elsewhere and (
        separators == {","} or not (";" in separators or profile.has_plain_integers)
    )
    if "," not in example.value and (points_are_decimal or "." not in example.value):
        return readings["."]
    raise fault(
        example.path,
        example.line,
        f"{quote_value(example.value)} in column {_core.quote(profile.name)} could have decimals "
        "or thousands; pass --decimal point or --decimal comma, or to keep the text, "
        + types_option(profile.name, "string"),
    )


def _explain_text(name: str, example: Example) -> str:
    where = f"{quote_path(example.path)}, line {example.line}"
    return f"{_core.quote_path(name)} is text because of {quote_value(example.value)} ({where})"


def _explain_lists(profile: ColumnProfile) -> str:
    assert profile.first_with_mark
    mark = "comma" if _only_decimal(profile) == "," else "point"
    return (
        f"{_explain_text(profile.name, profile.first_with_mark)}, which could be a list; "
        f"pass --decimal {mark} if it is a number"
    )


def _explain_commas(
    profiles: Iterable[ColumnProfile], types: Mapping[str, ColumnType]
) -> list[str]:
    roles: dict[str, list[str]] = {}
    for profile in profiles:
        if types[profile.name].decimal == ",":
            roles.setdefault("the decimal mark is a comma", []).append(profile.name)
        elif types[profile.name].decimal and Trait.COMMA in profile.comma_traits:
            roles.setdefault("commas group thousands", []).append(profile.name)
    return [
        f"{role} in {', '.join(map(_core.quote_path, names))}; "
        f"to keep the text, pass {types_option(names[0], 'string')}"
        for role, names in roles.items()
    ]


@dataclass(frozen=True)
class Inference:
    types: dict[str, ColumnType]
    empty_columns: list[str]
    notes: list[str]


def infer_types(
    blocks: Iterable[Block],
    given: Mapping[str, ColumnType | None],
    *,
    decimal: str | None,
    separators: set[str],
    nulls: frozenset[str],
) -> Inference:
    """Completes `given`, which has every column. Reads `blocks` only if something is open."""
    profiles = {
        name: ColumnProfile(name, decimal)
        for name, kind in given.items()
        if kind is None or (kind.has_fraction and decimal is None)
    }
    for block in blocks if profiles else ():
        profile_block(list(profiles.values()), block, nulls)

    semicolons = ";" in separators
    marks = [decimal] if decimal else [_proven_decimal(s, semicolons) for s in profiles.values()]
    proven = set(filter(None, marks))
    usual_decimal = next(iter(proven)) if len(proven) == 1 else None
    inferred = [profile for name, profile in profiles.items() if given[name] is None]
    lists = {s.name: s for s in inferred if not decimal and _holds_lists(s, proven, semicolons)}
    others = [profile for name, profile in profiles.items() if name not in lists]
    commas_elsewhere = not proven and any(_only_decimal(profile) == "," for profile in others)

    types = {
        name: replace(kind or ColumnType("string"), decimal=decimal) for name, kind in given.items()
    }
    for profile in others:
        found = _choose(profile, usual_decimal, separators, commas_elsewhere)
        types[profile.name] = replace(given[profile.name] or found, decimal=found.decimal)
    empty_columns = [profile.name for profile in inferred if not profile.has_values]
    # Changed values come first, as the command shows only so many notes.
    notes = [*_explain_commas(others, types), *map(_explain_lists, lists.values())]
    notes += [_explain_text(s.name, s.turned_to_text) for s in inferred if s.turned_to_text]
    return Inference(types, empty_columns, notes)
