"""A dropped batch stays intact for work that was queued before. The simulated GPU can hold such
work up for as long as a test likes."""

import threading

import numpy as np
import pytest

import stoker
from helpers import eventually, run_python, to_numpy
from stoker._core import PendingRead

pytestmark = pytest.mark.usefixtures("simulated_gpu")


def ids_of(reads):
    return np.frombuffer(b"".join(read.finish() for read in reads), np.int64)


@pytest.mark.parametrize("batch_size", [10_000, 200_000])
def test_batches_are_intact_when_the_model_runs_far_behind(wide, batch_size):
    reads, timers = [], []
    with stoker.Loader(wide, batch_size, "id", memory="12MiB", device="cuda") as loader:
        for ids in loader:
            reads.append(PendingRead(ids))
            timers.append(threading.Timer(0.1, reads[-1].finish))
            timers[-1].start()
    for timer in timers:
        timer.join()
    assert np.array_equal(ids_of(reads), np.arange(2_000_000))


def test_neither_batches_nor_idling_wait_for_unrelated_work(wide):
    other = stoker.Loader(wide, 5, "id", device="cuda").peek()
    unrelated = PendingRead(other)
    with stoker.Loader(wide, 100_000, "id", idle_timeout=0.05, device="cuda") as loader:
        batches = iter(loader)
        kept = [next(batches) for _ in range(10)]
        assert eventually(lambda: loader.stats().device_bytes == 0)
        kept += batches
    assert np.array_equal(np.concatenate([to_numpy(ids) for ids in kept]), np.arange(2_000_000))
    assert ids_of([unrelated]).tolist() == [0, 1, 2, 3, 4]


def test_memory_goes_back_only_once_dropped_batches_have_been_read(wide, simulated_gpu):
    before = simulated_gpu.used_bytes()
    with stoker.Loader(wide, 300_000, "id", device="cuda") as loader:
        batches = list(loader)
    reads = [PendingRead(ids) for ids in batches]
    del batches
    assert not eventually(lambda: simulated_gpu.used_bytes() < 8 * 2_000_000, seconds=0.5)
    assert np.array_equal(ids_of(reads), np.arange(2_000_000))
    assert eventually(lambda: simulated_gpu.used_bytes() <= before)


def test_a_process_may_end_while_work_reads_a_dropped_batch(wide):
    script = """
        import ctypes, sys, stoker
        with stoker.Loader(sys.argv[1], 300_000, "id", device="cuda") as loader:
            read = stoker._core.PendingRead(loader.peek())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(read))  # So that it never finishes.
        print("done")
    """
    assert run_python(script, wide) == "done"
