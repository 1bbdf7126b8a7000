"""`stoker doctor`, with stand-ins for the frameworks and the driver."""

import json

import pytest

from stoker import _core
from stoker.cli import _driver, _frameworks, doctor, main

GPU = _driver.Gpu("Some GPU", "9.0", 2**36)


@pytest.fixture
def findings(capsys):
    def examine(status):
        assert main(["doctor", "--json"]) == status
        return {each["subject"]: each for each in json.loads(capsys.readouterr().out)}

    return examine


def test_frameworks_are_tried_apart(tmp_path, monkeypatch, findings):
    (tmp_path / "broken.py").write_text("raise OSError('libcudnn.so.9: not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    stand_ins = [
        _frameworks.Framework(name, name, (1, 0), "False", name) for name in ("broken", "absent")
    ]
    monkeypatch.setattr(_frameworks, "_FRAMEWORKS", stand_ins)
    found = findings(status=1)
    assert found["stoker"]["text"].startswith("0.")
    assert (found["broken"]["level"], found["absent"]["level"]) == ("problem", "note")
    assert "libcudnn.so.9: not found" in found["broken"]["text"]
    assert "pip install -U absent" in found["absent"]["advice"]
    assert all(each["advice"] for each in found.values() if each["level"] != "ok")


def test_a_framework_that_is_old_or_blind_to_the_gpu():
    pytest.importorskip("jax")
    (jax,) = (each for each in _frameworks._FRAMEWORKS if each.module == "jax")
    assert "older than 99.0" in _frameworks._check(jax._replace(oldest=(99, 0)), False).text
    assert "jax[cuda" in _frameworks._check(jax._replace(sees_gpu="False"), True).advice


@pytest.mark.parametrize(
    ("driver", "obstacle", "level", "advice"),
    [
        (None, "no driver", "note", "install NVIDIA's driver"),
        (_driver.Driver((12, 2), [GPU]), "too old", "problem", "release 555"),
        (_driver.Driver((13, 0), []), "none visible", "note", "CUDA_VISIBLE_DEVICES"),
        (_driver.Driver((12, 8), [GPU]), "built with 13", "problem", "update the driver"),
    ],
)
def test_each_fault_of_the_driver_has_its_advice(driver, obstacle, level, advice):
    finding = doctor._check_driver(driver, obstacle)
    assert finding.level == level
    assert advice in finding.advice


def test_a_gpu_that_cannot_load_is_a_problem():
    if not _core.cuda_obstacle():
        pytest.skip("needs a machine with no GPU")
    (finding,) = doctor._check_gpu(0, GPU)
    assert (finding.level, "cannot use CUDA" in finding.text) == ("problem", True)


@pytest.mark.real_gpu
def test_a_real_gpu(monkeypatch, findings):
    import torch

    from conftest import has_jpeg_engines

    monkeypatch.setattr(_frameworks, "_FRAMEWORKS", _frameworks._FRAMEWORKS[:1])
    found = findings(status=0)
    assert torch.cuda.get_device_name() in found["cuda:0"]["text"]
    assert found["PyTorch"]["text"].endswith("on the GPU")
    assert found["JPEG engines"]["level"] == "ok" or not has_jpeg_engines()
