"""Time Stoker's cases of the table, list and image benchmarks on two builds, pass by pass in turn.

A host's speed drifts by more than most changes are worth, so only such pairs can be compared. Each
build is a folder that holds the `stoker` package, and has one process for all its passes.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import criteo
import image_contenders
import images
import lists
import multi_hot
import photos
import tables
import trial


@dataclass(frozen=True)
class Job:
    name: str
    batches: Callable[[], Iterable[Any]]
    rows: int


def read_images(shards: list[photos.Shard], case: images.Case) -> Iterable[Any]:
    return image_contenders.stoker_torch(shards, case.workload, **case.options)()


def find_jobs(options: argparse.Namespace, on_gpu: bool) -> Iterator[Job]:
    def is_wanted(name: str) -> bool:
        return "Stoker" in name and re.search(options.only, name) is not None

    files = criteo.DAY_FILES if on_gpu else 2
    cases = [("tables", case) for case in (tables.GPU_CASES if on_gpu else tables.CPU_CASES)]
    cases += [("lists", case) for case in lists.make_cases(on_gpu) if case.layout != lists.SCALAR]
    for kind, case in cases:
        if not is_wanted(name := f"{kind}: {case.name}"):
            continue
        if kind == "tables":
            parts = criteo.make_day(options.data, files, case.layout, options.distinct)
        else:
            count = 16 if on_gpu else 2
            folder = options.data / f"{case.layout}-{count * 2**20}-{count}"
            parts = multi_hot.make(folder, count * 2**20, count, case.layout, options.distinct)
        paths = [part.path for part in parts[: case.files]]
        read = partial(case.contender, paths, case.batch_size, **case.options)
        yield Job(name, read, sum(part.rows for part in parts[: case.files]))

    for each in (images.GPU_CASES if on_gpu else images.CPU_CASES) if options.photos else ():
        if is_wanted(name := f"images: {each.workload}, {each.name}"):
            count = 8 if on_gpu else 1
            folder = options.data / f"{each.workload}-{count}"
            shards = photos.make(folder, options.photos, each.workload, count)
            yield Job(name, partial(read_images, shards, each), count * photos.SHARD_IMAGES)


def find_package() -> str:
    import stoker.torch

    return stoker.__file__


def time_pass(job: Job, on_gpu: bool) -> float:
    import torch

    start = time.perf_counter()
    for _ in job.batches():
        pass
    if on_gpu:
        torch.cuda.synchronize()
    return job.rows / (time.perf_counter() - start)


def start_process(build: Path) -> ProcessPoolExecutor:
    """A spawned process starts with its parent's path."""
    sys.path.insert(0, str(build.resolve()))
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    package = process.submit(find_package).result()
    if not Path(package).is_relative_to(sys.path.pop(0)):
        raise SystemExit(f"{build} does not hold the stoker package: {package} was imported")
    return process


def main() -> None:
    parser = trial.make_parser(__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs, for the images' cases")
    options = parser.parse_args()
    on_gpu = options.device == "cuda" if options.device else trial.in_own_process(trial.has_gpu)
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_ENABLE_X64="true")

    print("| Case | Old, k rows/s | New, k rows/s | New / old (range) |\n|---|--:|--:|--:|")
    with start_process(options.old) as old, start_process(options.new) as new:
        for job in find_jobs(options, on_gpu):
            # The first pass of each only warms it up.
            _, *pairs = (
                [build.submit(time_pass, job, on_gpu).result() for build in (old, new)]
                for _ in range(1 + options.passes)
            )
            rates = (f"{statistics.median(each) / 1e3:,.1f}" for each in zip(*pairs, strict=True))
            ratios = [after / before for before, after in pairs]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| {job.name} | {' | '.join(rates)} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
