"""Makes small datasets, and counts the rows that a sample of one gives."""

import numpy as np
import pyarrow as pa

import stoker
from helpers import load

WAYS = [{}, {"stratify": "label"}, {"by": "id"}, {"contiguous": True}]


def table(**columns):
    return stoker.Dataset(pa.table(columns))


def counted(size):
    return table(id=np.arange(size))


def rows(dataset, **options):
    if len(dataset) == 0:
        return np.zeros(0, np.int64)
    return load(dataset, stoker.RowIndex(), 10_000, **options)


def copies(dataset, size, epochs=1, **options):
    """How often each row comes in each epoch."""
    with stoker.Loader(dataset, 10_000, stoker.RowIndex(), **options) as loader:
        counts = [np.bincount(np.concatenate(list(loader)), minlength=size) for _ in range(epochs)]
    assert {each.sum() for each in counts} == {len(dataset)}
    return np.array(counts)


def assert_rounded(counts, expected):
    assert (np.abs(counts - expected) < 1 - 1e-9).all()


def dates(days):
    return pa.array(days, pa.int32()).cast(pa.date32())
