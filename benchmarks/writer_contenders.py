"""Stoker and the decoders that it is compared with across writers.

Stoker shuffles and makes whole batches. The others only decode the same columns, in order.
"""

import dataclasses
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import checksum
import contenders
import stoker
from criteo import CARDINALITIES, DENSE, SPARSE, Part
from gauges import MIB

COLUMNS = ["label", *DENSE, *SPARSE]


@dataclass(frozen=True)
class Job:
    parts: list[Part]
    on_gpu: bool
    batch_size: int
    memory: str
    is_hashed: bool

    @property
    def files(self) -> list[str]:
        return [part.path for part in self.parts]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


class Contender:
    """Holds what lasts from one pass over a job's files to the next."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @staticmethod
    def start_gpu() -> None:
        """Makes the CUDA context, which is no contender's cost."""

    def read(self) -> int:
        """Makes one pass, waits for the GPU, and returns the number of rows."""
        raise NotImplementedError

    def stage_seconds(self) -> dict[str, float]:
        """The time of each stage so far, for the average thread."""
        return {}

    def close(self) -> None:
        pass


class Stoker(Contender):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        dense, sparse, label = contenders.FEATURES
        if job.is_hashed:
            sparse = stoker.Stack(SPARSE, buckets=CARDINALITIES)
        make: Any = stoker.Loader
        if job.on_gpu:
            from stoker.torch import Loader as make
        self._loader = make(
            job.files,
            job.batch_size,
            (dense, sparse, label),
            device="cuda" if job.on_gpu else "cpu",
            shuffle=True,
            memory=job.memory,
            threads=min(8, contenders.CORES),
        )
        if self._loader.explain().keeps_rows:
            raise AssertionError("these rows fit in the budget, so they would be decoded only once")

    @staticmethod
    def start_gpu() -> None:
        import torch

        torch.zeros(1, device="cuda")

    def read(self) -> int:
        rows = sum(len(label) for _, _, label in self._loader)
        if self.job.on_gpu:
            import torch

            torch.cuda.synchronize()
        return rows

    def stage_seconds(self) -> dict[str, float]:
        stats = dataclasses.asdict(self._loader.stats())
        return {
            name.removesuffix("_seconds"): seconds / stats["threads"]
            for name, seconds in stats.items()
            if name.endswith("_seconds") and name != "wait_seconds"
        }

    def check(self) -> None:
        """Compares an epoch with the rows that were written. Some layouts store int64 labels."""
        total = sum(
            checksum.of_batch(
                (dense, sparse, label.int() if self.job.on_gpu else label.astype(np.int32))
            )
            for dense, sparse, label in self._loader
        )
        if (total - sum(part.checksum for part in self.job.parts)) % 2**64:
            raise AssertionError("Stoker delivered other rows than the workload's")

    def close(self) -> None:
        self._loader.close()


class Cudf(Contender):
    """A file to each of four threads, with a stream each and no limit on memory."""

    def __init__(self, job: Job) -> None:
        import rmm

        super().__init__(job)
        rmm.mr.set_current_device_resource(rmm.mr.CudaAsyncMemoryResource())
        self._threads = ThreadPoolExecutor(4)
        self._local = threading.local()

    @staticmethod
    def start_gpu() -> None:
        os.environ["KVIKIO_NTHREADS"] = "8"
        import pylibcudf  # noqa: F401
        from rmm.pylibrmm.stream import Stream

        Stream().synchronize()

    def _stream(self) -> Any:
        from rmm.pylibrmm.stream import Stream

        if not hasattr(self._local, "stream"):
            self._local.stream = Stream()
        return self._local.stream

    @staticmethod
    def _options(files: list[str]) -> Any:
        from pylibcudf import io

        options = io.parquet.ParquetReaderOptions.builder(io.SourceInfo(files)).build()
        options.set_column_names(COLUMNS)
        return options

    def _read_file(self, path: str) -> int:
        from pylibcudf import io

        rows: int = io.parquet.read_parquet(self._options([path]), self._stream()).tbl.num_rows()
        self._stream().synchronize()
        return rows

    def read(self) -> int:
        return sum(self._threads.map(self._read_file, self.job.files))

    def close(self) -> None:
        """Drops the pool, which keeps all that it has taken."""
        import rmm

        self._threads.shutdown()
        rmm.mr.set_current_device_resource(rmm.mr.CudaMemoryResource())


class ChunkedCudf(Cudf):
    """One thread, with a limit on the memory for reading and decompressing."""

    def read(self) -> int:
        from pylibcudf import io

        reader = io.parquet.ChunkedParquetReader(
            self._options(self.job.files), self._stream(), pass_read_limit=256 * MIB
        )
        rows = 0
        while reader.has_next():
            rows += reader.read_chunk().tbl.num_rows()
        del reader
        self._stream().synchronize()
        return rows


class Pyarrow(Contender):
    """A file to each of up to 16 threads, into host memory."""

    def read(self) -> int:
        def read_file(path: str) -> int:
            return len(pq.ParquetFile(path, memory_map=True).read(COLUMNS, use_threads=False))

        with ThreadPoolExecutor(min(16, contenders.CORES)) as threads:
            return sum(threads.map(read_file, self.job.files))


CONTENDERS: dict[str, type[Contender]] = {
    "stoker": Stoker,
    "cudf": Cudf,
    "chunked": ChunkedCudf,
    "pyarrow": Pyarrow,
}
