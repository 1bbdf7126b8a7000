"""Streams Parquet tables into GPU batches, inside a hard memory budget.

`stoker.torch` and `stoker.jax` hold the loaders for those frameworks.
"""

from stoker._core import Array, built_with_cuda
from stoker._dataset import Dataset
from stoker._errors import BudgetError, DataError, Error, OutOfMemoryError
from stoker._features import Column, OneHot, Present, RowIndex, RowMask, Stack
from stoker._loader import Loader
from stoker._stats import Stats

__version__ = "0.1.0"

__all__ = [
    "Array",
    "BudgetError",
    "Column",
    "DataError",
    "Dataset",
    "Error",
    "Loader",
    "OneHot",
    "OutOfMemoryError",
    "Present",
    "RowIndex",
    "RowMask",
    "Stack",
    "Stats",
    "built_with_cuda",
]
