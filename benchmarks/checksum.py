"""A checksum of rows that ignores their order, but not which values share a row.

It is the sum, modulo 2^64, of a scrambled weighted sum of each row's bits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

_WEIGHTS = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 40) | 1


def _scrambled_sum(rows: Any) -> Any:
    return ((rows ^ (rows >> 29)) * rows).sum()


def of_columns(columns: Sequence[np.ndarray]) -> int:
    rows = np.zeros(len(columns[0]), np.int64)
    for column, weight in zip(columns, _WEIGHTS, strict=True):
        rows += (column.view(np.int32) if column.dtype == np.float32 else column) * weight
    return int(_scrambled_sum(rows)) % 2**64


def of_batch(batch: tuple[Any, Any, Any]) -> int:
    """Takes (dense, sparse, label) as NumPy arrays, or as tensors, which stay on their device."""
    dense, sparse, label = batch
    types = tuple(str(part.dtype).removeprefix("torch.") for part in batch)
    if types != ("float32", "int64", "int32"):
        raise AssertionError(f"a batch has the types {types}")
    if isinstance(dense, np.ndarray):
        if not (dense.flags.c_contiguous and sparse.flags.c_contiguous):
            raise AssertionError("a batch is not row-major")
        rows = (
            dense.view(np.int32) @ _WEIGHTS[:13] + sparse @ _WEIGHTS[13:39] + label * _WEIGHTS[39]
        )
    else:
        import torch

        values = torch.cat([dense.view(torch.int32), sparse, label[:, None]], dim=1)
        rows = (values * torch.as_tensor(_WEIGHTS, device=dense.device)).sum(dim=1)
    return int(_scrambled_sum(rows)) % 2**64
