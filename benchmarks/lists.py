"""Run Stoker on multi-hot rows, beside scalar rows and tuned pyarrow, and check every row.

A file has 1 Mi multi-hot rows or 8 M scalar ones, which is about 1 GB decoded. Decoded bytes are
four for each number in the file. Delivered bytes are the batch's, with its int64 ids and offsets.
"""

import os
import re
import sys
from typing import Any

import contenders
import criteo
import list_contenders
import multi_hot
import trial
from gauges import MIB
from trial import Case, Result

SCALAR = "default"
#: MLPerf's batch of 65,536 over 8 GPUs. It has about the bytes of a batch of scalar rows.
BATCH_SIZE = 8192
ORDERS: dict[str, dict[str, Any]] = {
    "in order": {"memory": "256MiB"},
    "shuffled": {"shuffle": True, "memory": "256MiB"},
}


def make_cases(on_gpu: bool) -> list[Case]:
    scalars = contenders.stoker_torch if on_gpu else contenders.stoker_numpy
    lists = list_contenders.stoker_torch if on_gpu else list_contenders.stoker_numpy
    pyarrow = list_contenders.pyarrow_gpu if on_gpu else list_contenders.pyarrow_cpu
    cases = [Case(f"Stoker, scalar, {order}", scalars, options=ORDERS[order]) for order in ORDERS]
    for layout in ("fixed", "varied"):
        for order, options in ORDERS.items():
            cases.append(Case(f"Stoker, {layout}, {order}", lists, layout, BATCH_SIZE, options))
        cases.append(
            Case(f"Tuned pyarrow, {layout}", pyarrow, layout, BATCH_SIZE, is_baseline=True)
        )
    return cases


def bytes_per_second(case: Case, result: Result, file_bytes: int) -> tuple[float, ...]:
    """Stored, decoded, and delivered."""
    ids, offsets = (26, 0) if case.layout == SCALAR else (sum(multi_hot.LENGTHS), 26)
    row = (file_bytes / result.rows, 4 * (14 + ids), 4 * 14 + 8 * (ids + offsets))
    return tuple(result.rate * size for size in row)


def print_table(results: list[tuple[Case, Result]], file_bytes: dict[str, int]) -> None:
    """Multi-hot rows are compared with scalar rows in the same order."""
    pyarrow = {case.layout: result.rate for case, result in results if case.is_baseline}
    scalar = {
        "shuffle" in case.options: bytes_per_second(case, result, file_bytes[SCALAR])
        for case, result in results
        if case.layout == SCALAR
    }
    print(
        "| Case | M rows/s (range) | GB/s stored, decoded, delivered | x scalar, likewise "
        "| x tuned pyarrow | GPU growth, MiB | Host growth, MiB |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for case, result in results:
        rates = [rate / 1e6 for rate in result.rows_per_second]
        own = bytes_per_second(case, result, file_bytes[case.layout])
        theirs = () if case.is_baseline else scalar.get("shuffle" in case.options, ())
        cells = (
            case.name,
            f"{result.rate / 1e6:.2f} ({min(rates):.2f} to {max(rates):.2f})",
            ", ".join(f"{rate / 1e9:.2f}" for rate in own),
            ", ".join(f"{one / other:.2f}" for one, other in zip(own, theirs, strict=False)),
            f"{result.rate / pyarrow[case.layout]:.2f}" if case.layout in pyarrow else "",
            f"{result.device_growth / MIB:,.0f}",
            f"{result.host_growth / MIB:,.0f}",
        )
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = trial.make_parser(__doc__)
    parser.add_argument("--files", type=int, default=contenders.CORES, help="default: one a core")
    parser.add_argument("--rows", type=int, default=2**20, help="multi-hot rows in each file")
    options = parser.parse_args()

    on_gpu = options.device == "cuda" if options.device else trial.has_gpu()
    results, file_bytes = [], {}
    for case in make_cases(on_gpu):
        if not re.search(options.only, case.name):
            continue
        if case.layout == SCALAR:
            parts = criteo.make_day(options.data, options.files, SCALAR, options.distinct)
        else:
            rows = options.rows * options.files
            folder = options.data / f"{case.layout}-{rows}-{options.files}"
            parts = multi_hot.make(folder, rows, options.files, case.layout, options.distinct)
        file_bytes[case.layout] = sum(os.path.getsize(part.path) for part in parts)
        result = trial.run(case, parts, on_gpu, options.passes)
        results.append((case, result))
        print(f"{case.name}: {result}", file=sys.stderr, flush=True)
    print(
        f"\n{'GPU' if on_gpu else 'CPU'}, {len(os.sched_getaffinity(0))} cores; checksums match\n"
    )
    print_table(results, file_bytes)


if __name__ == "__main__":
    main()
