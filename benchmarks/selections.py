"""Filter, split, resample and mix the table workload, and balance an image tree.

Each selection is shuffled, and takes turns with the plain dataset, so that a change in the
machine's load meets both. Each case has a process of its own.
"""

import argparse
import faulthandler
import importlib.util
import math
import os
import re
import statistics
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import criteo
import image_contenders
import photos
import stoker
import trial
from contenders import FEATURES

_Returned = TypeVar("_Returned")

#: The logarithm of `C1` is uniform, so half of the rows are below this.
MEDIAN_ID = math.isqrt(criteo.CARDINALITIES[0])
TREE_CLASSES = 100


def make_day(options: argparse.Namespace) -> list[str]:
    folder = options.data / f"default-{options.rows}-{options.files}"
    parts = criteo.make(folder, options.rows, options.files, "default", distinct=options.distinct)
    return [part.path for part in parts]


def write_timed_part(path: Path, rows: int, seed: int, layout: str) -> int:
    columns = criteo.draw_columns(rows, seed) | {"time": np.arange(rows) + seed * rows}
    pq.write_table(pa.table(columns), path, **criteo.LAYOUTS[layout])
    return 0


def make_timed_day(options: argparse.Namespace) -> list[str]:
    """With a column that counts the rows. After the distinct files, the last of them repeats."""
    files = min(max(options.distinct or options.files, 2), options.files)
    rows = options.rows // options.files * files
    folder = options.data / f"timed-{rows}-{files}"
    parts = criteo.make(folder, rows, files, "default", write_timed_part)
    return [parts[min(i, files - 1)].path for i in range(options.files)]


def make_tree(options: argparse.Namespace) -> list[str]:
    """Hard links of one shard's JPEGs, in classes whose sizes follow Zipf's law."""
    folder = options.data / f"tree-{options.images}"
    if not (marker := folder / "_SUCCESS").exists():
        (shard,) = photos.make(folder / "_shard", options.photos, "imagenet", 1)
        content, jpegs = Path(shard.path).read_bytes(), []
        for number, (start, length, _) in enumerate(shard.images[: options.images]):
            jpegs.append(folder / "_shard" / f"{number}.jpg")
            jpegs[-1].write_bytes(content[start : start + length])
        for number in range(options.images):
            label = int((TREE_CLASSES + 1) ** (number / options.images))
            link = folder / "images" / f"{label:03}" / f"{number}.jpg"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            os.link(jpegs[number % len(jpegs)], link)
        marker.touch()
    return [str(folder / "images")]


def timed(function: Callable[[], _Returned]) -> tuple[_Returned, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def bytes_read_so_far() -> int:
    """By this process's calls of `read`, whether from the disk or from the page cache."""
    return int(Path("/proc/self/io").read_text().split()[1])


@dataclass(frozen=True)
class Pass:
    rows: int
    seconds: float
    bytes_read: int


class Bench:
    def __init__(self, paths: list[str], options: argparse.Namespace, has_images: bool) -> None:
        self.paths, self.options, self.plain = paths, options, stoker.Dataset(paths)
        self._load = partial(
            stoker.Loader,
            batch_size=image_contenders.BATCH_SIZE if has_images else 65_536,
            features=image_contenders.features("imagenet", "auto") if has_images else FEATURES,
            shuffle=True,
            threads=options.threads,
            device=options.device,
            memory="512MiB" if has_images else None,
        )
        self.stream(self.plain, seconds=0)  # The first batch pays for starting the device.

    def stream(self, dataset: stoker.Dataset, seconds: float = math.inf) -> Pass:
        import torch

        start = time.perf_counter()
        with self._load(dataset) as loader:
            for batch in loader:  # noqa: B007
                if is_cut_short := time.perf_counter() - start > seconds:
                    break
            torch.from_dlpack(batch[-1]).cpu()  # Waits for the device.
            elapsed, stats = time.perf_counter() - start, loader.stats()
        if not is_cut_short and stats.rows != len(dataset):
            raise AssertionError(f"an epoch had {stats.rows:,} of {len(dataset):,} rows")
        return Pass(stats.rows, elapsed, stats.bytes_read)

    def compare(self, choose: Callable[[], stoker.Dataset]) -> str:
        chosen, choosing = timed(choose)
        turns = [
            [self.stream(dataset, self.options.seconds) for dataset in (self.plain, chosen)]
            for _ in range(self.options.passes)
        ]
        plain, own = (
            statistics.median(each.rows / each.seconds for each in passes)
            for passes in zip(*turns, strict=True)
        )
        epoch = "at that rate " if any(each.rows < len(chosen) for _, each in turns) else ""
        return (
            f"{len(chosen):,} rows chosen in {choosing:.3f} s; {own:,.0f} rows/s, "
            f"{own / plain:.2f} of the plain {plain:,.0f}; {epoch}an epoch takes "
            f"{len(chosen) / own:.2f} s, and a plain one {len(self.plain) / plain:.2f} s"
        )


def keep_half(dataset: stoker.Dataset, device: str) -> stoker.Dataset:
    return dataset.filter(stoker.col("C1") < MEDIAN_ID, device=device)


def half_by_pyarrow(paths: list[str]) -> int:
    import pyarrow.compute as pc
    import pyarrow.dataset

    mask = pyarrow.dataset.dataset(paths).to_table({"keep": pc.field("C1") < MEDIAN_ID})
    return int(pc.sum(mask["keep"]).as_py())


def half_by_polars(paths: list[str]) -> int:
    import polars

    return int(
        polars.scan_parquet(paths).select(polars.col("C1") < MEDIAN_ID).collect()["C1"].sum()
    )


def evaluate_half(bench: Bench) -> str:
    """Each opens the files and makes a mask of the rows, with a bit for each."""

    def half_by_stoker(paths: list[str], device: str) -> int:
        return len(keep_half(stoker.Dataset(paths), device))

    contenders: dict[str, Callable[[list[str]], int]] = {
        f"Stoker on {device}": partial(half_by_stoker, device=device)
        for device in dict.fromkeys([bench.options.device, "cpu"])
    }
    contenders["pyarrow"] = half_by_pyarrow
    if importlib.util.find_spec("polars"):
        contenders["Polars"] = half_by_polars
    for count in contenders.values():
        count(bench.paths[:1])  # The first call pays for imports and thread pools.
    turns = [
        {name: timed(partial(count, bench.paths)) for name, count in contenders.items()}
        for _ in range(bench.options.passes)
    ]
    if len({count for turn in turns for count, _ in turn.values()}) != 1:
        raise AssertionError(f"the contenders keep different numbers of rows: {turns}")
    return "; ".join(
        f"{name} {statistics.median(turn[name][1] for turn in turns):.3f} s" for name in contenders
    )


def stream_half(bench: Bench) -> str:
    return bench.compare(partial(keep_half, bench.plain, bench.options.device))


def read_sorted_hundredth(bench: Bench) -> str:
    rows, size = len(bench.plain) // 100, bench.plain.file_bytes
    first = len(bench.plain) // len(bench.paths) // 3
    condition = stoker.col("time").between(first, first + rows - 1)
    before = bytes_read_so_far()
    chosen, seconds = timed(partial(bench.plain.filter, condition, device=bench.options.device))
    scan = bytes_read_so_far() - before
    if len(chosen) != rows:
        raise AssertionError(f"the filter keeps {len(chosen):,} rows, not {rows:,}")
    epoch = bench.stream(chosen)
    return (
        f"of {size / 1e6:,.0f} MB, the scan reads {scan / size:.3%} in {seconds:.3f} s, "
        f"and an epoch {epoch.bytes_read / size:.2%} in {epoch.seconds:.3f} s"
    )


def split_tenth(bench: Bench, **options: Any) -> str:
    return bench.compare(lambda: bench.plain.split(0.9, **options)[1])


def mix_three(bench: Bench) -> str:
    sources = [stoker.Dataset(bench.paths[i::3]) for i in range(3)]
    return bench.compare(partial(stoker.mix, sources, [0.5, 0.3, 0.2]))


def resample(bench: Bench, rates: Any) -> str:
    device = bench.options.device
    return bench.compare(partial(bench.plain.resample, by="label", rates=rates, device=device))


def hold_in_memory(bench: Bench) -> str:
    return bench.compare(partial(stoker.Dataset, pq.read_table(bench.paths[:2])))


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[[Bench], str]
    make: Callable[[argparse.Namespace], list[str]] = make_day


CASES = [
    Case("Filter half, evaluating", evaluate_half),
    Case("Filter half, streaming", stream_half),
    Case("Filter 1% of a sorted column", read_sorted_hundredth, make_timed_day),
    Case("Split 10%, row by row", split_tenth),
    Case("Split 10%, contiguous", partial(split_tenth, contiguous=True)),
    Case("Mix of three", mix_three),
    Case("Resample negatives at 0.25", partial(resample, rates={0: 0.25})),
    Case("Resample balanced", partial(resample, rates="balanced")),
    Case("Table in memory", hold_in_memory),
    Case("Image tree, balanced", partial(resample, rates="balanced"), make_tree),
]


def run(case: Case, paths: list[str], options: argparse.Namespace) -> str:
    faulthandler.dump_traceback_later(options.patience, exit=True)
    return case.measure(Bench(paths, options, has_images=case.make is make_tree))


def parse_options() -> argparse.Namespace:
    parser = trial.make_parser(__doc__)
    parser.add_argument("--files", type=int, help="3 or more; a day's 24 on a GPU, or else 3")
    parser.add_argument(
        "--rows", type=int, help="in all; by default, as in so many of a day's files"
    )
    parser.add_argument("--threads", type=int)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs, for the image tree")
    parser.add_argument("--images", type=int, help="in the tree; 65,536 on a GPU, or else 2,048")
    parser.add_argument("--seconds", type=float, help="after which a pass stops; 1 on a GPU, or 5")
    parser.add_argument("--patience", type=float, default=120, help="seconds that a case may take")
    options = parser.parse_args()
    options.device = options.device or ("cuda" if trial.in_own_process(trial.has_gpu) else "cpu")
    on_gpu = options.device == "cuda"
    options.files = options.files or (criteo.DAY_FILES if on_gpu else 3)
    options.rows = options.rows or criteo.DAY_ROWS * options.files // criteo.DAY_FILES
    options.images = options.images or (65_536 if on_gpu else 2048)
    options.seconds = options.seconds or (1 if on_gpu else 5)
    return options


def main() -> None:
    options = parse_options()
    cases = [case for case in CASES if re.search(options.only, case.name)]
    cases = [case for case in cases if options.photos or case.make is not make_tree]
    makers = {case.make for case in cases}
    with ProcessPoolExecutor(max(len(makers), 1)) as pool:
        workloads = {make: pool.submit(make, options) for make in makers}
    cores = len(os.sched_getaffinity(0))
    print(f"{options.device}, {cores} cores, {options.rows:,} rows\n", flush=True)
    failures = []
    for case in cases:
        try:
            result = trial.in_own_process(run, case, workloads[case.make].result(), options)
            print(f"{case.name}: {result}", flush=True)
        except Exception:
            traceback.print_exc()
            failures.append(case.name)
    if failures:
        raise SystemExit(f"These failed: {'; '.join(failures)}")


if __name__ == "__main__":
    main()
