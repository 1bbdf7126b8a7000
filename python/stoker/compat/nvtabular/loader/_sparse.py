"""NVTabular's three arguments for lists."""

from collections.abc import Mapping
from typing import Any

from stoker.compat.merlin.schema import as_list


def padded_lengths(names: Any, most: Mapping[str, int] | None, as_dense: bool) -> dict[str, int]:
    if not as_dense:
        return {}
    for name in as_list(names):
        if name not in (most or {}):
            raise ValueError(f"sparse_as_dense needs a length for '{name}' in sparse_max")
    return {name: length for name, length in (most or {}).items() if name in as_list(names)}
