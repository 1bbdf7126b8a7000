"""Measures one contender. Each gets a process of its own, so that its memory is its own."""

import argparse
import multiprocessing
import os
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import checksum
import contenders
import gauges
from criteo import Part

_Returned = TypeVar("_Returned")


@dataclass(frozen=True)
class Case:
    name: str
    contender: Callable[..., Iterable[contenders.Batch]]
    layout: str = "default"
    batch_size: int = 65_536
    options: dict[str, Any] = field(default_factory=dict)
    #: How many of the workload's files to read, if not all.
    files: int | None = None
    is_baseline: bool = False

    @property
    def is_ceiling(self) -> bool:
        return self.contender is contenders.read_and_upload


@dataclass(frozen=True)
class Result:
    rows: int
    rows_per_second: list[float]
    first_batch_seconds: float
    device_growth: int
    host_growth: int
    #: After the first batch.
    seconds_a_batch: float

    @property
    def rate(self) -> float:
        return statistics.median(self.rows_per_second)

    def __str__(self) -> str:
        rates = ", ".join(f"{rate / 1e6:.2f}" for rate in sorted(self.rows_per_second))
        return (
            f"{rates} M rows/s; first batch {self.first_batch_seconds:.3f} s, "
            f"then {self.seconds_a_batch * 1e6:.1f} us; "
            f"GPU {self.device_growth / gauges.MIB:.0f}, "
            f"host {self.host_growth / gauges.MIB:.0f} MiB"
        )


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def _start_gpu(uses_jax: bool) -> Callable[[], object]:
    """Makes the CUDA context, which is no loader's cost. Returns what waits for the GPU."""
    import torch

    torch.zeros(1, device="cuda")
    if uses_jax:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["JAX_ENABLE_X64"] = "true"
        import jax

        jax.numpy.zeros(1).block_until_ready()
    return torch.cuda.synchronize


def _as_three_tensors(case: Case, batch: Any) -> Any:
    if case.contender not in (contenders.stoker_jax, contenders.stoker_forty):
        return batch
    import torch

    if case.contender is contenders.stoker_jax:
        return tuple(map(torch.from_dlpack, batch))
    *columns, label = batch.values()
    return torch.stack(columns[:13], 1), torch.stack(columns[13:], 1).long(), label


def _verify(case: Case, batches: Iterable[contenders.Batch], parts: list[Part]) -> None:
    rows = total = 0
    for delivered in batches:
        batch = _as_three_tensors(case, delivered)
        rows += len(batch[2])
        total += checksum.of_batch(batch)
    expected = sum(part.rows for part in parts), sum(part.checksum for part in parts) % 2**64
    if (rows, total % 2**64) != expected:
        raise AssertionError(f"{case.name} delivered other rows than the workload's")


def _measure(case: Case, parts: list[Part], on_gpu: bool, passes: int) -> Result:
    """One pass watches memory and the first batch, one checks every row, and the rest are timed."""
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    wait = _start_gpu(case.contender is contenders.stoker_jax) if on_gpu else lambda: None
    rows = sum(part.rows for part in parts)

    def batches() -> Iterable[contenders.Batch]:
        return case.contender([part.path for part in parts], case.batch_size, **case.options)

    def time_pass() -> tuple[float, float]:
        start = time.perf_counter()
        first = 0.0
        for _ in batches():
            first = first or time.perf_counter() - start
        wait()
        return first, time.perf_counter() - start

    with gauges.Growth(on_gpu) as growth:
        first_batch, _ = time_pass()
    if not case.is_ceiling:
        _verify(case, batches(), parts)
    times = [time_pass() for _ in range(passes)]
    rates = [rows / whole for _, whole in times]
    later = statistics.median(whole - first for first, whole in times) * case.batch_size / rows
    return Result(rows, rates, first_batch, growth.device, growth.host, later)


def torch_context() -> multiprocessing.context.BaseContext:
    """Its processes are forked from one that has only imported PyTorch, which takes seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch"])
    return context


def in_own_process(function: Callable[..., _Returned], *arguments: Any) -> _Returned:
    with ProcessPoolExecutor(1, torch_context()) as process:
        return process.submit(function, *arguments).result()


def run(case: Case, parts: list[Part], on_gpu: bool, passes: int) -> Result:
    return in_own_process(_measure, case, parts[: case.files], on_gpu, passes)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """With the arguments that every benchmark of cases takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    parser.add_argument("--passes", type=int, default=3, help="timed; the median is reported")
    parser.add_argument("--distinct", type=int, help="files; the rest are hard links of them")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the cases' names")
    return parser
