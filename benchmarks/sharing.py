"""Show loaders sharing a nearly full GPU with a model, and what idle and dropped ones cost."""

import argparse
import gc
import itertools
import statistics
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
import torch

import criteo
import gauges
import stoker
import stoker.torch
from contenders import FEATURES, Batch
from gauges import MIB

BATCH_SIZE = 65_536
FREE_BYTES = 400 * MIB
IDLE_SECONDS = 1.0


class ClickModel(torch.nn.Module):
    """Embeddings and two perceptrons, in the manner of DLRM."""

    def __init__(self, table_rows: int = 100_000, width: int = 32) -> None:
        super().__init__()
        linear, relu = torch.nn.Linear, torch.nn.ReLU
        self.table_rows = table_rows
        self.starts = torch.arange(26, device="cuda") * table_rows
        self.tables = torch.nn.Embedding(26 * table_rows, width)
        self.bottom = torch.nn.Sequential(linear(13, 256), relu(), linear(256, width), relu())
        self.top = torch.nn.Sequential(
            linear(27 * width, 512), relu(), linear(512, 256), relu(), linear(256, 1)
        )

    def forward(self, dense: torch.Tensor, ids: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        embedded = self.tables(ids % self.table_rows + self.starts).flatten(1)
        logits = self.top(torch.cat([self.bottom(dense), embedded], dim=1)).squeeze(1)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, label.float())


class Job:
    def __init__(self) -> None:
        self.model = ClickModel().cuda()
        self.optimiser = torch.optim.SGD(self.model.parameters(), lr=0.05)

    def train(self, batches: Iterator[Batch], steps: int) -> int:
        taken = 0
        for batch in itertools.islice(batches, steps):
            self.optimiser.zero_grad(set_to_none=False)
            self.model(*batch).backward()
            self.optimiser.step()
            taken += 1
        return taken

    def validate(self, loader: Iterable[Batch]) -> float:
        """Rows a second, from the call to the result."""
        torch.cuda.synchronize()
        start, rows = time.perf_counter(), 0
        with torch.no_grad():
            loss = torch.zeros((), device="cuda")
            for batch in loader:
                loss += self.model(*batch)
                rows += len(batch[2])
        if not loss.isfinite():
            raise AssertionError("the validation loss is not finite")
        return rows / (time.perf_counter() - start)


def make_loader(dataset: stoker.Dataset, shuffle: bool, idle: float = 5.0) -> stoker.torch.Loader:
    return stoker.torch.Loader(
        dataset, BATCH_SIZE, FEATURES, shuffle=shuffle, memory="256MiB", idle_timeout=idle
    )


def validate_beside_training(dataset: stoker.Dataset, rounds: int) -> None:
    training, validation = dataset[len(dataset) // 4 :], dataset[: len(dataset) // 4]
    job = Job()

    def alone() -> float:
        with make_loader(validation, shuffle=False) as loader:
            return job.validate(loader)

    with make_loader(training, shuffle=True) as loader:
        job.train(iter(loader), 5)
    alone()
    time.sleep(0.1)
    ballast = torch.empty(
        torch.cuda.mem_get_info()[0] - FREE_BYTES, dtype=torch.uint8, device="cuda"
    )
    print(f"Free beside the model, with no loader: {torch.cuda.mem_get_info()[0] / MIB:.0f} MiB")

    rates: dict[str, list[float]] = {"alone": [], "training loader mid-epoch": []}
    for _ in range(rounds):
        rates["alone"].append(alone())
        with make_loader(training, shuffle=True) as loader:
            batches = iter(loader)
            steps = job.train(batches, 10)
            rates["training loader mid-epoch"].append(alone())
            steps += job.train(batches, 10)
            if steps != 20 or loader.step != 20:
                raise AssertionError("training did not go on from where it stood")
    del ballast
    medians = [statistics.median(each) for each in rates.values()]
    for (name, each), median in zip(rates.items(), medians, strict=True):
        spread = f"{min(each) / 1e6:.2f} to {max(each) / 1e6:.2f}"
        print(f"Validation, {name}: {median / 1e6:.2f} M rows/s ({spread})")
    print(f"Ratio: {medians[1] / medians[0]:.3f}; training then went on")


def resources() -> dict[str, int]:
    process = psutil.Process()
    return {
        "GPU MiB": gauges.device_bytes() // MIB,
        "host MiB": gauges.host_bytes() // MIB,
        "threads": process.num_threads(),
        "files": process.num_fds(),
    }


def growth_since(before: dict[str, int]) -> str:
    return ", ".join(f"{now - before[name]:+} {name}" for name, now in resources().items())


def wait_and_idle(dataset: stoker.Dataset) -> None:
    time.sleep(0.5)  # Batches dropped just now are freed in the background.
    before = resources()
    with make_loader(dataset, shuffle=True, idle=IDLE_SECONDS) as loader:
        batches = iter(loader)
        next(batches)
        time.sleep(0.2 * IDLE_SECONDS)
        for name in ("Waiting", "Idle"):
            start = time.process_time()
            time.sleep(0.5 * IDLE_SECONDS)
            share = (time.process_time() - start) / (0.5 * IDLE_SECONDS)
            print(f"{name}: {share:.2%} of a core, {growth_since(before)}")
            time.sleep(IDLE_SECONDS)


def drop_fifty(dataset: stoker.Dataset) -> None:
    before = resources()
    for _ in range(50):
        loader = make_loader(dataset[: 64 * BATCH_SIZE], shuffle=True)
        batches = iter(loader)
        for _ in range(len(loader) // 2):
            next(batches)
        del loader, batches
    gc.collect()
    time.sleep(0.1)
    print(f"Fifty loaders, half read and dropped: {growth_since(before)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--files", type=int, default=criteo.DAY_FILES)
    parser.add_argument("--distinct", type=int, help="files; the rest are hard links of them")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    parts = criteo.make_day(options.data, options.files, "default", options.distinct)
    dataset = stoker.Dataset([part.path for part in parts])
    validate_beside_training(dataset, options.rounds)
    torch.cuda.empty_cache()
    wait_and_idle(dataset)
    drop_fifty(dataset)


if __name__ == "__main__":
    main()
