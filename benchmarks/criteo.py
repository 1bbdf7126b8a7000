"""Write the table workload: synthetic rows shaped like preprocessed Criteo Terabyte.

It has 40 four-byte columns: a label, 13 log-scaled counts, and 26 category ids that follow a
power law over the cardinalities of MLPerf's DLRM.
"""

import argparse
import json
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import checksum

DAY_ROWS = 195_841_983
DAY_FILES = 24
DENSE = [f"I{i}" for i in range(1, 14)]
SPARSE = [f"C{i}" for i in range(1, 27)]
CARDINALITIES = [
    *(39884406, 39043, 17289, 7420, 20263, 3, 7120, 1543, 63, 38532951, 2953546, 403346, 10),
    *(2208, 11938, 155, 4, 976, 14, 39979771, 25641295, 39664984, 585935, 12972, 108, 36),
]
LAYOUTS: dict[str, dict[str, Any]] = {
    "default": {},
    "huge-groups": {"row_group_size": 1 << 26, "max_rows_per_page": 1 << 30},
    "page-index": {"write_page_index": True},
    "zstd": {"compression": "zstd"},
    "plain": {"compression": "none", "use_dictionary": False},
}
_MANIFEST = "_manifest.json"


@dataclass(frozen=True)
class Part:
    path: str
    rows: int
    checksum: int


def draw_columns(rows: int, seed: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    columns: dict[str, np.ndarray] = {}
    columns["label"] = (random.random(rows, np.float32) < 0.033).astype(np.int32)
    for i, name in enumerate(DENSE):
        counts = np.floor(np.exp(random.standard_normal(rows, np.float32) * 1.5 + i % 5))
        is_zero = random.random(rows, np.float32) < 0.05 * (i % 7)
        columns[name] = np.log1p(np.where(is_zero, 0, counts))
    for name, cardinality in zip(SPARSE, CARDINALITIES, strict=True):
        columns[name] = (np.exp(random.random(rows) * np.log(cardinality + 1)) - 1).astype(np.int32)
    return columns


def _write_part(path: Path, rows: int, seed: int, layout: str) -> int:
    columns = draw_columns(rows, seed)
    pq.write_table(pa.table(columns), path, **LAYOUTS[layout])
    return checksum.of_columns([columns[name] for name in (*DENSE, *SPARSE, "label")])


def make(
    folder: Path,
    rows: int,
    files: int,
    layout: str,
    write_part: Callable[[Path, int, int, str], int] = _write_part,
    distinct: int | None = None,
    suffix: str = ".parquet",
) -> list[Part]:
    """Writes the files, unless the folder has these already. `write_part` gives a checksum.

    Those after the first `distinct` are hard links, which saves time and disk.
    """
    written = min(distinct or files, files)
    paths = [folder / f"part_{i:03}{suffix}" for i in range(files)]
    counts = [rows // files + (i % written < rows % files) for i in range(files)]
    manifest = folder / _MANIFEST
    recipe = {"rows": rows, "files": [files, written], "layout": layout, "pyarrow": pa.__version__}
    known = json.loads(manifest.read_text()) if manifest.exists() else {}
    if known.get("recipe") != recipe or not all(path.exists() for path in paths):
        folder.mkdir(parents=True, exist_ok=True)
        manifest.unlink(missing_ok=True)
        for path in paths:
            path.unlink(missing_ok=True)
        with ProcessPoolExecutor(min(written, len(os.sched_getaffinity(0)))) as pool:
            sums = list(pool.map(write_part, paths, counts, range(written), [layout] * files))
        for i in range(written, files):
            os.link(paths[i % written], paths[i])
        known = {"recipe": recipe, "checksums": [sums[i % written] for i in range(files)]}
        manifest.write_text(json.dumps(known))
    return [Part(*part) for part in zip(map(str, paths), counts, known["checksums"], strict=True)]


def make_day(data: Path, files: int, layout: str, distinct: int | None) -> list[Part]:
    """So many of a day's files, in a folder of `data` that benchmarks share."""
    rows = DAY_ROWS * files // DAY_FILES
    return make(data / f"{layout}-{rows}-{files}", rows, files, layout, distinct=distinct)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--files", type=int, default=2)
    parser.add_argument("--layout", choices=LAYOUTS, default="default")
    options = parser.parse_args()
    parts = make(options.folder, options.rows, options.files, options.layout)
    size = sum(os.path.getsize(part.path) for part in parts)
    print(f"{options.folder}: {options.rows:,} rows, {size / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
