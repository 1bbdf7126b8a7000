"""Tells a header from a row of data, and makes column names of it."""

import re
from collections.abc import Sequence

from stoker.convert._values import MISSING_MARKERS

_SHAPES = {
    "number": re.compile(r"[+-]?([.,]?\d[\d.,]*(e[+-]?\d+)?|inf)|(?=.*\d)[\da-f]{8,}", re.I),
    "boolean": re.compile("true|false", re.I),
    "date or amount": re.compile(r"(?=.*\d)[\W\dTZ]+"),
}
_CHARACTER_KINDS = (str.isdigit, str.isupper, str.islower, str.isspace, "./\\@:,!?".__contains__)
_FEW_WORDS = re.compile(r"[^\W\d]+([ -][^\W\d]+){0,2}")
_USUAL_NAME = re.compile(r"(.*[ _])?(id|name|label|class|category|type|text|word|tag)s?", re.I)


def _shape(field: str) -> str:
    return next((name for name, form in _SHAPES.items() if form.fullmatch(field)), "text")


def _is_year(field: str) -> bool:
    return len(field) == 4 and field.isdecimal() and 1900 <= int(field) <= 2100


def _stands_out(integer: str, below: Sequence[str]) -> bool:
    """A year above other numbers, or an integer above a column that has none."""
    if _is_year(integer):
        return sum(map(_is_year, below)) < len(below) / 2
    return bool(below) and not any(value.lstrip("+-").isdecimal() for value in below)


def _could_be_numbered_columns(first: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether the numbers in the row could be years or positions, as in a pivot table."""
    pairs = list(zip(first, columns, strict=True))
    numbered = [(field, below) for field, below in pairs if _shape(field) == "number"]
    numbers = [field for field, _ in numbered]
    if not numbers or len(set(numbers)) < len(numbers) or not all(map(str.isdecimal, numbers)):
        return False
    years = all(map(_is_year, numbers))
    counting = [str(number) for number in range(len(numbers) + 1)]
    from_zero, from_one = numbers == counting[:-1], numbers == counting[1:]
    if len(numbers) > 1 and (from_zero or (years and numbers == sorted(numbers))):
        return True
    others = [(field, below) for field, below in pairs if _shape(field) != "number"]
    if any(_shape(field) != "text" or field in below for field, below in others):
        return False
    # pandas leaves its index unnamed, and calls a Series 0.
    if (from_zero and not first[0]) or (from_one and len(numbers) >= (3 if others else 5)):
        return True
    plausible = bool(others) or years or from_zero or (from_one and len(numbers) > 1)
    return plausible and all(_stands_out(field, below) for field, below in numbered)


def _look(field: str) -> list[bool]:
    return [any(map(is_of_kind, field)) for is_of_kind in _CHARACTER_KINDS]


def _reads_as_names(
    first: Sequence[str], columns: Sequence[Sequence[str]], new_categories: int
) -> bool:
    """For text above text. One word that does not recur below may just be a rare class."""
    pairs = zip(first, columns, strict=True)
    alike = [field for field, below in pairs if _look(field) in map(_look, below)]
    if not all(map(_FEW_WORDS.fullmatch, alike)):
        return False  # A path above paths, or a sentence above sentences.
    unlike = len(alike) < sum(map(bool, first))
    return unlike or new_categories > 1 or any(map(_USUAL_NAME.fullmatch, first))


def is_header(first: Sequence[str], rows: Sequence[Sequence[str]]) -> bool | None:
    """Whether `first` names the columns of `rows`; None if it could be either."""
    first = [field.strip() for field in first]
    if len(first) > 2 and _shape(first[0]) == "text" and not any(first[1:]):
        return None  # A title, perhaps.
    columns = [
        [value for row in rows if (value := row[index].strip()) not in MISSING_MARKERS]
        for index in range(len(first))
    ]
    names = values = new_categories = repeats = 0
    for field, below in zip(first, columns, strict=True):
        if field in MISSING_MARKERS:
            continue
        shape = _shape(field)
        unlike = sum(_shape(value) not in (shape, "text") for value in below)
        if shape != "number" and unlike and unlike >= len(below) / 2:
            names += 1
        elif shape != "text":
            values += 1
        elif field in below:
            repeats += 1
        elif len(set(below)) <= len(below) / 4:
            new_categories += 1
    if names:
        return None if values else True
    if values:
        return None if _could_be_numbered_columns(first, columns) else False
    if repeats:
        return None if new_categories else False
    return True if new_categories and _reads_as_names(first, columns, new_categories) else None


def continues_header(second: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether the row below a header holds more names, or units, above columns of values."""
    has_values = any(_shape(field.strip()) != "text" for row in rows[:1] for field in row)
    return has_values and len(rows) > 1 and is_header(second, rows) is True


def name_columns(header: Sequence[str]) -> list[str]:
    """Trims the names, and makes up those that are missing or taken."""
    written = [" ".join(field.split()) for field in header]
    reserved = set(written)
    names: dict[str, None] = {}
    for position, field in enumerate(written, 1):
        name = stem = field or f"column_{position}"
        copy = 1
        while name in names or (name != field and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)
