"""The multi-hot workload: the rows of `criteo.py`, with a list in place of each category id.

As in MLPerf's DLRM-DCNv2, a list is the id and then others that follow from it, spread evenly over
the table, and a row has 214 ids. In `fixed` a column's lists have one length, as they do there. In
`varied` each has from none to twice as many. The files have pyarrow's default layout.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import checksum
import criteo
from criteo import CARDINALITIES, DENSE, SPARSE

LENGTHS = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
_ROWS_AT_ONCE = 16_384


def _expand(ids: np.ndarray, lengths: np.ndarray, cardinality: int) -> tuple[np.ndarray, ...]:
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    firsts = np.repeat(ids.astype(np.int64), lengths)
    positions = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    mixed = (firsts * 256 + positions) * 0x5851F42D4C957F2D
    mixed = (mixed ^ (mixed >> 32)) * 0x14057B7EF767814F
    return np.where(positions == 0, firsts, (mixed >> 16) % cardinality), offsets


def _write_part(path: Path, rows: int, seed: int, layout: str) -> int:
    random = np.random.default_rng([seed, 1])
    numbers = criteo.draw_columns(rows, seed)
    columns = {name: pa.chunked_array([numbers[name]]) for name in ("label", *DENSE)}
    for name, cardinality, mean in zip(SPARSE, CARDINALITIES, LENGTHS, strict=True):
        spread = mean if layout == "varied" else 0
        chunks, digests = [], []
        for first in range(0, rows, _ROWS_AT_ONCE):
            ids = numbers[name][first : first + _ROWS_AT_ONCE]
            lengths = random.integers(mean - spread, mean + spread + 1, len(ids))
            values, offsets = _expand(ids, lengths, cardinality)
            chunks.append(pa.ListArray.from_arrays(offsets, values.astype(np.int32)))
            digests.append(checksum.digest_lists(values, offsets))
        columns[name], numbers[name] = pa.chunked_array(chunks), np.concatenate(digests)
    pq.write_table(pa.table(columns), path)
    return checksum.of_columns([numbers[name] for name in (*DENSE, *SPARSE, "label")])


def make(
    folder: Path, rows: int, files: int, layout: str, distinct: int | None
) -> list[criteo.Part]:
    return criteo.make(folder, rows, files, layout, _write_part, distinct)
