"""Compare Stoker with cuDF on the same rows as different software writes them.

Stoker shuffles and makes batches of 65,536 on 8 threads, in 256 MiB. `cudf` only decodes, on four
streams with no memory limit, and `chunked` is its reader with a limit of 256 MiB.

A contender's first pass over a layout includes its setting up, and watches memory. The next passes
are timed, and the median is given. At the end, one more pass checks every row that Stoker delivers.
"""

import argparse
import contextlib
import faulthandler
import functools
import importlib.util
import json
import multiprocessing
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import contenders
import gauges
import trial
import writer_files
from gauges import MIB
from writer_contenders import CONTENDERS, Job, Stoker

Figures = dict[str, Any]
Step = Callable[[Job], Figures]
#: By case, and then by contender.
Results = dict[str, dict[str, Figures]]


@dataclass(frozen=True)
class Case:
    layout: str
    has_peers: bool = True
    batch_size: int = 65_536
    memory: str = "256MiB"


CASES = {
    **{
        name: Case(name)
        for name in ("numbers", "wide64", "duckdb", "polars", "spark", "raw", "gzip")
    },
    **{name: Case(name, has_peers=False) for name in ("tfrecord", "default", "huge-groups")},
    "64MiB": Case("default", has_peers=False, batch_size=8192, memory="64MiB"),
}


@functools.cache
def _bare_context_bytes(name: str) -> int:
    CONTENDERS[name].start_gpu()
    return gauges.device_bytes()


def _measure(name: str, seconds: float, job: Job) -> Figures:
    bare = _bare_context_bytes(name) if job.on_gpu else 0

    def beyond_context() -> int:
        return gauges.device_bytes() - bare if job.on_gpu else 0

    def time_pass(start: float) -> float:
        if (rows := contender.read()) != job.rows:
            raise AssertionError(f"{rows:,} rows came of {job.rows:,}")
        return time.perf_counter() - start

    # What earlier cases left, such as the code of kernels, counts against this one too.
    before = beyond_context()
    with gauges.Growth(job.on_gpu) as growth:
        start = time.perf_counter()
        contender = CONTENDERS[name](job)
        first = time_pass(start)
    stages, cpu = contender.stage_seconds(), time.process_time()
    times: list[float] = []
    while not times or sum(times) < seconds:
        times.append(time_pass(time.perf_counter()))
    figures = {
        "rows": job.rows,
        "rows_per_second": job.rows / statistics.median(times),
        "pass_seconds": times,
        "first_pass_seconds": first,
        "cores": (time.process_time() - cpu) / sum(times),
        "gpu_bytes": max(before + growth.device, beyond_context()),
        "gpu_bytes_before": before,
        "host_growth_bytes": growth.host,
        "stage_shares": {
            stage: (total - stages[stage]) / sum(times)
            for stage, total in contender.stage_seconds().items()
        },
    }
    contender.close()
    return figures


def _check(job: Job) -> Figures:
    with contextlib.closing(Stoker(job)) as contender:
        contender.check()
    return {"checked": True}


def _within(timeout: float, step: Step, job: Job) -> Figures:
    faulthandler.enable()
    faulthandler.dump_traceback_later(timeout, exit=True)
    try:
        return step(job)
    finally:
        faulthandler.cancel_dump_traceback_later()


def run(
    name: str, jobs: dict[str, Job], seconds: float, timeout: float
) -> Iterator[tuple[str, Figures]]:
    """Runs a contender's jobs in one process, which is replaced if a job fails or hangs."""
    measure = functools.partial(_measure, name, seconds)
    # Checks come last, since their kernels and tensors would count as Stoker's memory.
    steps: list[Step] = [measure, _check] if name == "stoker" else [measure]
    # Only Stoker's process has PyTorch, whose CUDA libraries need not be those that cuDF wants.
    context = trial.torch_context() if name == "stoker" else multiprocessing.get_context("spawn")
    pending = [(step, case) for step in steps for case in jobs]
    while pending:
        with ProcessPoolExecutor(1, context) as process:
            while pending:
                step, case = pending.pop(0)
                outcome = process.submit(_within, timeout, step, jobs[case])
                if error := outcome.exception():
                    traceback.print_exception(error)
                    pending = [each for each in pending if each[1] != case]
                    yield case, {"error": f"{type(error).__name__}: {error}"}
                    break
                yield case, outcome.result()


def _rate(figures: Figures | None) -> float:
    return 0 if not figures or "error" in figures else float(figures["rows_per_second"])


def _summary(figures: Figures | None) -> str:
    if not figures or "error" in figures:
        return "failed" if figures else ""
    memory = f" ({figures['gpu_bytes'] / MIB:,.0f} MiB)" if figures["gpu_bytes"] > 0 else ""
    return f"{_rate(figures) / 1e6:,.1f}{memory}"


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for cells in rows:
        print(f"| {' | '.join(cells)} |")


def print_results(results: Results, names: list[str]) -> None:
    def ratio(case: str, other: Figures | None) -> str:
        ours, theirs = _rate(results[case].get("stoker")), _rate(other)
        return f"{ours / theirs:.2f}" if ours and theirs else ""

    default = results.get("default", {}).get("stoker")
    print("\nM rows/s, and GPU memory beyond a bare context")
    _print_table(
        ["Case", *names, "Stoker over cuDF", "Over `default`"],
        [
            [
                f"`{case}`",
                *(_summary(each.get(name)) for name in names),
                ratio(case, each.get("cudf")),
                ratio(case, default),
            ]
            for case, each in results.items()
        ],
    )
    ours = {case: each["stoker"] for case, each in results.items() if _rate(each.get("stoker"))}
    if not ours:
        return
    print(
        "\nShares of Stoker's threads' time, in cases whose checksums all match. "
        "For Parquet on a GPU, decode and gather are kernels' time."
    )
    _print_table(
        ["Case", *next(iter(ours.values()))["stage_shares"], "Cores busy", "First pass, s"],
        [
            [
                f"`{case}`",
                *(f"{share:.0%}" for share in figures["stage_shares"].values()),
                f"{figures['cores']:.1f}",
                f"{figures['first_pass_seconds']:.2f}",
            ]
            for case, figures in ours.items()
        ],
    )


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--contenders",
        nargs="*",
        choices=CONTENDERS,
        help="default: Stoker, with cuDF if it can run and else pyarrow; none only writes files",
    )
    parser.add_argument("--seconds", type=float, default=0.4, help="of timed passes, at least")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one measurement")
    parser.add_argument("--spark-file", type=Path, help="Criteo rows that Spark wrote elsewhere")
    parser.add_argument("--json", type=Path, default=Path("build/writers.json"), help="for plot.py")
    return parser.parse_args()


def main() -> None:
    options = _parse_arguments()
    cases = {name: CASES[name] for name in options.cases}
    layouts = dict.fromkeys(case.layout for case in cases.values())
    parts = writer_files.make(options.data / "writers", layouts, options.spark_file)
    if options.contenders == []:
        return
    on_gpu = options.device == "cuda" if options.device else trial.in_own_process(trial.has_gpu)
    has_cudf = on_gpu and importlib.util.find_spec("pylibcudf") is not None
    names = options.contenders or ["stoker", *(["cudf", "chunked"] if has_cudf else ["pyarrow"])]
    if not has_cudf and {"cudf", "chunked"} & set(names):
        sys.exit("cuDF needs a GPU and the pylibcudf package")

    results: Results = {name: {} for name, case in cases.items() if case.layout in parts}
    report = {"on_gpu": on_gpu, "cores": contenders.CORES, "results": results}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    for name in names:
        uses_gpu = on_gpu and name != "pyarrow"
        jobs = {
            key: Job(parts[case.layout], uses_gpu, case.batch_size, case.memory, key == "raw")
            for key, case in cases.items()
            if key in results and (case.has_peers or name == "stoker")
        }
        for key, figures in run(name, jobs, options.seconds, options.timeout):
            results[key].setdefault(name, {}).update(figures)
            options.json.write_text(json.dumps(report, indent=1))
            if "checked" not in figures:
                print(f"{name} on {key}: {_summary(figures)}", file=sys.stderr, flush=True)
    print_results(results, names)
    sys.exit(any("error" in figures for each in results.values() for figures in each.values()))


if __name__ == "__main__":
    main()
