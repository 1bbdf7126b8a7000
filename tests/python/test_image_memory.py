"""The budget, idling and the lives of batches, for images."""

import os

import numpy as np
import psutil
import pytest

import stoker
from helpers import MIB, eventually, load, run_python, to_numpy
from records import encode, frame, jpeg, picture


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Small images, with a few large ones where a sample of 64 rows does not fall."""
    small = [frame({"image": jpeg(200 + 9 * i, 300, i)}) for i in range(10)]
    large = picture(40, 30).resize((3000, 4000))
    rows = small * 64
    rows[105] = frame({"image": encode(large)})
    rows[305] = frame({"image": encode(large, progressive=True)})
    path = tmp_path_factory.mktemp("mixed") / "mixed.tfrecord"
    path.write_bytes(b"".join(rows))
    return path


def test_too_small_a_budget_names_one_that_works(mixed, decoder):
    dataset = stoker.Dataset(mixed)[:100]
    image = stoker.Image("image", size=128, decoder=decoder.name)
    with pytest.raises(stoker.BudgetError, match=r"for (two batches|decoding images)") as caught:
        stoker.Loader(dataset, 32, image, memory="1MiB", device=decoder.device)
    required = caught.value.required
    loader = stoker.Loader(dataset, 32, image, memory=required, device=decoder.device)
    assert sum(map(len, loader)) == 100
    stats = loader.stats()
    assert 0 < max(stats.peak_device_bytes, stats.peak_host_bytes) <= required
    assert stats.images_on_gpu >= 50 or not decoder.on_gpu


def test_an_image_that_needs_more_than_the_budget_says_how_much(mixed):
    image = stoker.Image("image", size=32)
    with pytest.raises(stoker.BudgetError, match="decoding images") as caught:
        load(mixed, image, 32, memory="16MiB")
    assert np.array_equal(load(mixed, image, 32, memory=caught.value.required), load(mixed, image))


def test_host_memory_keeps_to_the_budget_however_many_threads(tmp_path):
    image = encode(picture(8, 8).resize((2000, 2000)), progressive=True)
    (tmp_path / "a").write_bytes(frame({"image": image}) * 48)
    script = """
        import sys, stoker
        def peak():
            return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak()
        image = stoker.Image("image", size=4)
        for batch in stoker.Loader(sys.argv[1], 16, image, memory="48MiB", threads=12):
            pass
        print(peak() - before)
    """
    assert int(run_python(script, tmp_path)) <= 48 * MIB


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("size", "memory", "on_gpu"),
    [((1920, 1080), "512MiB", True), ((1920, 1080), "24MiB", False), ((6000, 4000), None, False)],
)
def test_large_photographs_use_the_gpu_if_it_can_take_them(tmp_path, size, memory, on_gpu):
    (tmp_path / "a").write_bytes(frame({"image": encode(picture(8, 8).resize(size))}) * 128)
    loader = stoker.Loader(
        tmp_path, 64, stoker.Image("image", size=32), memory=memory, device="cuda"
    )
    assert sum(map(len, loader)) == 128
    assert loader.stats().images_on_gpu == 128 * on_gpu
    assert loader.stats().peak_device_bytes <= (512 if on_gpu else 24) * MIB


@pytest.mark.real_gpu
def test_gpu_memory_keeps_to_the_budget_and_goes_back(mixed, decoder):
    if not decoder.on_gpu:
        pytest.skip("this is about the GPU's decoders")
    script = """
        import os, sys, pynvml, stoker
        pynvml.nvmlInit()
        gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
        def used():
            processes = pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)
            own = [p.usedGpuMemory for p in processes if p.pid == os.getpid() and p.usedGpuMemory]
            return own[0] if own else pynvml.nvmlDeviceGetMemoryInfo(gpu).used
        stoker.Loader(sys.argv[1], 1, stoker.RowMask(), device="cuda").peek()
        before = used()
        image = stoker.Image("image", size=64, decoder=sys.argv[2])
        options = {"shuffle": True, "memory": "192MiB", "device": "cuda"}
        with stoker.Loader(sys.argv[1], 64, image, **options) as loader:
            peak = max(used() for epoch in range(3) for batch in loader)
        print(peak - before, used() - before, loader.stats().images_on_gpu)
    """
    peak, left, on_gpu = map(int, run_python(script, mixed, decoder.name).split())
    assert peak <= (192 + 2 * 2) * MIB
    # The driver keeps the kernels' code, and its own memory for streams.
    assert left <= (32 if decoder.name == "hardware" else 8) * MIB
    assert on_gpu >= 3 * 630


def test_only_the_largest_images_are_left_to_the_host(mixed, decoder):
    loader = decoder.loader(mixed, 64, size=8)
    assert sum(map(len, loader)) == 640
    assert loader.stats().images_on_gpu >= 638 * decoder.on_gpu


def test_an_idle_loader_gives_all_back_and_goes_on(mixed, decoder):
    dataset = stoker.Dataset(mixed)[:100]
    options = {"size": 16, "crop": stoker.RandomResizedCrop(), "decoder": decoder.name}
    arguments = (dataset, 10, stoker.Image("image", **options))
    expected = list(map(to_numpy, stoker.Loader(*arguments, device=decoder.device)))
    loader = stoker.Loader(*arguments, device=decoder.device, idle_timeout=0.05)
    batches = iter(loader)
    kept = [next(batches), next(batches)]
    assert eventually(lambda: loader.stats().host_bytes + loader.stats().device_bytes == 0)
    assert not [file for file in psutil.Process().open_files() if file.path == os.fspath(mixed)]
    kept += batches
    loader.close()
    assert np.array_equal([to_numpy(batch) for batch in kept], expected)


def test_many_shards_need_few_file_handles(tmp_path):
    record = frame({"image": jpeg(4, 4)})
    for i in range(500):
        (tmp_path / f"{i}").write_bytes(record * 2)
    script = """
        import resource, sys, stoker
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        print(sum(map(len, stoker.Loader(sys.argv[1], 64, stoker.Image("image"), shuffle=True))))
    """
    assert run_python(script, tmp_path) == "1000"
