"""Writes the Parquet file, which appears whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from stoker.convert._messages import quote_path

# A row group is held in memory until it is written. The loader shuffles in runs of 1 Mi rows.
ROW_GROUP_BYTES = 64 << 20
ROW_GROUP_ROWS = 1 << 20

_TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".bz2", ".zst", ".xz"}


def check_output(output: Path, sources: Sequence[Path], overwrite: bool) -> None:
    name = quote_path(output)
    if output.suffix.lower() in _TEXT_SUFFIXES and ".parquet" not in output.suffixes:
        raise ValueError(f"{name} is named like a source; name the Parquet file to write last")
    if not output.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, f"{quote_path(output.parent)}: No such folder")
    if not output.exists():
        return
    if not output.is_file():
        raise ValueError(f"{name} is not a regular file; name the Parquet file to write")
    if any(source.exists() and output.samefile(source) for source in sources):
        raise ValueError(f"{name} is both a source and the output")
    if not overwrite:
        raise FileExistsError(errno.EEXIST, f"{name} exists; pass --overwrite to replace it")


def _gather_row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        batch_size = batch.get_total_buffer_size()
        if group and (rows + len(batch) > ROW_GROUP_ROWS or size + batch_size > ROW_GROUP_BYTES):
            yield group
            group.clear()
            rows = size = 0
        group.append(batch)
        rows += len(batch)
        size += batch_size
    if rows:
        yield group


def write_parquet(
    output: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], overwrite: bool
) -> None:
    # Hidden, so that a Dataset of the folder passes over it.
    partial = output.with_name(f".stoker-{secrets.token_hex(8)}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise OSError(error.errno, f"{quote_path(output)}: {error.strerror}") from error
    try:
        with file:
            with pq.ParquetWriter(
                file, schema, write_page_checksum=True, write_page_index=True
            ) as writer:
                for group in _gather_row_groups(batches):
                    writer.write_table(pa.Table.from_batches(group), ROW_GROUP_ROWS)
            file.flush()
            os.fsync(file.fileno())
        check_output(output, [], overwrite)  # It may have appeared in the meantime.
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)
