"""Names and values as messages show them: quoted for the shell, so that they can be pasted."""

from collections.abc import Sequence
from pathlib import Path

from stoker import _core
from stoker._errors import DataError

_LONGEST_VALUE = 30
_MOST_ITEMS = 6


def quote_path(path: Path) -> str:
    """A command would take a name that starts with a dash for an option."""
    return _core.quote_path(f"./{path}" if str(path).startswith("-") else str(path))


def quote_value(value: str) -> str:
    return _core.quote(value[:_LONGEST_VALUE]) + ("..." if len(value) > _LONGEST_VALUE else "")


def _list(quoted: Sequence[str]) -> str:
    more = f" and {len(quoted) - _MOST_ITEMS:,} more" if len(quoted) > _MOST_ITEMS else ""
    return ", ".join(quoted[:_MOST_ITEMS]) + more


def quote_names(names: Sequence[str]) -> str:
    return _list([_core.quote(name) for name in names])


def quote_row(fields: Sequence[str]) -> str:
    return f"[{_list([quote_value(field) for field in fields])}]"


def types_option(name: str, kind: str) -> str:
    """The arguments that give one column a type."""
    pair = _core.quote_path(name.replace(",", r"\,") + f"={kind}")
    return f"--types={pair}" if name.startswith("-") else f"--types {pair}"


def fault(path: Path, line: int, cause: str) -> DataError:
    return DataError(f"{quote_path(path)}, line {line}: {cause}")
