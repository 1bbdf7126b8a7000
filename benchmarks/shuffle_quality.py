"""Shuffle sorted data in the default budget, beside a true shuffle and a 10,000-row buffer.

Each order is judged by the distinct labels in a batch, and by the held-out accuracy of a linear
model after one epoch of plain SGD. Stoker's epochs are timed while nothing else runs.
"""

import argparse
import io
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import stoker
from gauges import MIB

BUDGET = 256 * MIB
BUFFER_ROWS = 10_000
LEARNING_RATE = 0.1
HELD_OUT_ROWS = 50_000
#: The norm of each class's mean, in noise of unit variance. No model can score much over 81%.
SEPARATION = 2.5
FLOATS = [f"f{i}" for i in range(300)]


@dataclass(frozen=True)
class Workload:
    """Rows that are sorted by `label`, with equally many of each."""

    name: str
    description: str
    write: Callable[["Workload"], None]
    feature: Callable[[], Any]
    rows: int
    labels: int
    batch_size: int = 256
    #: The number of the model's inputs, or 0 if none is trained.
    width: int = 0
    data: Path = Path()

    @property
    def folder(self) -> Path:
        return self.data / f"sorted-{self.name}-{self.rows}"

    def labels_of(self, rows: np.ndarray) -> np.ndarray:
        return (rows.astype(np.int64) * self.labels // self.rows).astype(np.int32)

    def draw_inputs(self, labels: np.ndarray, seed: int) -> np.ndarray:
        directions = np.random.default_rng(0).standard_normal((self.width, self.labels))
        means = SEPARATION * np.linalg.qr(directions)[0].T.astype(np.float32)
        inputs = np.random.default_rng(seed).standard_normal((len(labels), self.width), np.float32)
        for first in range(0, len(labels), 4096):
            inputs[first : first + 4096] += means[labels[first : first + 4096]]
        return inputs

    def stored_inputs(self) -> Any:
        return np.load(self.folder / "_inputs.npy", mmap_mode="r").view(np.ndarray)


def write_inputs(workload: Workload) -> None:
    labels = workload.labels_of(np.arange(workload.rows))
    inputs = workload.draw_inputs(labels, seed=1)
    np.save(workload.folder / "_inputs.npy", inputs)
    if workload.width == len(FLOATS):
        blocks = np.array_split(inputs, len(inputs) // 1024 + 1)  # Each stays in the cache.
        columns = np.empty(inputs.shape[::-1], np.float32)
        np.concatenate([block.T for block in blocks], axis=1, out=columns)
        table = dict(zip(FLOATS, columns, strict=True))
    else:
        table = {"embedding": pa.FixedSizeListArray.from_arrays(inputs.ravel(), workload.width)}
    pq.write_table(pa.table(table | {"label": labels}), workload.folder / "0.parquet")


def write_events(workload: Workload) -> None:
    random, rows = np.random.default_rng(0), workload.rows
    columns = {
        "label": workload.labels_of(np.arange(rows)),
        "user": random.integers(0, 10_000_000, rows),
        "amount": random.random(rows, np.float32),
    }
    pq.write_table(pa.table(columns), workload.folder / "0.parquet")


def write_images(workload: Workload) -> None:
    """Row groups of 100, as on Hugging Face. A comment in each JPEG makes it unique."""
    pixels = np.random.default_rng(0).integers(0, 256, (320, 320, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92, comment=b"00000000")
    jpeg = file.getvalue()
    for first in range(0, workload.rows, 1000):
        rows = np.arange(first, min(first + 1000, workload.rows))
        images = [jpeg.replace(b"00000000", b"%08d" % row, 1) for row in rows]
        table = pa.table({"image": images, "label": workload.labels_of(rows)})
        pq.write_table(table, workload.folder / f"{first}.parquet", row_group_size=100)


WORKLOADS = [
    Workload(
        "floats",
        "300 float columns",
        write_inputs,
        partial(stoker.Stack, FLOATS),
        rows=5 * BUDGET // (300 * 4),
        labels=10,
        width=300,
    ),
    Workload(
        "embeddings",
        "768-float embeddings",
        write_inputs,
        partial(stoker.Column, "embedding"),
        rows=5 * BUDGET // (768 * 4),
        labels=10,
        width=768,
    ),
    Workload(
        "events",
        "Narrow rows, labelled by day",
        write_events,
        partial(tuple, ["user", "amount"]),
        rows=20_000_000,
        labels=100,
        batch_size=4096,
    ),
    Workload(
        "images",
        "JPEGs of 100 KB in Parquet",
        write_images,
        partial(stoker.Image, "image", size=32),
        rows=15_000,
        labels=150,
    ),
]


def make(workload: Workload) -> None:
    if not (marker := workload.folder / "_SUCCESS").exists():
        workload.folder.mkdir(parents=True, exist_ok=True)
        workload.write(workload)
        marker.touch()


def true_shuffle(rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(rows)


def buffer_shuffle(rows: int, seed: int) -> np.ndarray:
    """As in tf.data: each new row takes the slot of a random one, which is delivered."""
    random, size = np.random.default_rng(seed), min(BUFFER_ROWS, rows)
    filling, draining = np.arange(size), random.permutation(size)
    slots = np.concatenate([filling, random.integers(0, size, rows - size), draining])
    by_slot = np.argsort(slots.astype(np.uint16), kind="stable")
    displaced = np.empty_like(by_slot)
    displaced[by_slot[1:]] = by_slot[:-1]
    return displaced[size:]


def accuracy_after(workload: Workload, order: np.ndarray) -> float:
    """Of multinomial logistic regression, from zero weights."""
    inputs, labels = workload.stored_inputs(), workload.labels_of(order)
    weights = np.zeros((workload.width, workload.labels), np.float32)
    bias = np.zeros(workload.labels, np.float32)
    for first in range(0, len(order), workload.batch_size):
        batch = slice(first, first + workload.batch_size)
        values = inputs[order[batch]]
        logits = values @ weights + bias
        errors = np.exp(logits - logits.max(1, keepdims=True))
        errors /= errors.sum(1, keepdims=True)
        errors[np.arange(len(values)), labels[batch]] -= 1
        errors *= LEARNING_RATE / workload.batch_size
        weights -= values.T @ errors
        bias -= errors.sum(0)
    truth = np.arange(HELD_OUT_ROWS) % workload.labels
    guesses = (workload.draw_inputs(truth, seed=2) @ weights + bias).argmax(1)
    return float(np.mean(guesses == truth))


def judge(workload: Workload, order: np.ndarray) -> tuple[float, float]:
    """The mean number of labels in a full batch, and the accuracy."""
    if not np.array_equal(np.bincount(order), np.ones(workload.rows)):
        raise AssertionError(f"an order of '{workload.name}' does not have each row once")
    size = workload.batch_size
    batches = np.sort(workload.labels_of(order[: len(order) // size * size]).reshape(-1, size))
    distinct = 1 + np.count_nonzero(np.diff(batches)) / len(batches)
    return float(distinct), accuracy_after(workload, order) if workload.width else np.nan


def judge_baseline(
    workload: Workload, shuffle: Callable[[int, int], np.ndarray], seed: int
) -> tuple[float, float]:
    return judge(workload, shuffle(workload.rows, seed))


@dataclass(frozen=True)
class Epoch:
    order: np.ndarray
    rows_per_second: float
    #: Over the size of the files.
    bytes_read: float


def read_epoch(workload: Workload, shuffle: Any, seed: int, options: argparse.Namespace) -> Epoch:
    keep: Callable[[Any], Any] = np.copy
    to_host: Callable[[list[Any]], Any] = np.concatenate
    if options.device == "cuda":
        import torch

        keep, to_host = (
            lambda array: torch.from_dlpack(array).clone(),
            lambda tensors: torch.cat(tensors).cpu().numpy(),
        )
    dataset, indices = stoker.Dataset(workload.folder), []
    with stoker.Loader(
        dataset,
        workload.batch_size,
        (stoker.RowIndex(), "label", workload.feature()),
        shuffle=shuffle,
        seed=seed,
        device=options.device,
        memory=None if options.scale == 1 else int(BUDGET * options.scale),
    ) as loader:
        start = time.perf_counter()
        for batch in loader:
            indices.append(keep(batch[0]))
        order = to_host(indices)
        seconds, bytes_read = time.perf_counter() - start, loader.stats().bytes_read
    rows = order[-len(indices[-1]) :]
    if not np.array_equal(to_host([keep(batch[1])]), workload.labels_of(rows)) or (
        workload.width
        and not np.array_equal(to_host([keep(batch[2])]), workload.stored_inputs()[rows])
    ):
        raise AssertionError(f"the last batch of '{workload.name}' has other values than its rows")
    return Epoch(order.astype(np.int32), len(order) / seconds, bytes_read / dataset.file_bytes)


def compare(workload: Workload, pool: Executor, options: argparse.Namespace) -> None:
    seeds = range(options.seeds)
    epochs = {"Stoker": [read_epoch(workload, True, seed, options) for seed in seeds]}
    if options.full:
        epochs['Stoker, `shuffle="full"`, one seed'] = [read_epoch(workload, "full", 0, options)]
    verdicts = {
        name: [pool.submit(judge, workload, epoch.order) for epoch in runs]
        for name, runs in epochs.items()
    }
    baselines = {"A true shuffle": true_shuffle, f"A {BUFFER_ROWS:,}-row buffer": buffer_shuffle}
    for name, shuffle in baselines.items():
        verdicts[name] = [pool.submit(judge_baseline, workload, shuffle, seed) for seed in seeds]
    data = f"{workload.description}; {workload.rows:,} rows in batches of {workload.batch_size:,}"
    for name, futures in verdicts.items():
        distinct, accuracy = np.array([future.result() for future in futures]).T
        cells = [data, name, f"{distinct.mean():.1f} of {workload.labels}", "", "", ""]
        if workload.width:
            cells[3] = f"{accuracy.mean():.1%} ({accuracy.min():.1%} to {accuracy.max():.1%})"
        if runs := epochs.get(name):
            cells[4] = f"{np.median([epoch.rows_per_second for epoch in runs]):,.0f}"
            cells[5] = f"{np.mean([epoch.bytes_read for epoch in runs]):.2f}"
        print(f"| {' | '.join(cells)} |", flush=True)
        data = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--scale", type=float, default=1, help="of the rows and the budget")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--full", action=argparse.BooleanOptionalAction, default=True)
    names = ", ".join(workload.name for workload in WORKLOADS)
    parser.add_argument("--only", default="", metavar="REGEX", help=f"of {names}")
    options = parser.parse_args()

    workloads = [
        replace(workload, rows=int(workload.rows * options.scale), data=options.data)
        for workload in WORKLOADS
        if re.search(options.only, workload.name)
    ]
    cores = len(os.sched_getaffinity(0))
    os.environ["OMP_NUM_THREADS"] = "1"  # Each model trains on one core.
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(make, workloads))
        print(
            f"{options.device}, {cores} cores, {BUDGET * options.scale / MIB:.0f} MiB, "
            f"{options.seeds} seeds\n\n| Data | Order | Labels in a batch | Accuracy | Rows/s "
            "| Bytes read / file bytes |\n|---|---|--:|--:|--:|--:|",
            flush=True,
        )
        for workload in workloads:
            try:
                compare(workload, pool, options)
            except stoker.BudgetError as error:  # Pages and dictionaries do not shrink with it.
                print(f"| {workload.description} | {error} | | | | |", flush=True)


if __name__ == "__main__":
    main()
