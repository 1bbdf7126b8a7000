"""Stoker and its baselines. Each makes (dense, sparse, label) batches from the workload's files.

The baselines do not shuffle, and may cut a batch short at the end of a row group or file.
"""

import atexit
import functools
import itertools
import os
import shutil
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import stoker
from criteo import DENSE, SPARSE

Batch = tuple[Any, Any, Any]

FEATURES = (stoker.Stack(DENSE, dtype="float32"), stoker.Stack(SPARSE, dtype="int64"), "label")
CORES = len(os.sched_getaffinity(0))


def stoker_numpy(files: Sequence[str], batch_size: int, **options: Any) -> Iterable[Batch]:
    return stoker.Loader(files, batch_size, FEATURES, **options)


def stoker_torch(files: Sequence[str], batch_size: int, **options: Any) -> Iterable[Batch]:
    import stoker.torch

    return stoker.torch.Loader(files, batch_size, FEATURES, device="cuda", **options)


def stoker_forty(files: Sequence[str], batch_size: int, **options: Any) -> Iterable[Any]:
    """A tensor for each column."""
    import stoker.torch

    return stoker.torch.Loader(
        files, batch_size, [*DENSE, *SPARSE, "label"], device="cuda", **options
    )


def stoker_jax(files: Sequence[str], batch_size: int, **options: Any) -> Iterable[Batch]:
    import stoker.jax

    return stoker.jax.Loader(files, batch_size, FEATURES, device="cuda", **options)


def _in_batches(whole: Batch, batch_size: int) -> Iterator[Batch]:
    dense, sparse, label = whole
    for first in range(0, len(label), batch_size):
        rows = slice(first, first + batch_size)
        yield dense[rows], sparse[rows], label[rows]


def _each_row_group(files: Sequence[str], convert: Callable[[Any], Batch]) -> Iterator[Batch]:
    """Reads and converts row groups on a thread a core, and gives them in order."""

    def load(path: str, metadata: Any, group: int) -> Batch:
        file = pq.ParquetFile(path, metadata=metadata, memory_map=True)
        return convert(file.read_row_group(group, use_threads=False))

    with ThreadPoolExecutor(CORES) as pool:
        pending: deque[Future[Batch]] = deque()
        for path in files:
            metadata = pq.read_metadata(path)
            for group in range(metadata.num_row_groups):
                pending.append(pool.submit(load, path, metadata, group))
                if len(pending) > 2 * CORES:
                    yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def pyarrow_simple_gpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    """`iter_batches`, then an upload for each column."""
    import torch

    for path in files:
        for batch in pq.ParquetFile(path).iter_batches(batch_size):
            on_gpu = {
                name: torch.from_numpy(batch[name].to_numpy()).cuda() for name in batch.schema.names
            }
            yield (
                torch.stack([on_gpu[name] for name in DENSE], dim=1),
                torch.stack([on_gpu[name] for name in SPARSE], dim=1).long(),
                on_gpu["label"],
            )


def pyarrow_tuned_gpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    """A thread a core, a row group each, a pinned buffer, one upload, and stacking on the GPU."""
    import torch

    local = threading.local()

    def upload(table: Any) -> Batch:
        rows = table.num_rows
        if not hasattr(local, "stream"):
            local.stream = torch.Stream("cuda")
        # PyTorch caches pinned blocks, so only the first pass pays for pinning.
        pinned = torch.empty((40, rows), dtype=torch.int32, pin_memory=True)
        for target, name in zip(pinned.numpy(), (*DENSE, *SPARSE, "label"), strict=True):
            np.concatenate(
                [part.to_numpy().view(np.int32) for part in table[name].chunks], out=target
            )
        with local.stream:
            columns = pinned.cuda(non_blocking=True)
            dense = columns[:13].T.contiguous().view(torch.float32)
            sparse = columns[13:39].T.to(torch.int64, memory_format=torch.contiguous_format)
            whole = dense, sparse, columns[39].clone()
        local.stream.synchronize()
        return whole

    for whole in _each_row_group(files, upload):
        for tensor in whole:
            tensor.record_stream(torch.cuda.current_stream())
        yield from _in_batches(whole, batch_size)


def read_and_upload(files: Sequence[str], batch_size: int, threads: int) -> Iterable[Batch]:
    """The ceiling: the files' bytes go to the GPU through pinned buffers, and are not decoded."""
    import torch

    piece = 2 * 2**20

    def send(first: int) -> None:
        stream = torch.Stream("cuda")
        pinned = torch.empty((3, piece), dtype=torch.uint8, pin_memory=True)
        ring = itertools.cycle([(part, part.numpy(), torch.Event("cuda")) for part in pinned])
        with stream:
            target = torch.empty(piece, dtype=torch.uint8, device="cuda")
            for path in files:
                with open(path, "rb", buffering=0) as file:
                    for offset in range(first * piece, os.path.getsize(path), threads * piece):
                        tensor, array, copied = next(ring)
                        copied.synchronize()
                        os.preadv(file.fileno(), [array.data], offset)
                        target.copy_(tensor, non_blocking=True)
                        copied.record(stream)
        stream.synchronize()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(send, range(threads)))
    return ()


def stack(columns: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    """In blocks that stay in cache, which is several times faster than `np.stack`."""
    block = 2048
    out: np.ndarray = np.empty((len(columns[0]), len(columns)), dtype)
    by_column = np.array(columns)
    for first in range(0, len(out), block):
        out[first : first + block] = by_column[:, first : first + block].T
    return out


def _to_numpy(table: Any) -> Batch:
    return (
        stack([table[name].to_numpy() for name in DENSE], np.float32),
        stack([table[name].to_numpy() for name in SPARSE], np.int64),
        table["label"].to_numpy(),
    )


def pyarrow_cpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    """A thread a core, each reading and stacking a row group."""
    for whole in _each_row_group(files, _to_numpy):
        yield from _in_batches(whole, batch_size)


def polars_cpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    """The streaming engine, stacking with `to_numpy`."""
    import polars as pl

    query = pl.scan_parquet(list(files)).with_columns(pl.col(SPARSE).cast(pl.Int64))
    for frame in query.collect_batches(chunk_size=batch_size):
        yield (
            frame.select(DENSE).to_numpy(order="c"),
            frame.select(SPARSE).to_numpy(order="c"),
            frame["label"].to_numpy(),
        )


@functools.cache
def _start_ray() -> Any:
    """On loopback. With no cluster file in its home, it would ask the clouds' metadata servers."""
    home = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        HOME=str(home),
        PYTHONPATH=os.pathsep.join(sys.path),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
    )
    import ray

    ray.init("local", include_dashboard=False, logging_level="ERROR", _temp_dir=str(home))
    return ray


def ray_cpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    """Stacks in its workers, whose memory is not this process's."""
    ray = _start_ray()
    ray.data.DataContext.get_current().enable_progress_bars = False
    names = ("dense", "sparse", "label")
    stacked = ray.data.read_parquet(list(files)).map_batches(
        lambda table: dict(zip(names, _to_numpy(table), strict=True)),
        batch_size=batch_size,
        batch_format="pyarrow",
    )
    for batch in stacked.iter_batches(batch_size=None):
        yield batch["dense"], batch["sparse"], batch["label"]


def merlin_cpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    """Its PyTorch loader, which gives a tensor for each column."""
    import merlin.dataloader.torch
    import merlin.io

    dataset = merlin.io.Dataset(list(files), engine="parquet", cpu=True)
    for columns, _ in merlin.dataloader.torch.Loader(dataset, batch_size, shuffle=False):
        yield (
            stack([columns[name].numpy() for name in DENSE], np.float32),
            stack([columns[name].numpy() for name in SPARSE], np.int64),
            columns["label"].numpy(),
        )


def duckdb_cpu(files: Sequence[str], batch_size: int) -> Iterator[Batch]:
    import duckdb

    for batch in duckdb.read_parquet(list(files)).to_arrow_reader(batch_size):
        yield _to_numpy(batch)
