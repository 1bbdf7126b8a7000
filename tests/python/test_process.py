"""Signals, forks, threads and exit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import stoker
from helpers import run_interrupted, run_python


def test_importing_leaves_cuda_and_frameworks_alone():
    script = """
        import sys, stoker
        print("libcuda.so" in open("/proc/self/maps").read(), {"torch", "jax"} & set(sys.modules))
    """
    assert run_python(script) == "False set()"


def test_signal_handlers_run_during_a_wait_and_can_interrupt_it(wide, device):
    # A window of one row makes the batch take far longer than the test does.
    setup = """
        import sys, stoker
        loader = stoker.Loader(
            sys.argv[1], 2_000_000, shuffle=True, shuffle_rows=1, device=sys.argv[2], threads=2
        )
    """
    script = """
        try:
            next(iter(loader))
        except KeyboardInterrupt:
            print(loader.stats().batches)
    """
    assert run_interrupted(setup, script, wide, device) == "0 0"


def test_exit_with_live_iterators_batches_and_daemon_threads(wide, device):
    script = """
        import sys, threading, stoker
        make = lambda: stoker.Loader(sys.argv[1], 1000, repeat=True, device=sys.argv[2])
        batches = iter(make())
        batch = next(batches)
        started = threading.Event()
        def consume():
            for _ in make():
                started.set()
        threading.Thread(target=consume, daemon=True).start()
        started.wait()
        print("done")
    """
    assert run_python(script, wide, device) == "done"


FORK = """
    import os, sys, stoker
    loader = stoker.Loader(sys.argv[1], 100_000, "id", device=sys.argv[2], memory="16MiB")
    batches = iter(loader)
    held = next(batches)
    if os.fork() == 0:
        del held
        try:
            print(sum(map(len, batches)), flush=True)
        except stoker.Error as error:
            print(error, flush=True)
        sys.exit()
    assert os.wait()[1] == 0
    print(sum(map(len, batches)))
"""


def test_a_forked_child_goes_on_from_the_same_position(wide):
    assert run_python(FORK, wide, "cpu").split() == ["1900000", "1900000"]


@pytest.mark.gpu
def test_a_forked_child_is_told_that_it_cannot_use_the_gpu(wide):
    child, parent = run_python(FORK, wide, "cuda").splitlines()
    assert "use the 'spawn' start method" in child
    assert parent == "1900000"


def test_threads_may_share_an_iterator(numbered):
    batches = iter(stoker.Loader(numbered(50_000), 10, "id", shuffle=True, shuffle_rows=999))
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda _: [row for batch in batches for row in batch.tolist()], range(4))
    assert sorted(row for part in parts for row in part) == list(range(50_000))
