"""Add one string, nested list or image column to the table workload, and see what it costs.

The numbers alone, the column alone and both are timed in turn. The excess is the time of both, less
the other two, as a share of the numbers' time. It is 0 if a column costs only what it weighs.
"""

import argparse
import io
import math
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import checksum
import criteo
import stoker
import trial
from contenders import FEATURES
from criteo import DENSE, SPARSE, Part

NUMBERS = [*DENSE, *SPARSE, "label"]
#: The images are of eight shades, so far apart that every decoder tells them alike.
SHADE = 32

#: Reads the files, and gives the number of rows in each batch.
Reader = Callable[[], Iterator[int]]


def draw_notes(rows: int, random: np.random.Generator) -> Any:
    return pa.repeat("hello world", rows)


def draw_countries(rows: int, random: np.random.Generator) -> Any:
    letters = (random.integers(97, 123, random.integers(4, 14), np.uint8) for _ in range(200))
    names = pa.array([name.tobytes().decode().title() for name in letters])
    return names.take((201 ** random.random(rows) - 1).astype(np.int32))


def draw_keys(rows: int, random: np.random.Generator) -> Any:
    offsets = np.arange(rows + 1, dtype=np.int32) * 16
    digits = random.bytes(8 * rows).hex().encode()
    return pa.StringArray.from_buffers(rows, pa.py_buffer(offsets), pa.py_buffer(digits))


def draw_sessions(rows: int, random: np.random.Generator) -> Any:
    outer = np.append(0, random.integers(0, 5, rows).cumsum())
    inner = np.append(0, random.integers(0, 5, outer[-1]).cumsum())
    ids = random.integers(0, 100_000, inner[-1], np.int32)
    return pa.ListArray.from_arrays(outer, pa.ListArray.from_arrays(inner, ids))


def draw_thumbnails(rows: int, random: np.random.Generator) -> Any:
    files = []
    for i in range(rows):
        pixels = i % 8 * SHADE + random.integers(8, SHADE - 8, (16, 16, 3), np.uint8)
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG")
        files.append(file.getvalue())
    return pa.array(files)


@dataclass(frozen=True)
class Extra:
    name: str
    description: str
    draw: Callable[[int, np.random.Generator], Any]
    rows: int = 2_000_000
    is_image: bool = False

    @property
    def feature(self) -> Any:
        return stoker.Image(self.name) if self.is_image else self.name


EXTRAS = {
    extra.name: extra
    for extra in (
        Extra("note", "one string", draw_notes),
        Extra("country", "200 strings", draw_countries),
        Extra("key", "unique strings", draw_keys),
        Extra("sessions", "lists of lists", draw_sessions),
        Extra("thumbnail", "16 x 16 JPEG", draw_thumbnails, 32_768, is_image=True),
    )
}


def digest_stored(column: Any) -> Any:
    """A number for each row of strings or lists, or the values themselves."""
    if pa.types.is_string(column.type):
        _, offsets, data = column.buffers()
        offsets = np.frombuffer(offsets, np.int32, len(column) + 1)
        values = np.frombuffer(data, np.uint8, offsets[-1]).astype(np.int64)
    elif pa.types.is_list(column.type):
        values, offsets = digest_stored(column.values), column.offsets.to_numpy()
    else:
        return column.to_numpy().astype(np.int64)
    return checksum.digest_lists(values, offsets.astype(np.int64))


def digest_delivered(batch: Any) -> Any:
    if isinstance(batch, stoker.RaggedBatch):
        return checksum.digest_lists(digest_delivered(batch.values), to_host(batch.offsets))
    values = to_host(batch)
    return (values if values.ndim == 1 else values.mean((1, 2, 3)) // SHADE).astype(np.int64)


def to_host(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def write_part(path: Path, rows: int, seed: int, name: str) -> int:
    """In the checksum, a row's digest of the extra column is added to its label."""
    extra, columns = EXTRAS[name], criteo.draw_columns(rows, seed)
    column = extra.draw(rows, np.random.default_rng(seed))
    pq.write_table(pa.table(columns | {name: column}), path)
    digests = np.arange(rows) % 8 if extra.is_image else digest_stored(column)
    columns["label"] += digests.astype(np.int32)
    return checksum.of_columns([columns[number] for number in NUMBERS])


def make(data: Path, files: int, extra: Extra) -> list[Part]:
    folder = data / f"columns-{extra.name}-{files}"
    return criteo.make(folder, extra.rows * files, files, extra.name, write_part, distinct=1)


@dataclass(frozen=True)
class Cost:
    """In seconds a row."""

    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{1e-6 / self.wall:.2f}"


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._loader: Any = stoker.Loader
        self._wait: Callable[[], object] = lambda: None
        if options.device == "cuda":
            import torch

            from stoker.torch import Loader

            self._loader, self._wait = Loader, torch.cuda.synchronize

    def load(self, parts: list[Part], extra: Extra, features: Any) -> Any:
        options = self._options
        return self._loader(
            [part.path for part in parts],
            min(options.batch_size, 4096) if extra.is_image else options.batch_size,
            features,
            shuffle=options.shuffle,
            threads=options.threads,
            device=options.device,
        )

    def verify(self, part: Part, extra: Extra) -> None:
        total = 0
        with self.load([part], extra, (FEATURES, extra.feature)) as loader:
            for (dense, sparse, label), column in loader:
                label = to_host(label) + digest_delivered(column).astype(np.int32)
                total += checksum.of_batch((to_host(dense), to_host(sparse), label))
        if total % 2**64 != part.checksum:
            raise AssertionError(f"the rows with '{extra.name}' are not the workload's")

    def read(self, parts: list[Part], extra: Extra, features: Any) -> Iterator[int]:
        with self.load(parts, extra, features) as loader:
            size, rows = loader.batch_size, len(loader.dataset)
            for step, _ in enumerate(loader):
                yield min(size, rows - step * size)

    def time_pass(self, reader: Reader) -> Cost:
        rows, wall, cpu = 0, time.perf_counter(), time.process_time()
        batches = reader()
        for count in batches:
            rows += count
            if time.perf_counter() - wall > self._options.seconds:
                break
        self._wait()
        return Cost((time.perf_counter() - wall) / rows, (time.process_time() - cpu) / rows)

    def compare(self, *readers: Reader) -> list[Cost]:
        """They take turns, so that a change in the machine's load meets them all."""
        passes = [list(map(self.time_pass, readers)) for _ in range(self._options.passes)]
        return [
            Cost(statistics.median(c.wall for c in costs), statistics.median(c.cpu for c in costs))
            for costs in zip(*passes, strict=True)
        ]


def read_with_pyarrow(parts: list[Part], names: list[str]) -> Iterator[int]:
    for part in parts:
        yield pq.ParquetFile(part.path).read(names).num_rows


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_extras(bench: Bench, workloads: dict[Extra, list[Part]]) -> None:
    print(
        "| Column | Numbers, M rows/s | Column, M rows/s | Both, M rows/s | With / without "
        "| Excess time | Excess CPU time |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for extra, parts in workloads.items():
        choices = FEATURES, extra.feature, (FEATURES, extra.feature)
        numbers, alone, both = bench.compare(
            *(partial(bench.read, parts, extra, features) for features in choices)
        )
        print_row(
            f"`{extra.name}`, {extra.description}",
            numbers,
            alone,
            both,
            f"{numbers.wall / both.wall:.2f}",
            f"{(both.wall - alone.wall) / numbers.wall - 1:+.2f}",
            f"{(both.cpu - alone.cpu) / numbers.cpu - 1:+.2f}",
        )


def print_defaults(bench: Bench, parts: list[Part], extra: Extra) -> None:
    print(
        f"\n| Each column by itself | Without `{extra.name}`, M rows/s | With it, M rows/s "
        "| With / without |\n|---|--:|--:|--:|"
    )
    costs = bench.compare(
        partial(bench.read, parts, extra, NUMBERS),
        partial(bench.read, parts, extra, None),
        partial(read_with_pyarrow, parts, NUMBERS),
        partial(read_with_pyarrow, parts, [*NUMBERS, extra.name]),
    )
    names = "Stoker, `features=None`", "pyarrow, in order, into host memory"
    for name, without, both in zip(names, costs[::2], costs[1::2], strict=True):
        print_row(name, without, both, f"{without.wall / both.wall:.2f}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    parser.add_argument("--batch-size", type=int, default=65_536, help="4,096 at most for images")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--shuffle", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the columns' names")
    parser.add_argument("--passes", type=int, default=3, help="timed; the median is reported")
    parser.add_argument("--files", type=int, help="hard links of one; 16 on a GPU, or else 2")
    parser.add_argument("--seconds", type=float, help="after which a pass stops; 0.4 on a GPU")
    options = parser.parse_args()
    options.device = options.device or ("cuda" if trial.in_own_process(trial.has_gpu) else "cpu")
    on_gpu = options.device == "cuda"
    options.files = options.files or (16 if on_gpu else 2)
    options.seconds = options.seconds or (0.4 if on_gpu else math.inf)
    return options


def main() -> None:
    options = parse_options()
    extras = [extra for name, extra in EXTRAS.items() if re.search(options.only, name)]
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(min(cores, len(EXTRAS))) as pool:
        written = pool.map(partial(make, options.data, options.files), extras)
        bench = Bench(options)
        workloads = dict(zip(extras, written, strict=True))
    for extra, parts in workloads.items():
        bench.verify(parts[0], extra)
    order = "shuffled" if options.shuffle else "in order"
    print(f"{options.device}, {cores} cores, {order}; checksums match\n")
    print_extras(bench, workloads)
    if (note := EXTRAS["note"]) in workloads:
        print_defaults(bench, workloads[note], note)


if __name__ == "__main__":
    main()
