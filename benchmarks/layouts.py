"""Measure memory from outside on layouts of Parquet that make other readers hold a great deal.

Each layout is read in order and shuffled, with the default budget and with the least that the
loader says it needs. Growth includes the batches that the benchmark holds: up to two.
"""

import argparse
import functools
import io
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.parquet as pq

import criteo
import gauges
import stoker
import trial
from gauges import MIB


def write_duckdb(path: Path) -> None:
    """The Criteo columns as one row group of 8 M rows, which DuckDB gives a page a column."""
    import duckdb

    table = pa.table(criteo.draw_columns(8_000_000, seed=0))
    duckdb.from_arrow(table).write_parquet(str(path), row_group_size=table.num_rows)


def write_floats(path: Path, columns: int, rows: int) -> None:
    """With pyarrow's defaults, each column fills a dictionary of 1 MiB in each row group."""
    random = np.random.default_rng(0)
    table = pa.table({f"x{i}": random.random(rows, np.float32) for i in range(columns)})
    pq.write_table(table, path)


def _make_jpeg(seed: int) -> bytes:
    pixels = np.random.default_rng(seed).integers(0, 256, (94, 125, 3), np.uint8)
    encoded = io.BytesIO()
    PIL.Image.fromarray(pixels).resize((500, 375)).save(encoded, "JPEG", quality=88)
    return encoded.getvalue()


def write_images(path: Path) -> None:
    """Different JPEGs of about 94 KB. With pyarrow's defaults, 1,024 make a dictionary or page."""
    with ProcessPoolExecutor() as pool:
        images = list(pool.map(_make_jpeg, range(8192), chunksize=64))
    pq.write_table(pa.table({"image": images}), path)


#: How to write each, and its batch size.
LAYOUTS: dict[str, tuple[Callable[[Path], None], int]] = {
    "duckdb": (write_duckdb, 8192),
    "floats-50": (lambda path: write_floats(path, 50, 4 << 20), 8192),
    "floats-500": (lambda path: write_floats(path, 500, 1 << 19), 1024),
    "images": (write_images, 64),
}


def measure(path: Path, batch_size: int, least: bool, **options: Any) -> list[str]:
    on_gpu = options["device"] == "cuda"
    dataset = stoker.Dataset(path)
    values = stoker.Image("image", size=128) if "image" in dataset.schema else list(dataset.schema)
    features = (values, stoker.RowIndex())
    if on_gpu:  # The CUDA context is no loader's cost.
        stoker.Loader(dataset, 1, stoker.RowMask(), device="cuda").peek()
    if least:
        try:
            stoker.Loader(dataset, batch_size, features, memory=1, **options)
        except stoker.BudgetError as error:
            options["memory"] = error.required
    start = time.perf_counter()
    with gauges.Growth(on_gpu) as growth:
        loader = stoker.Loader(dataset, batch_size, features, **options)
        rows = sum(len(index) for _, index in loader)
    seconds = time.perf_counter() - start
    if rows != len(dataset):
        raise AssertionError(f"{path} gave {rows} of its {len(dataset)} rows")
    sizes = (loader.stats().memory_limit, growth.device, growth.host)
    return [
        *(f"{size / MIB:,.0f}" for size in sizes),
        f"{path.stat().st_size / seconds / 1e6:,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the layouts' names")
    options = parser.parse_args()

    device = options.device or ("cuda" if trial.has_gpu() else "cpu")
    options.data.mkdir(parents=True, exist_ok=True)
    print(
        "| Layout | File, MiB | Order | Budget | Budget, MiB | GPU growth, MiB | Host growth, MiB "
        "| MB/s of file |\n|---|--:|---|---|--:|--:|--:|--:|"
    )
    for name, (write, batch_size) in LAYOUTS.items():
        if not re.search(options.only, name):
            continue
        path = options.data / f"{name}.parquet"
        if not path.exists():
            write(path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)
        for least in (False, True):
            for shuffle in (False, True):
                job = functools.partial(measure, shuffle=shuffle, device=device)
                figures = trial.in_own_process(job, path, batch_size, least)
                case = ["shuffled" if shuffle else "in order", "least" if least else "default"]
                cells = [f"`{name}`", f"{path.stat().st_size / MIB:,.0f}", *case, *figures]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
