"""Open and read more and more small files, and watch the time, memory and file handles."""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import gauges
import stoker
import trial
from gauges import MIB

ROWS = 100
COLUMNS = 10
FILES_IN_STEP = 5000
#: A limit holds throughout, where a count sees only the moments between batches.
SPARE_HANDLES = 64


def write_step(folder: Path, step: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in range(FILES_IN_STEP):
        rows = np.arange(ROWS) + (step * FILES_IN_STEP + file) * ROWS
        table = pa.table({f"c{column}": rows + column for column in range(COLUMNS)})
        pq.write_table(table, folder / f"part-{file:05}.parquet")


def measure(folders: list[Path]) -> list[str]:
    process = psutil.Process()
    handles = most_handles = process.num_fds()
    resource.setrlimit(resource.RLIMIT_NOFILE, (handles + SPARE_HANDLES,) * 2)
    with gauges.Growth(on_gpu=False) as growth:
        start = time.perf_counter()
        dataset = stoker.Dataset(folders)
        opened = time.perf_counter()
        opening_growth = growth.host
        total = 0
        for batch in stoker.Loader(dataset, 8192, "c0", shuffle=True):
            total += int(batch.sum())
            most_handles = max(most_handles, process.num_fds())
        end = time.perf_counter()
    if total != sum(range(len(folders) * FILES_IN_STEP * ROWS)):
        raise AssertionError("the loader delivered other rows than the files'")
    return [
        f"{opened - start:.2f}",
        f"{end - opened:.2f}",
        f"{opening_growth / MIB:.0f}",
        f"{growth.host / MIB:.0f}",
        str(most_handles - handles),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    options = parser.parse_args()

    folders = [options.data / "small-files" / str(step) for step in range(4)]
    for step, folder in enumerate(folders):
        if len(list(folder.glob("*.parquet"))) < FILES_IN_STEP:
            write_step(folder, step)
    print(
        "| Files | Opening, s | An epoch, s | Growth once open, MiB | Most growth, MiB "
        "| Files open in the epoch |\n|--:|--:|--:|--:|--:|--:|"
    )
    for steps in (1, 2, 4):
        figures = trial.in_own_process(measure, folders[:steps])
        print(f"| {steps * FILES_IN_STEP:,} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
