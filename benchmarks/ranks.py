"""Measure what sharing a shuffled dataset between ranks costs, in bytes read and in time to start.

Ranks do not talk to each other, so they run here one after another, each with a Dataset of its
own. The files are hard links of a few of a day's files.
"""

import argparse
import os
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

import checksum
import criteo
import stoker
from contenders import FEATURES
from s3_server import S3Server

BATCH_SIZE = 8192
#: The most that all ranks together may read, over the dataset's bytes.
READ_TARGETS = {8: 1.1, 64: 1.4}


def bytes_read() -> int:
    """By this process's read calls, as the kernel counts them, from the page cache too."""
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["rchar"])


@contextmanager
def linked(parts: Sequence[criteo.Part], files: int) -> Iterator[Path]:
    """A temporary folder of so many files, which are the parts in turn."""
    with tempfile.TemporaryDirectory(dir=Path(parts[0].path).parent.parent) as folder:
        for i in range(files):
            os.link(parts[i % len(parts)].path, Path(folder, f"part_{i:06}.parquet"))
        yield Path(folder)


def rank_loader(dataset: stoker.Dataset, rank: int, world_size: int) -> stoker.Loader:
    return stoker.Loader(
        dataset, BATCH_SIZE, FEATURES, shuffle=True, rank=rank, world_size=world_size
    )


def read_epoch(
    open_dataset: Callable[[], stoker.Dataset],
    count_bytes: Callable[[], int],
    world_size: int,
    expected: int,
) -> tuple[int, int]:
    """The bytes that all ranks read to open their Datasets, and then through their Loaders."""
    opening = loading = total = 0
    for rank in range(world_size):
        start = count_bytes()
        dataset = open_dataset()
        opened = count_bytes()
        with rank_loader(dataset, rank, world_size) as loader:
            total += sum(map(checksum.of_batch, loader))
        opening += opened - start
        loading += count_bytes() - opened
    if total % 2**64 != expected % 2**64:
        raise AssertionError(f"{world_size} ranks did not give every row once")
    return opening, loading


@contextmanager
def reached(
    folder: Path, options: argparse.Namespace
) -> Iterator[tuple[Callable[[], stoker.Dataset], Callable[[], int]]]:
    """How a rank opens the folder, and a running count of the bytes that come from it."""
    if not options.s3:
        yield lambda: stoker.Dataset(folder), bytes_read
        return
    with S3Server(sorted(folder.iterdir())) as server, tempfile.TemporaryDirectory() as scratch:
        sizes: list[int] = []
        shared: dict[str, Any] = {}
        if options.index_pages:
            shared = {"index_pages": True, "cache": Path(scratch, "cache")}

        def count_bytes() -> int:
            sizes.extend(server.restart_count())
            return sum(sizes)

        yield (
            lambda: stoker.Dataset(server.url, storage_options=server.options, **shared),
            count_bytes,
        )


def report_reading(parts: Sequence[criteo.Part], options: argparse.Namespace) -> None:
    day = [parts[i % len(parts)] for i in range(options.files)]
    size = sum(os.path.getsize(part.path) for part in day)
    print(
        f"\n{sum(part.rows for part in day):,} rows, {size / 1e9:.2f} GB, in {len(day)} files that "
        f"are hard links of {len(parts)}. Bytes read by all ranks, over the dataset's:\n\n"
        "| Ranks | Opening Datasets | Loaders | In all | Target |\n|--:|--:|--:|--:|--:|"
    )
    with linked(parts, len(day)) as folder, reached(folder, options) as (opener, counter):
        for ranks in options.ranks:
            opening, loading = read_epoch(opener, counter, ranks, sum(p.checksum for p in day))
            shares = " | ".join(f"{n / size:.3f}" for n in (opening, loading, opening + loading))
            print(f"| {ranks} | {shares} | {READ_TARGETS.get(ranks, '')} |", flush=True)


def seconds_to_open(opener: Callable[[], stoker.Dataset]) -> float:
    start = time.perf_counter()
    dataset = opener()
    seconds = time.perf_counter() - start
    del dataset  # Freeing it is not timed.
    return seconds


def start_rank(dataset: stoker.Dataset, rank: int, world_size: int) -> tuple[float, float]:
    """Seconds to construct the Loader, and from the same start to its first batch."""
    start = time.perf_counter()
    with rank_loader(dataset, rank, world_size) as loader:
        constructed = time.perf_counter()
        *_, label = next(iter(loader))
        delivered = time.perf_counter()
    if len(label) != BATCH_SIZE:
        raise AssertionError(f"rank {rank} began with a batch of {len(label)} rows")
    return constructed - start, delivered - start


def report_planning(parts: Sequence[criteo.Part], row_groups: int, world_size: int) -> None:
    groups_a_file = pq.read_metadata(parts[0].path).num_row_groups
    files = -(-row_groups // groups_a_file)
    ranks = (0, world_size // 2, world_size - 1)
    seconds = []
    with linked(parts[:1], files) as folder:
        cache = folder / ".metadata"
        pickled = pickle.dumps(stoker.Dataset(folder, cache=cache))
        openers = (
            lambda: stoker.Dataset(folder),
            lambda: stoker.Dataset(folder, cache=cache),
            lambda: pickle.loads(pickled),
        )
        for rank in ranks:
            opening = [seconds_to_open(opener) for opener in openers]
            seconds.append((*opening, *start_rank(stoker.Dataset(folder), rank, world_size)))
    print(
        f"\n{files * groups_a_file:,} row groups of 40 columns, in {files:,} hard links of one "
        f"file. Seconds for each of ranks {ranks} of {world_size:,}:\n\n"
        "| Step | Median | Most | Target |\n|---|--:|--:|--:|"
    )
    steps = {
        "Opening the Dataset from its files": "",
        "Opening it from a cache": "",
        f"Unpickling it, from {len(pickled) / 1e6:,.0f} MB": "",
        "Constructing the Loader": "",
        "Constructing the Loader, and its first batch": "1",
    }
    for (step, target), times in zip(steps.items(), zip(*seconds, strict=True), strict=True):
        print(f"| {step} | {statistics.median(times):.2f} | {max(times):.2f} | {target} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--only", choices=("reading", "planning"))
    parser.add_argument("--distinct", type=int, default=2, help="files that are really written")
    parser.add_argument("--files", type=int, default=criteo.DAY_FILES, help="for reading")
    parser.add_argument("--ranks", type=int, nargs="+", default=[*READ_TARGETS], help="for reading")
    parser.add_argument("--s3", action="store_true", help="read from a server on loopback")
    parser.add_argument("--index-pages", action="store_true", help="with --s3: once, into a cache")
    parser.add_argument("--layout", choices=criteo.LAYOUTS, default="default")
    parser.add_argument("--row-groups", type=int, default=100_000, help="for planning")
    parser.add_argument("--world-size", type=int, default=1024, help="for planning")
    options = parser.parse_args()

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    rows = -(-criteo.DAY_ROWS // criteo.DAY_FILES) * options.distinct
    folder = options.data / f"{options.layout}-{rows}-{options.distinct}"
    parts = criteo.make(folder, rows, options.distinct, options.layout)
    if options.only != "reading":
        report_planning(parts, options.row_groups, options.world_size)
    if options.only != "planning":
        report_reading(parts, options)


if __name__ == "__main__":
    main()
