"""Distribution strategies, with real worker processes on loopback, and with mock GPUs."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from records import encode, jpeg, write_records

tf = pytest.importorskip("tensorflow")

PROGRAMS = Path(__file__).parent / "tensorflow_programs"
ROOT = Path(__file__).parents[2]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def run(program, *arguments, workers=1, **variables):
    """Runs a program in one process or as a cluster, and returns what each printed."""
    cluster = {"worker": [free_address() for _ in range(workers)]}
    paths = [*filter(None, [os.environ.get("PYTHONPATH")]), str(ROOT / "examples")]
    processes = []
    for index in range(workers):
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | variables
        environment["PYTHONPATH"] = os.pathsep.join(paths)
        if workers > 1:
            task = {"type": "worker", "index": index}
            environment["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
        command = [sys.executable, program, *map(str, arguments)]
        processes.append(
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        )
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * workers
    return outputs


def reports(*arguments, **options):
    return [json.loads(output.splitlines()[-1]) for output in run(*arguments, **options)]


@pytest.fixture
def regression(write):
    def write_rows(name, rows):
        a, b, noise = np.random.default_rng(rows).standard_normal((3, rows), np.float32)
        return write({"a": a, "b": b, "y": 2 * a - b + noise}, name)

    write_rows("train/0.parquet", 150)
    return write_rows("train/1.parquet", 47).parent, write_rows("valid.parquet", 75)


@pytest.mark.parametrize(
    ("strategy", "needs_prepare"),
    [
        ("none", []),
        ("one", ["keras+xla"]),
        ("mirrored", ["keras+xla"]),
        ("workers", ["keras", "keras+xla"]),
    ],
)
def test_fit_ends_as_on_one_device(regression, strategy, needs_prepare):
    variants = ("keras", "keras+xla", "tf_keras")
    workers = 2 if strategy == "workers" else 1
    for results in reports(
        PROGRAMS / "training.py", *regression, strategy, *variants, workers=workers
    ):
        for variant, (actual, expected) in results.items():
            for ours, theirs in zip(actual["weights"], expected["weights"], strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, err_msg=variant)
            assert actual["mae"] == pytest.approx(expected["mae"], rel=1e-5), variant
            assert ("prepare(model)" in (actual["refusal"] or "")) == (variant in needs_prepare)
            assert not actual["refusal"] or actual["has_xla"] == variant.endswith("xla")
            assert actual["predictions"] == (96 if strategy in ("mirrored", "workers") else 80)
            assert actual["is_in_order"] or strategy == "workers", variant


@pytest.mark.parametrize("strategy", ["none", "one", "mirrored", "workers"])
def test_the_cnn_example_learns(tmp_path, strategy):
    images = [encode(PIL.Image.new("L", (20, 20), level)) for level in (30, 220)]
    path = write_records(
        tmp_path / "a", [{"image": images[i % 2], "label": i % 2} for i in range(301)]
    )
    arguments = (path, f"--strategy={strategy}", "--size", 16, 16, "--classes=2", "--batch-size=8")
    for output in run(
        ROOT / "examples/keras_cnn.py",
        *arguments,
        "--epochs=2",
        workers=1 + (strategy == "workers"),
    ):
        assert "val_accuracy: 1.0000" in output


@pytest.mark.parametrize("strategies", [("none", "one", "mirrored"), ("workers",)])
def test_the_dali_example_learns_from_every_row(tmp_path, strategies):
    levels = [*range(32), *range(224, 256)]
    images = [encode(PIL.Image.new("L", (16, 16), level), "PNG") for level in levels]
    records = [{"image": image, "label": i // 32} for i, image in enumerate(images)]
    arguments = (write_records(tmp_path / "a", records), *strategies)
    workers = 1 + ("workers" in strategies)
    results = reports(PROGRAMS / "dali_training.py", *arguments, workers=workers)
    for name in strategies:
        assert [worker[name]["accuracy"] for worker in results] == [1] * workers
        assert sorted(level for worker in results for level in worker[name]["levels"]) == levels


def test_the_criteo_example_learns(write):
    ids = np.random.default_rng(0).integers(0, 2, 4001, np.int32)
    columns = {f"I{i}": [None, *np.zeros(4000)] for i in range(1, 14)} | {
        f"C{i}": ids for i in range(1, 27)
    }
    arguments = (write(columns | {"label": ids}), "--ids-in-table=10", "--batch-size=64")
    assert "val_auc: 1.0000" in run(ROOT / "examples/keras_criteo.py", *arguments)[0]


def test_the_users_check_passes_on_the_cpu():
    assert run(ROOT / "scripts/check_tensorflow.py")[0].count("\nok ") == 9


@pytest.fixture(scope="module")
def mock_gpu(tmp_path_factory):
    plugin = tmp_path_factory.mktemp("plugins") / "libmock_gpu.so"
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    compiler = ["c++", "-shared", "-fPIC", PROGRAMS / "mock_gpu.cc", "-o", plugin]
    subprocess.run([*compiler, *flags, "-std=c++20"], check=True)
    return plugin


@pytest.mark.parametrize("strategies", [("none", "one", "mirrored"), ("workers",)])
def test_no_batch_crosses_to_or_from_a_gpu(mock_gpu, write, write_images, strategies):
    table = write({"x": np.zeros(2**18), "small": np.zeros(2**18, np.int32)})
    arguments = (mock_gpu, table, write_images([jpeg(8, 8)] * 128), *strategies)
    options = {
        "workers": 1 + ("workers" in strategies),
        "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": str(mock_gpu),
    }
    devices = {"none": ["GPU:0"], "one": ["GPU:1"]}
    for results in reports(PROGRAMS / "transfers.py", *arguments, **options):
        for strategy, crossed in results.items():
            assert crossed.pop("devices") == devices.get(strategy, ["GPU:0", "GPU:1"])
            assert crossed.pop("tf.data") >= 8192 * 8
            # Counters and addresses do cross, but nothing the size of a batch's tensor.
            assert max(crossed.values()) < 1024, (strategy, crossed)
