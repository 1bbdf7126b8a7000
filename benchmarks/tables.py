"""Make the table workload, run Stoker and the baselines on it, check every row, print a table.

With a GPU the workload is one day of Criteo, 12.6 GB a layout. Without, it is two files of that.
"""

import importlib.util
import os
import re
import sys
from typing import Any

import contenders
import criteo
import trial
from gauges import MIB
from trial import Case, Result

SHUFFLED = {"shuffle": True, "memory": "256MiB"}


def stoker(name: str, layout: str = "default", batch_size: int = 65_536, **options: Any) -> Case:
    files = options.pop("files", None)
    contender = options.pop("contender", contenders.stoker_torch)
    return Case(f"Stoker, {name}", contender, layout, batch_size, SHUFFLED | options, files)


def ceiling(layout: str, threads: int, files: int | None = None) -> Case:
    name = f"Read and upload only, `{layout}`, {threads} threads"
    return Case(name, contenders.read_and_upload, layout, options={"threads": threads}, files=files)


GPU_CASES = [
    stoker("256 MiB, 8 threads", threads=8),
    Case("Tuned pyarrow", contenders.pyarrow_tuned_gpu, is_baseline=True),
    ceiling("default", 8),
    stoker("64 MiB, batch 8,192", batch_size=8192, memory="64MiB", files=2),
    stoker("2 threads", threads=2),
    ceiling("default", 2, files=6),
    stoker("batch 1,024", batch_size=1024, files=2),
    stoker("batch 1,024, 40 tensors", batch_size=1024, files=1, contender=contenders.stoker_forty),
    stoker("batch 1,024, to JAX", batch_size=1024, files=1, contender=contenders.stoker_jax),
    stoker("`huge-groups`", "huge-groups"),
    stoker("`plain`, 8 threads", "plain", threads=8),
    ceiling("plain", 8),
    stoker("`zstd`, 8 threads", "zstd", threads=8),
    Case("Tuned pyarrow, `zstd`", contenders.pyarrow_tuned_gpu, "zstd", is_baseline=True),
    stoker("256 MiB"),
    stoker("512 MiB", memory="512MiB"),
    stoker("128 MiB, batch 8,192", batch_size=8192, memory="128MiB", files=8),
    Case("pyarrow `iter_batches`", contenders.pyarrow_simple_gpu, files=1, is_baseline=True),
    stoker("in order", shuffle=False),
    stoker("one file", files=1),
    stoker("to JAX", contender=contenders.stoker_jax, files=8),
    stoker("`huge-groups`, 64 MiB, batch 8,192", "huge-groups", 8192, memory="64MiB", files=2),
]
CPU_CASES = [
    Case("Stoker, in order", contenders.stoker_numpy),
    Case("Stoker, shuffled", contenders.stoker_numpy, options=SHUFFLED),
    Case("Polars", contenders.polars_cpu, is_baseline=True),
    Case("pyarrow", contenders.pyarrow_cpu, is_baseline=True),
    Case("DuckDB", contenders.duckdb_cpu, is_baseline=True),
    Case("Ray Data", contenders.ray_cpu, is_baseline=True),
    Case("Merlin", contenders.merlin_cpu, is_baseline=True),
]
OPTIONAL_PACKAGES = {
    contenders.stoker_jax.__name__: "jax",
    contenders.polars_cpu.__name__: "polars",
    contenders.duckdb_cpu.__name__: "duckdb",
    contenders.ray_cpu.__name__: "ray",
    contenders.merlin_cpu.__name__: "merlin",
}


def is_runnable(case: Case) -> bool:
    package = OPTIONAL_PACKAGES.get(case.contender.__name__)
    if package and importlib.util.find_spec(package) is None:
        print(f"Leaving out '{case.name}': {package} is not installed", file=sys.stderr)
        return False
    return True


def print_table(results: list[tuple[Case, Result]]) -> None:
    """A case is compared with the best baseline on its layout."""
    print(
        "| Case | M rows | M rows/s (range) | x best baseline | First batch, s | us a batch "
        "| GPU growth, MiB | Host growth, MiB |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for case, result in results:
        rates = [rate / 1e6 for rate in result.rows_per_second]
        best = max(
            (
                each.rate
                for rival, each in results
                if rival.is_baseline and rival.layout == case.layout
            ),
            default=0,
        )
        cells = (
            case.name,
            f"{result.rows / 1e6:.1f}",
            f"{result.rate / 1e6:.1f} ({min(rates):.1f} to {max(rates):.1f})",
            f"{result.rate / best:.2f}" if best else "",
            f"{result.first_batch_seconds:.3f}",
            f"{result.seconds_a_batch * 1e6:,.1f}",
            f"{result.device_growth / MIB:,.0f}",
            f"{result.host_growth / MIB:,.0f}",
        )
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = trial.make_parser(__doc__)
    parser.add_argument("--files", type=int, help="each has 1/24 of a day, unless --rows is given")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--layout", choices=criteo.LAYOUTS, help="runs every case on this one")
    options = parser.parse_args()

    on_gpu = options.device == "cuda" if options.device else trial.has_gpu()
    files = options.files or (criteo.DAY_FILES if on_gpu else 2)
    rows = options.rows or criteo.DAY_ROWS * files // criteo.DAY_FILES
    results = []
    for case in GPU_CASES if on_gpu else CPU_CASES:
        if not re.search(options.only, case.name) or not is_runnable(case):
            continue
        layout = options.layout or case.layout
        folder = options.data / f"{layout}-{rows}-{files}"
        parts = criteo.make(folder, rows, files, layout, distinct=options.distinct)
        result = trial.run(case, parts, on_gpu, options.passes)
        results.append((case, result))
        print(f"{case.name}: {result}", file=sys.stderr, flush=True)
    print(
        f"\n{'GPU' if on_gpu else 'CPU'}, {len(os.sched_getaffinity(0))} cores; checksums match\n"
    )
    print_table(results)


if __name__ == "__main__":
    main()
