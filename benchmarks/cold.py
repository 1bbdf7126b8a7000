"""Read Criteo files that are not in the page cache, beside the disk's own rate.

The kernel counts the bytes that come from the disk. They are compared with the column chunks that
were asked for.
"""

import mmap
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psutil
import pyarrow.parquet as pq

import contenders
import criteo
import stoker
import trial
from gauges import MIB

DISK_THREADS = 8
PIECE = 4 * MIB


def evict(paths: list[str]) -> None:
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_raw(paths: list[str], flags: int) -> None:
    """Each thread reads a long stretch of each file, in large pieces."""

    def read(part: int) -> None:
        buffer = mmap.mmap(-1, PIECE)  # Aligned, as O_DIRECT wants.
        for path in paths:
            offsets = range(0, os.path.getsize(path), PIECE)
            first, end = (len(offsets) * i // DISK_THREADS for i in (part, part + 1))
            descriptor = os.open(path, os.O_RDONLY | flags)
            for offset in offsets[first:end]:
                os.preadv(descriptor, [buffer], offset)
            os.close(descriptor)

    with ThreadPoolExecutor(DISK_THREADS) as pool:
        list(pool.map(read, range(DISK_THREADS)))


def chunk_bytes(paths: list[str], names: list[str]) -> int:
    footers = map(pq.read_metadata, paths)
    groups = [each.row_group(i) for each in footers for i in range(each.num_row_groups)]
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    return sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in names)


def main() -> None:
    parser = trial.make_parser(__doc__)
    parser.add_argument("--files", type=int, default=8, help="each has 1/24 of a day")
    options = parser.parse_args()
    device = options.device or ("cuda" if trial.has_gpu() else "cpu")
    parts = criteo.make_day(options.data, options.files, "default", options.distinct)
    paths = [part.path for part in parts[: options.distinct]]
    dataset = stoker.Dataset(paths)
    everything = list(dataset.schema)
    some = everything[::4]

    def load(features: object) -> None:
        loader = stoker.Loader(dataset, 65_536, features, shuffle=True, device=device)
        if sum(1 for _ in loader) != len(loader):
            raise AssertionError("batches are missing")

    cases: dict[str, tuple[Callable[[], None], list[str]]] = {
        "The disk, past the page cache": (lambda: read_raw(paths, os.O_DIRECT), everything),
        "The disk, through the page cache": (lambda: read_raw(paths, 0), everything),
        "Stoker, shuffled": (lambda: load(contenders.FEATURES), everything),
        "Stoker, every fourth column": (lambda: load(some), some),
    }
    stoker.Loader(dataset, 1, "label", device=device).peek()  # The CUDA context is no one's cost.
    rates: dict[str, list[float]] = {name: [] for name in cases}
    excess = {}
    for _ in range(options.passes):
        for name, (run, names) in cases.items():
            wanted = chunk_bytes(paths, names)
            evict(paths)
            before, start = psutil.Process().io_counters().read_bytes, time.perf_counter()
            run()
            rates[name].append(wanted / (time.perf_counter() - start) / 1e9)
            excess[name] = (psutil.Process().io_counters().read_bytes - before) / wanted

    disk = max(statistics.median(rates[name]) for name in cases if name.startswith("The disk"))
    print("| Case | GB/s (range) | x the disk | Bytes read, over those wanted |\n|---|--:|--:|--:|")
    for name, each in rates.items():
        rate, spread = statistics.median(each), f"{min(each):.2f} to {max(each):.2f}"
        print(f"| {name} | {rate:.2f} ({spread}) | {rate / disk:.2f} | {excess[name]:.3f} |")


if __name__ == "__main__":
    main()
