"""The Criteo rows as different software stores them: one file a layout, and hard links of it."""

import functools
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import checksum
import criteo
import tfrecord
from criteo import CARDINALITIES, DENSE, SPARSE, Part

FILES = 16
ROWS = 2_000_000
_DISTINCT_RECORDS = 4096

Columns = dict[str, np.ndarray]


def _write_numbers(columns: Columns, path: Path) -> None:
    """With a short string column, which no contender reads."""
    table = pa.table(columns)
    pq.write_table(table.append_column("note", pa.repeat("hello world", len(table))), path)


def _write_wide(columns: Columns, path: Path) -> None:
    """int64 and float64, as pandas makes them."""
    types = [(name, pa.float64() if name in DENSE else pa.int64()) for name in columns]
    pq.write_table(pa.table(columns).cast(pa.schema(types)), path)


def _write_raw(columns: Columns, path: Path) -> None:
    """Ids as eight hexadecimal digits, as in Criteo's logs. Leaves their buckets in `columns`."""
    import xxhash

    stored = dict(columns)
    for name, buckets in zip(SPARSE, CARDINALITIES, strict=True):
        scrambled = columns[name].astype(np.uint32) * np.uint32(2654435761)
        digits = pa.array(np.frombuffer(scrambled.tobytes().hex().encode(), "S8"))
        stored[name] = digits.cast(pa.string())
        encoded = digits.dictionary_encode()
        hashes = np.fromiter(map(xxhash.xxh64_intdigest, encoded.dictionary.to_pylist()), np.uint64)
        columns[name] = (hashes % buckets).astype(np.int32)[encoded.indices.to_numpy()]
    pq.write_table(pa.table(stored), path)


def _write_duckdb(columns: Columns, path: Path) -> None:
    import duckdb

    duckdb.from_arrow(pa.table(columns)).write_parquet(str(path))


def _write_polars(columns: Columns, path: Path) -> None:
    import polars

    polars.from_arrow(pa.table(columns)).write_parquet(path)


def _write_spark(columns: Columns, path: Path) -> None:
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings)
    with tempfile.TemporaryDirectory() as folder, session.getOrCreate() as spark:
        pq.write_table(pa.table(columns), f"{folder}/in.parquet")
        spark.read.parquet(f"{folder}/in.parquet").coalesce(1).write.parquet(f"{folder}/out")
        (written,) = Path(folder, "out").glob("*.parquet")
        shutil.move(written, path)


def _write_tfrecord(columns: Columns, path: Path) -> None:
    """Python encodes slowly, so a few records repeat. Leaves those rows in `columns`."""
    repeats = len(columns["label"]) // _DISTINCT_RECORDS
    distinct = criteo.draw_columns(_DISTINCT_RECORDS, seed=1)
    path.write_bytes(b"".join(map(tfrecord.encode, pa.table(distinct).to_pylist())) * repeats)
    columns.update({name: np.tile(values, repeats) for name, values in distinct.items()})


def _pyarrow_with(**settings: object) -> Callable[[Columns, Path], None]:
    return lambda columns, path: pq.write_table(pa.table(columns), path, **settings)


@dataclass(frozen=True)
class Layout:
    write: Callable[[Columns, Path], None]
    rows: int = ROWS
    package: str = "pyarrow"
    suffix: str = ".parquet"


LAYOUTS = {
    "numbers": Layout(_write_numbers),
    "wide64": Layout(_write_wide),
    "duckdb": Layout(_write_duckdb, package="duckdb"),
    "polars": Layout(_write_polars, package="polars"),
    "spark": Layout(_write_spark, package="pyspark"),
    "raw": Layout(_write_raw, package="xxhash"),
    "gzip": Layout(_pyarrow_with(compression="gzip", compression_level=1), ROWS // 2),
    "tfrecord": Layout(_write_tfrecord, 128 * _DISTINCT_RECORDS, suffix=".tfrecord"),
    "default": Layout(_pyarrow_with()),
    "huge-groups": Layout(_pyarrow_with(**criteo.LAYOUTS["huge-groups"])),
}


def _checksum(columns: Columns) -> int:
    return checksum.of_columns([columns[name] for name in (*DENSE, *SPARSE, "label")])


def _write_part(path: Path, rows: int, seed: int, layout: str) -> int:
    package = LAYOUTS[layout].package
    if importlib.util.find_spec(package) is None:
        raise ModuleNotFoundError(f"{package} is not installed")
    columns = criteo.draw_columns(rows, seed + 1)
    LAYOUTS[layout].write(columns, path)
    return _checksum(columns)


def _copy_part(source: Path, path: Path, rows: int, seed: int, layout: str) -> int:
    table = pq.read_table(shutil.copyfile(source, path))
    return _checksum({name: table[name].to_numpy() for name in table.column_names})


def _make_layout(data: Path, name: str, source: Path | None) -> list[Part]:
    layout = LAYOUTS[name]
    rows = pq.read_metadata(source).num_rows if source else layout.rows
    write = functools.partial(_copy_part, source) if source else _write_part
    return criteo.make(data / name, rows * FILES, FILES, name, write, 1, layout.suffix)


def make(data: Path, names: Iterable[str], spark_file: Path | None) -> dict[str, list[Part]]:
    """Writes the missing layouts, all at once. One that cannot be written is left out."""
    made = {}
    with ProcessPoolExecutor() as pool:
        jobs = {
            name: pool.submit(_make_layout, data, name, spark_file if name == "spark" else None)
            for name in names
        }
        for name, job in jobs.items():
            if error := job.exception():
                print(f"Leaving out `{name}`: {error}", file=sys.stderr)
            else:
                made[name] = job.result()
    return made
