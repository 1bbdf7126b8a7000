"""The arguments of `Dataset.split` and `Dataset.resample`."""

from typing import Any

import numpy as np

from stoker import _arguments, _core, _literals, _scans


def _column(name: Any) -> str | None:
    return None if name is None else _arguments.column_name(name)


def _key(key: Any) -> _literals.Literal | None:
    return None if _literals.is_null(_literals.plain(key)) else _literals.literal(key)


def _weights(weights: Any) -> Any:
    if weights is None or isinstance(weights, str):
        return weights
    array = np.asarray(weights)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        found = f"{array.ndim}-dimensional {array.dtype}" if array.ndim else type(weights).__name__
        raise TypeError(
            f"weights is a column's name, or a number for each row with no nulls, not {found}"
        )
    return np.ascontiguousarray(array, np.float64)


def split(
    dataset: _core.Dataset,
    fraction: Any,
    seed: Any,
    stratify: Any,
    by: Any,
    contiguous: Any,
    device: Any,
    memory: int | str | None,
) -> tuple[_core.Dataset, _core.Dataset]:
    with _scans.settings("split", device, memory) as settings:
        return _core.split(
            dataset,
            _arguments.real("fraction", fraction),
            _arguments.seed(seed),
            _column(stratify),
            _column(by),
            _arguments.flag("contiguous", contiguous),
            settings,
        )


def resample(
    dataset: _core.Dataset,
    by: Any,
    rates: Any,
    weights: Any,
    rows: Any,
    device: Any,
    memory: int | str | None,
) -> _core.Dataset:
    name = _column(by)
    size = None if rows is None else _arguments.integer("rows", rows)
    with _scans.settings("resample", device, memory) as settings:
        if name is None and rates is None and (weights is not None or size is not None):
            return _core.resample_weighted(dataset, _weights(weights), size, settings)
        if name is None or rates is None or weights is not None:
            raise ValueError("resample takes by= with rates=, or else weights=, rows= or both")
        if isinstance(rates, str) and rates == "balanced":
            return _core.resample_balanced(dataset, name, size, settings)
        if not hasattr(rates, "items"):
            error = ValueError if isinstance(rates, str) else TypeError
            raise error(f"rates is a dict of values and their rates, or 'balanced', not {rates!r}")
        if size is not None:
            raise ValueError("a dict of rates fixes the number of rows, so it takes no rows=")
        pairs = [(_key(key), _arguments.real("a rate", rate)) for key, rate in rates.items()]
        return _core.resample_at_rates(dataset, name, pairs, settings)
