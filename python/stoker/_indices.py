"""Choosing a dataset's rows by indices or by a mask, as NumPy does."""

from typing import Any

import numpy as np

from stoker import _core


def take(dataset: _core.Dataset, indices: Any) -> _core.Dataset:
    if isinstance(indices, range):
        indices = np.arange(indices.start, indices.stop, indices.step)
    array = np.asarray(indices)
    if array.ndim != 1 or (array.dtype.kind not in "biu" and array.size > 0):
        found = f"{array.ndim}-dimensional {array.dtype}" if array.ndim else type(indices).__name__
        raise TypeError(
            "a Dataset takes a slice such as ds[:1000], a list of indices, or a mask of booleans "
            f"with no nulls, not {found}. For a condition, use filter(). For rows, use a Loader"
        )
    if array.dtype.kind == "b":
        return dataset.where(np.ascontiguousarray(array).view(np.uint8))
    size = dataset.size()
    if array.size > 0 and array.min() < -size:
        raise IndexError(f"row {array.min()} is outside a dataset of {size}")
    positions = array.astype(np.uint64)
    positions[array < 0] += np.uint64(size)
    return dataset.take(positions)
