"""Measure Criteo-like Parquet from an S3 server on loopback, with and without a delay a request.

Each case is first read once with its batches checked, and then the cases take turns at opening a
Dataset, constructing a Loader and reading an epoch.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import checksum
import criteo
import stoker
from contenders import CORES, FEATURES
from gauges import MIB
from s3_backends import BACKENDS
from s3_server import S3Server

BATCH_SIZE = 8192


@dataclass(frozen=True)
class Stage:
    seconds: float
    reply_sizes: list[int]


@dataclass(frozen=True)
class Epoch:
    opening: Stage
    construction: Stage
    reading: Stage
    first_batch_seconds: float
    total: int


def read_epoch(
    server: S3Server,
    folder: Path,
    delay: float | None,
    settings: dict[str, Any],
    look: Callable[[Any], int],
) -> Epoch:
    """With no `delay`, from the folder itself. `look` gives each batch's part of the total."""

    def measure(work: Callable[[], Any]) -> tuple[Stage, Any]:
        server.restart_count(delay or 0)
        start = time.perf_counter()
        result = work()
        return Stage(time.perf_counter() - start, server.restart_count()), result

    source, storage = (str(folder), None) if delay is None else (server.url, server.options)
    opening, dataset = measure(lambda: stoker.Dataset(source, storage_options=storage))
    construction, loader = measure(lambda: stoker.Loader(dataset, BATCH_SIZE, FEATURES, **settings))
    with loader:
        parts = map(look, loader)
        start = time.perf_counter()
        reading, (first, delivered, rest) = measure(
            lambda: (next(parts), time.perf_counter(), sum(parts))
        )
    return Epoch(opening, construction, reading, delivered - start, first + rest)


def report(server: S3Server, parts: list[criteo.Part], shuffle: bool, options: Any) -> None:
    folder = Path(parts[0].path).parent
    size = sum(os.path.getsize(part.path) for part in parts)
    delayed = f"S3, {options.delay:g} ms a request"
    delays = {"Local files": None, "S3": 0.0, delayed: options.delay / 1000}
    settings = {"shuffle": shuffle, "memory": options.memory}
    for name, delay in delays.items():
        total = read_epoch(server, folder, delay, settings, checksum.of_batch).total
        if (total - sum(part.checksum for part in parts)) % 2**64:
            raise AssertionError(f"{name}: the batches are not the dataset's rows")

    epochs: dict[str, list[Epoch]] = {name: [] for name in delays}
    for _ in range(options.repeats):
        for name, delay in delays.items():
            epoch = read_epoch(server, folder, delay, settings, lambda batch: len(batch[-1]))
            if epoch.total != options.rows:
                raise AssertionError(f"{name}: {epoch.total} of {options.rows} rows")
            epochs[name].append(epoch)

    def median(name: str, *stages: str) -> float:
        return statistics.median(
            sum(getattr(epoch, stage).seconds for stage in stages) for epoch in epochs[name]
        )

    for name, (*_, last) in epochs.items():
        made, read = last.construction.reply_sizes, last.reading.reply_sizes
        cells = [
            "shuffled" if shuffle else "in order",
            name,
            f"{median(name, 'opening'):.2f}",
            f"{median(name, 'construction'):.2f}",
            f"{len(made):,}, {sum(made) / 1e6:,.1f}" if made else "",
            f"{statistics.median(epoch.first_batch_seconds for epoch in epochs[name]):.2f}",
            f"{size / median(name, 'reading') / 1e6:,.0f}",
            *(
                f"{median('S3', *stages) / median(name, *stages):.0%}"
                for stages in (["reading"], ["construction", "reading"])
            ),
            f"{len(read):,}" if read else "",
            f"{statistics.median(read) / MIB:.2f}" if read else "",
            f"{sum(read) / size:.2f}" if read else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--rows", type=int, default=16_320_166, help="default: 2 files of a day")
    parser.add_argument("--files", type=int, default=2)
    parser.add_argument("--delay", type=float, default=30, help="in milliseconds")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--server", choices=BACKENDS, help="a full one, behind a delaying proxy")
    parser.add_argument("--moto", dest="server", action="store_const", const="moto")
    parser.add_argument("--memory", help="the loader's budget")
    options = parser.parse_args()

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    folder = options.data / f"default-{options.rows}-{options.files}"
    parts = criteo.make(folder, options.rows, options.files, "default")
    with S3Server([Path(part.path) for part in parts], options.server) as server:
        print(
            f"{options.rows:,} rows in {options.files} files, decoded on the CPU. The server "
            f"({options.server or 'sendfile'}) shares the {CORES} cores. Medians of "
            f"{options.repeats}; the target is 70% with the delay.\n\n"
            "| Order | Source | Dataset, s | Loader, s | Its requests, MB | First batch, s "
            "| Epoch, MB/s of file | Of S3's rate | With the Loader's time | Epoch's requests "
            "| Median, MiB | Fetched, of the files' bytes |\n|---|---" + "|--:" * 10 + "|"
        )
        for shuffle in (False, True):
            report(server, parts, shuffle, options)
        print(f"\nLoad average over the last five minutes: {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
