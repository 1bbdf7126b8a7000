"""The budget, idling, and who owns a batch."""

import gc
import os
import re
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest

import stoker
from helpers import MIB, eventually, load, run_python, to_numpy
from records import jpeg


def our_threads():
    # The threads that a store starts, such as fsspec's, inherit the name of ours that called it.
    pythons = {str(t.native_id) for t in threading.enumerate() if not t.name.startswith("Dummy")}
    names = []
    for task in Path("/proc/self/task").iterdir():
        if task.name in pythons:
            continue
        try:
            names.append((task / "comm").read_text())
        except OSError:
            continue
    return [name for name in names if name.startswith("stoker")]


def in_use(loader):
    stats = loader.stats()
    return stats.device_bytes + stats.host_bytes


def assert_parts_add_up(error):
    units = {"bytes": 1, "KiB": 1024, "MiB": MIB}
    sizes = [float(n) * units[unit] for n, unit in re.findall(r"([\d.]+) (\w+) for", str(error))]
    # Each is rounded up to a tenth of its unit, and the budget to 64 KiB.
    assert sum(sizes) == pytest.approx(error.required, rel=0.1, abs=64 * 1024)


@pytest.fixture(autouse=True)
def _no_earlier_loaders():
    gc.collect()
    assert eventually(lambda: not our_threads()), our_threads()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("batch_size", [100, 50_000])
def test_the_required_budget_works_and_is_kept(wide, device, shuffle, batch_size):
    options = {"shuffle": shuffle, "device": device}
    with pytest.raises(stoker.BudgetError, match="pass memory=") as raised:
        stoker.Loader(wide, batch_size, memory="100KiB", **options)
    required = raised.value.required
    assert required < 32 * MIB
    with stoker.Loader(wide, batch_size, memory=required, **options) as loader:
        assert sum(len(batch["id"]) for batch in loader) == 2_000_000
        stats = loader.stats()
    assert stats.memory_limit == required
    assert 0 < stats.peak_host_bytes <= required
    assert stats.peak_device_bytes <= required
    assert (stats.peak_device_bytes > 0) == (device == "cuda")


def test_host_memory_is_a_limit_of_its_own(wide, device):
    with pytest.raises(stoker.BudgetError, match="pass host_memory=") as raised:
        stoker.Loader(wide, 1000, host_memory="10kB", device=device)
    with stoker.Loader(wide, 1000, host_memory=raised.value.required, device=device) as loader:
        assert sum(1 for _ in loader) == 2000
        assert loader.stats().peak_host_bytes <= raised.value.required


@pytest.mark.parametrize(
    ("batch_size", "options", "place"),
    [
        (200_000, {"memory": "10kB"}, "GPU"),
        (10, {"memory": "1MiB", "shuffle": True, "features": stoker.Image("image")}, "host"),
        (200_000, {"host_memory": "10kB"}, "host"),
    ],
)
def test_the_parts_in_an_error_add_up_to_its_budget(write, device, batch_size, options, place):
    image = jpeg(8, 8).ljust(20_000, b"\0")
    path = write({"x": np.arange(1000), "image": [image] * 1000})
    options = {"features": "x", "shuffle_rows": 999 if "shuffle" in options else None, **options}
    with pytest.raises(stoker.BudgetError) as raised:
        stoker.Loader(path, batch_size, device=device, **options)
    assert ("It needs" if device == "cpu" else f"On the {place} it needs") in str(raised.value)
    assert_parts_add_up(raised.value)


@pytest.mark.gpu
def test_the_parts_add_up_with_a_window_on_the_host(write):
    items = np.arange(2_000_000) % 50_000
    path = write({"x": pa.ListArray.from_arrays(np.arange(5001) * 400, items)}, row_group_size=250)
    options = {"shuffle": True, "shuffle_rows": 4000, "host_memory": "200MiB", "device": "cuda"}
    with pytest.raises(stoker.BudgetError) as raised:
        stoker.Loader(path, 100, memory="1MiB", **options)
    assert_parts_add_up(raised.value)
    with stoker.Loader(path, 100, memory=raised.value.required, **options) as loader:
        assert loader.explain().columns[0].held == "host"
        assert sum(1 for _ in loader) == 50


def test_the_default_budget_grows_to_hold_three_batches(numbered):
    folder = numbered(100_000)
    assert stoker.Loader(folder, 100).stats().memory_limit == 256 * MIB
    limit = stoker.Loader(folder, 100_000, stoker.OneHot("id", 500)).stats().memory_limit
    assert 600e6 < limit < 610e6


def test_a_dictionary_that_metadata_hid_is_made_room_for(write, device):
    # The last compresses so well that it looks the smallest, and is not sampled.
    random = np.random.default_rng(0)
    parts = [random.integers(0, 2**62, 10_000) for _ in range(40)] + [np.arange(40_000)]
    for i, values in enumerate(parts):
        folder = write({"x": values}, f"{i}.parquet", compression="gzip").parent
    assert np.array_equal(load(folder, "x", device=device), np.concatenate(parts))


def test_a_page_that_metadata_hid_raises_with_a_budget_that_works(write):
    random = np.random.default_rng(0)
    options = {"compression": "zstd", "use_dictionary": False, "data_page_size": 1 << 30}
    for i in range(40):
        write({"x": np.zeros(400_000)}, f"{i}.parquet", max_rows_per_page=5000, **options)
    path = write({"x": random.random(300_000)}, "40.parquet", max_rows_per_page=300_000, **options)
    loader = stoker.Loader(path.parent, 1000, "x", memory="1.2MiB")
    with pytest.raises(stoker.BudgetError) as raised:
        sum(map(len, loader))
    assert len(load(path.parent, "x", memory=raised.value.required)) == 16_300_000


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_row_group_many_times_the_budget_seen_from_outside(wide, shuffle):
    script = """
        import sys, psutil, stoker
        resident = lambda: psutil.Process().memory_info().rss
        stoker.Loader(stoker.Dataset(sys.argv[1])[:10], 1, shuffle=True).peek()
        before = resident()
        loader = stoker.Loader(sys.argv[1], 4096, shuffle=sys.argv[2] == "True", memory="12MiB")
        print(max(resident() for _ in loader) - before)
    """
    assert int(run_python(script, wide, shuffle)) < 12 * MIB + 2 * MIB


def test_nothing_exists_before_the_first_batch_or_after_closing(wide, device):
    loader = stoker.Loader(wide, 1000, device=device)
    batches = iter(loader)
    assert (our_threads(), in_use(loader)) == ([], 0)
    next(batches)
    assert eventually(lambda: len(our_threads()) > 1)
    assert in_use(loader) > 0
    loader.close()
    assert in_use(loader) == 0
    assert eventually(lambda: not our_threads())
    with pytest.raises(stoker.Error, match="closed"):
        next(batches)


def test_an_idle_loader_gives_everything_back_and_goes_on(wide, device):
    expected = load(wide, "id", 10_000, shuffle=True, memory="32MiB")
    loader = stoker.Loader(
        wide, 10_000, "id", shuffle=True, memory="32MiB", idle_timeout=0.05, device=device
    )
    batches = []
    for step, batch in enumerate(loader):
        batches.append(to_numpy(batch))
        if step in (0, 77):
            assert eventually(lambda: in_use(loader) == 0 and not our_threads())
    assert np.array_equal(np.concatenate(batches), expected)


def test_a_waiting_loader_sleeps_and_without_a_timeout_keeps_its_memory(wide, device):
    def worker_ticks():
        workers = psutil.Process().threads()
        named = (t for t in workers if "stoker" in Path(f"/proc/self/task/{t.id}/comm").read_text())
        return sum(thread.user_time + thread.system_time for thread in named)

    def is_asleep():
        before = worker_ticks()
        time.sleep(0.3)
        return worker_ticks() == before

    with stoker.Loader(wide, 1000, idle_timeout=None, device=device) as loader:
        batches = iter(loader)
        next(batches)
        assert eventually(is_asleep)
        assert in_use(loader) > 0


def test_slow_steps_are_not_idleness(wide):
    loader = stoker.Loader(wide, 1000, idle_timeout=0.02)
    batches = iter(loader)
    for _ in range(5):
        next(batches)
        time.sleep(0.2)
    assert in_use(loader) > 0


def test_fifty_dropped_loaders_leave_nothing(wide, device):
    def half_read():
        batches = iter(stoker.Loader(stoker.Dataset(wide)[:200_000], 20_000, device=device))
        for _ in range(5):
            next(batches)

    def resources():
        assert eventually(lambda: not our_threads())
        return len(os.listdir("/proc/self/fd")), psutil.Process().memory_info().rss

    half_read()
    files, resident = resources()
    for _ in range(50):
        half_read()
    assert resources()[0] == files
    assert resources()[1] < resident + 8 * MIB


@pytest.mark.parametrize("batch_size", [100, 100_000])
def test_kept_batches_stay_intact_and_outlive_the_loader(wide, device, batch_size):
    with stoker.Loader(wide, batch_size, "id", memory="10MiB", device=device) as loader:
        kept = [(step, batch) for step, batch in enumerate(loader) if step % 700 < 10]
        assert loader.stats().peak_device_bytes <= 10 * MIB
    load(wide, "c3", batch_size, memory="10MiB", device=device)
    for step, batch in kept:
        assert np.array_equal(to_numpy(batch), np.arange(batch_size) + step * batch_size)


def test_arrays_are_dense_aligned_and_writable(write):
    path = write({"a": pa.array(range(5), pa.int8()), "b": range(5)})
    for batch in stoker.Loader(path, 3, ("a", stoker.Stack(["a", "b"], dtype="int16"), "b")):
        for array in batch:
            assert array.flags.c_contiguous
            assert array.flags.writeable
            assert array.ctypes.data % 256 == 0


def test_stats_and_map(numbered, device):
    loader = stoker.Loader(numbered(25), 10, "id", device=device)
    sizes = loader.map(len).map(str)
    assert (list(sizes), len(sizes), sizes.peek()) == (["10", "10", "5"], 3, "10")
    assert loader.epoch == 1
    stats = loader.stats()
    assert (stats.rows, stats.batches, stats.skipped, stats.bytes_delivered) == (25, 3, 0, 200)
    assert min(stats.wait_seconds, stats.read_seconds, stats.decode_seconds) > 0


def test_the_required_budget_covers_what_the_first_look_missed(write):
    random = np.random.default_rng(0)
    for i in range(43):
        columns = {name: random.integers(0, 2**62, 10_000) for name in "abc"}
        if i >= 40:
            columns = {name: np.arange(40_000) * (name == "abc"[i - 40]) for name in "abc"}
        folder = write(columns, f"{i}.parquet", compression="gzip", compression_level=1).parent
    with pytest.raises(stoker.BudgetError) as raised:
        stoker.Loader(folder, 1000, memory=1)
    assert len(load(folder, memory=raised.value.required)["a"]) == 520_000


def test_a_short_last_batch_has_a_block_of_its_own(wide, device):
    features = ("id", stoker.Stack(["c0", "id"]))
    with stoker.Loader(wide, 999_000, features, device=device) as loader:
        *_, (ids, pairs) = map(to_numpy, loader)
    assert ids.tolist() == pairs[:, 1].tolist() == list(range(1_998_000, 2_000_000))
    if device == "cpu":
        assert pairs.ctypes.data - ids.ctypes.data == 16_128


def test_a_crowded_machine_gets_a_smaller_pipeline_once(wide):
    script = """
        import resource, sys, psutil, stoker
        def bytes_read():
            with stoker.Loader(sys.argv[1], 250_000, threads=1) as loader:
                assert sum(len(batch["id"]) for batch in loader) == 2_000_000
                return loader.stats().bytes_read, loader.stats().peak_host_bytes
        roomy, peak = bytes_read()
        limit = psutil.Process().memory_info().vms + peak - 20 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        crowded, smaller_peak = bytes_read()
        print(crowded < 1.1 * roomy, smaller_peak < peak)
    """
    assert run_python(script, wide, env=os.environ | {"MALLOC_ARENA_MAX": "1"}) == "True True"


@pytest.mark.parametrize(("files", "columns"), [(5000, 10), (1, 10_000)])
def test_opening_many_files_or_columns_keeps_only_their_metadata(write, files, columns):
    path = write({f"c{i}": [i] for i in range(columns)}, "0.parquet")
    for i in range(1, files):
        path.with_stem(str(i)).write_bytes(path.read_bytes())
    script = """
        import ctypes, sys, psutil, stoker
        resident = lambda: psutil.Process().memory_info().rss
        trim = ctypes.CDLL(None).malloc_trim
        trim(0)
        dataset = stoker.Dataset(sys.argv[1])
        opened = resident()
        trim(0)
        print(opened - resident())
    """
    assert int(run_python(script, path.parent)) < MIB / 4
