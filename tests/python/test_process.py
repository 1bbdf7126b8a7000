"""Signals, forks, threads and exit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import stoker
from helpers import run_interrupted, run_python
from records import write_records
from sources import tile, write_files, write_tar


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


@pytest.mark.real_gpu
def test_a_forked_child_is_told_that_it_cannot_use_the_gpu(wide):
    child, parent = run_python(FORK, wide, "cuda").splitlines()
    assert "use the 'spawn' start method" in child
    assert parent == "1900000"


def test_threads_may_share_an_iterator(numbered):
    batches = iter(stoker.Loader(numbered(50_000), 10, "id", shuffle=True, shuffle_rows=999))
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda _: [row for batch in batches for row in batch.tolist()], range(4))
    assert sorted(row for part in parts for row in part) == list(range(50_000))


def test_a_daemon_thread_may_be_in_a_map_at_exit(numbered):
    script = """
        import sys, threading, time, stoker
        started = threading.Event()
        def linger(batch):
            started.set()
            while True:
                time.sleep(0.001)
        class SlowToEnd:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)
        last = SlowToEnd()
        batches = iter(stoker.Loader(sys.argv[1], 1).map(linger))
        sys.modules["slow to end"] = last
        del last
        threading.Thread(target=next, args=[batches], daemon=True).start()
        started.wait()
        print("done")
    """
    assert run_python(script, numbered(2)) == "done"


def test_a_thread_that_cannot_start_is_an_error_that_passes(numbered, write_images):
    script = """
        import ctypes, sys, psutil, stoker
        libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)
        def set_stack_size(size):
            libc.pthread_attr_init(attributes)
            libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
            assert libc.pthread_setattr_default_np(attributes) == 0
        def refused(action):
            try:
                action()
            except stoker.Error as error:
                return "cannot start a thread" in str(error)

        table, records = sys.argv[1:]
        loaders = [
            stoker.Loader(source, 2, stoker.RowIndex(), idle_timeout=timeout)
            for source in (table, records)
            for timeout in (5, None)
        ]
        passes = [iter(loader) for loader in loaders]
        threads = psutil.Process().num_threads()
        set_stack_size(2**60)
        assert refused(lambda: stoker.Dataset(table))
        for loader, batches in zip(loaders, passes):
            assert refused(batches.__next__) and refused(loader.peek)
            assert (loader.step, loader.stats().host_bytes) == (0, 0)
        assert psutil.Process().num_threads() <= threads
        set_stack_size(2**23)
        print([[batch.tolist() for batch in batches] for batches in passes])
    """
    printed = run_python(script, numbered(2, 1), write_images([b""] * 3))
    assert printed == str([[[0, 1], [2]]] * 4)


def test_dozens_of_loaders_of_each_format_share_the_file_handles(numbered, tmp_path):
    write_files(tmp_path / "tree", {f"{i % 2}/{i}.png": tile(i) for i in range(200)})
    for i in range(20):
        rows = range(10 * i, 10 * i + 10)
        write_records(tmp_path / f"{i}.tfrecord", [{"label": row} for row in rows])
        write_tar(tmp_path / f"{i}.tar", [(f"{row}.cls", b"%d" % row) for row in rows])
    script = """
        import resource, sys, stoker
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
        for source, column in zip(sys.argv[1::2], sys.argv[2::2]):
            dataset, features = stoker.Dataset(source), (column, stoker.RowIndex())
            order = {} if dataset.classes else {"shuffle_rows": 16}
            options = {"shuffle": True, "threads": 1, "idle_timeout": None, **order}
            passes = [iter(stoker.Loader(dataset, 10, features, **options)) for _ in range(24)]
            steps = list(zip(*passes))
            for batches in zip(*steps):
                assert sorted(row for _, rows in batches for row in rows) == [*range(len(dataset))]
            print(len(steps))
    """
    sources = [tmp_path / "tree", "label", tmp_path / "*.tfrecord", "label"]
    sources += [tmp_path / "*.tar", "cls", numbered(*[10] * 20), "id"]
    assert run_python(script, *sources).split() == ["20"] * 4
