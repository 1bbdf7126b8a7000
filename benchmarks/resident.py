"""Time the epochs of Criteo rows that fit in the budget, and so are read and decoded only once.

The peer holds the finished tensors on the device, and indexes them with `torch.randperm`. This is
the only benchmark that uses decoded rows twice.
"""

import functools
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator

import torch

import checksum
import criteo
import stoker.torch
import trial
from contenders import FEATURES, Batch
from gauges import MIB


def as_tensors(batch: Batch) -> Batch:
    dense, sparse, label = map(torch.from_dlpack, batch)
    return dense, sparse, label


class Indexed:
    def __init__(self, batches: Iterable[Batch], batch_size: int) -> None:
        self._tensors = [torch.cat(parts) for parts in zip(*map(as_tensors, batches), strict=True)]
        self._batch_size = batch_size

    def __iter__(self) -> Iterator[Batch]:
        dense, sparse, label = self._tensors
        for rows in torch.split(torch.randperm(len(label), device=label.device), self._batch_size):
            yield dense.index_select(0, rows), sparse.index_select(0, rows), label[rows]


def time_epochs(
    batches: Iterable[Batch], seconds: float, wait: Callable[[], object]
) -> tuple[float, float]:
    """The seconds that an epoch takes, over at least one, and the cores that are busy meanwhile."""
    epochs, start, cpu = 0, time.perf_counter(), time.process_time()
    while epochs == 0 or time.perf_counter() - start < seconds:
        for _ in batches:
            pass
        epochs += 1
    wait()
    elapsed = time.perf_counter() - start
    return elapsed / epochs, (time.process_time() - cpu) / elapsed


def main() -> None:
    parser = trial.make_parser(__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--batch-size", type=int, default=65_536)
    parser.add_argument("--seconds", type=float, default=1, help="of later epochs, in each pass")
    options = parser.parse_args()
    device = options.device or ("cuda" if trial.has_gpu() else "cpu")
    # PyTorch knows nothing of the simulated GPU.
    is_simulated = device == "cuda" and os.environ.get("STOKER_SIMULATE_GPU") == "1"
    make = stoker.Loader if is_simulated else stoker.torch.Loader
    wait = torch.cuda.synchronize if device == "cuda" and not is_simulated else lambda: None
    rows = options.rows
    parts = criteo.make(options.data / f"default-{rows}-2", rows, 2, "default")
    dataset = stoker.Dataset([part.path for part in parts])
    decoded = rows * 4 * len(dataset.schema)
    load = functools.partial(make, dataset, options.batch_size, FEATURES, device=device)

    def time_later_epochs(name: str, batches: Iterable[Batch]) -> str:
        passes = [time_epochs(batches, options.seconds, wait) for _ in range(options.passes)]
        rates = sorted(rows / seconds / 1e6 for seconds, _ in passes)
        cores = statistics.median(cores for _, cores in passes)
        total = sum(checksum.of_batch(as_tensors(batch)) for batch in batches)
        if (total - sum(part.checksum for part in parts)) % 2**64:
            raise AssertionError(f"{name} delivered other rows than the workload's")
        return (
            f"{statistics.median(rates):,.1f} ({rates[0]:,.1f} to {rates[-1]:,.1f}) | {cores:.2f}"
        )

    with load() as loader:  # This also starts the device, and fills the page cache.
        peer = Indexed(loader, options.batch_size)
    print(
        f"{rows:,} rows, which take {decoded / MIB:,.0f} MiB decoded\n\n"
        "| Case | First epoch, M rows/s | Later epochs (range) | Cores busy "
        "| Gathering, us a batch |\n|---|--:|--:|--:|--:|"
    )
    # The shuffle is uniform only where the rows take at most half of the budget.
    for order, shuffle, memory in [
        ("uniform shuffle", True, 3 * decoded),
        ("partial shuffle", True, decoded * 19 // 10),
        ("in order", False, 3 * decoded),
    ]:
        name = f"Stoker, {order}, in {memory / MIB:,.0f} MiB"
        if not re.search(options.only, name):
            continue
        with load(shuffle=shuffle, memory=memory) as loader:
            if not loader.explain().keeps_rows:
                print(f"| {name} | The rows do not fit | | | |")
                continue
            first, _ = time_epochs(loader, 0, wait)
            before = loader.stats()
            later = time_later_epochs(name, loader)
            after = loader.stats()
        if after.bytes_read != before.bytes_read:
            raise AssertionError(f"{name} read its files again")
        gathering = (after.gather_seconds - before.gather_seconds) / (
            after.batches - before.batches
        )
        print(
            f"| {name} | {rows / first / 1e6:,.1f} | {later} | {gathering * 1e6:,.0f} |", flush=True
        )
    if re.search(options.only, name := "PyTorch, indexing by `randperm`"):
        print(f"| {name} | | {time_later_epochs(name, peer)} | |")


if __name__ == "__main__":
    main()
