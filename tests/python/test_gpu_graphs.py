"""CUDA graph captures survive whatever loaders and their batches do meanwhile."""

import contextlib
import gc
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import stoker
from helpers import eventually, run_python
from records import jpeg

torch = pytest.importorskip("torch")
import stoker.torch  # noqa: E402

pytestmark = pytest.mark.real_gpu

MODES = ["global", "thread_local", "relaxed"]


@contextlib.contextmanager
def capturing(mode, declared):
    """Undeclared, the capture is like one of a library that Stoker knows nothing of."""
    graph, counter = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
    methods = torch.cuda.CUDAGraph if declared else torch._C._CUDAGraph
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        pool = torch.cuda.graph_pool_handle()
        methods.capture_begin(graph, pool=pool, capture_error_mode=mode)
        try:
            counter += 1
            yield
            counter += 1
        finally:
            methods.capture_end(graph)
    graph.replay()
    assert counter.item() == 2


def on_another_thread(action):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


def has_janitor():
    names = []
    for thread in psutil.Process().threads():
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread.id}/comm") as file:
            names.append(file.read())
    return "stoker-janitor\n" in names


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", ["table", "images"])
def test_dropping_idling_closing_and_collecting_during_a_capture(wide, write_images, mode, source):
    def start(**options):
        if source == "table":
            loader = stoker.torch.Loader(wide, 300_000, "id", **options)
        else:
            path = write_images([jpeg(64, 64, seed) for seed in range(64)])
            loader = stoker.torch.Loader(path, 8, stoker.Image("image"), **options)
        batches = iter(loader)
        return loader, batches, [next(batches) for _ in range(3)]

    closed, _closed_batches, from_closed = start()
    forgotten = list(start())
    expected = next(forgotten[1]).cpu()
    _, batches, held = start(idle_timeout=0.5)
    with capturing(mode, declared=False):
        assert has_janitor()
        held.pop()
        on_another_thread(held.clear)
        from_closed.pop()
        closed.close()
        on_another_thread(from_closed.clear)
        forgotten.clear()
        gc.collect()
        # It ends once every loader is idle, and all memory has gone back to the driver.
        assert eventually(lambda: not has_janitor())
    assert torch.equal(next(batches).cpu(), expected)


@pytest.mark.parametrize("mode", MODES)
def test_batches_can_be_taken_during_pytorchs_captures(wide, mode):
    with stoker.torch.Loader(wide, 100_000, "id", memory="12MiB") as loader:
        batches = iter(loader)
        next(batches)
        with capturing(mode, declared=True):
            assert sum(map(len, itertools.islice(batches, 7))) == 700_000
            assert on_another_thread(lambda: sum(map(len, itertools.islice(batches, 7)))) == 700_000
        assert next(batches)[0].item() == 1_500_000


def test_captures_begin_at_any_moment_of_another_threads_loop(wide):
    stop = threading.Event()

    def consume(loader):
        return sum(1 for _ in itertools.takewhile(lambda _: not stop.is_set(), loader))

    with stoker.torch.Loader(wide, 300_000, "id", repeat=True) as loader:
        loader.peek()
        with ThreadPoolExecutor(1) as pool:
            taken = pool.submit(consume, loader)
            try:
                for mode in MODES * 100:
                    with capturing(mode, declared=True):
                        pass
            finally:
                stop.set()
        assert taken.result() > 0


def test_memory_is_not_reused_too_soon_while_no_event_may_be_recorded(wide):
    side, copies = torch.cuda.Stream(), torch.empty(2_000_000, dtype=torch.int64, device="cuda")
    scope = stoker._core.CaptureScope()
    with stoker.torch.Loader(wide, 200_000, "id", memory="12MiB") as loader:
        for step, ids in enumerate(loader):
            with torch.cuda.stream(side):
                torch.cuda._sleep(80_000_000)
                copies[step * 200_000 :][:200_000].copy_(ids)
    del scope
    side.synchronize()
    assert torch.equal(copies.cpu(), torch.arange(2_000_000))


def test_exit_with_dropped_batches_and_a_busy_gpu(wide):
    script = """
        import sys, torch, stoker.torch
        with stoker.torch.Loader(sys.argv[1], 300_000, "id") as loader:
            batches = list(loader)
            torch.cuda._sleep(2_000_000_000)
            del batches[:3]
        print("done")
    """
    assert run_python(script, wide) == "done"
