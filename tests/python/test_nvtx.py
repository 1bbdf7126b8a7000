"""What a profiler sees."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import stoker
from helpers import run_python


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    roots = [
        os.environ.get("CUDA_HOME", "/usr/local/cuda"),
        *(f"{p}/nvidia/cu13" for p in sys.path),
    ]
    folders = [f"{root}/include" for root in roots if Path(root, "include/nvtx3").is_dir()]
    if not folders or not stoker.built_with_cuda():
        pytest.skip("needs a CUDA build, and NVTX's headers")
    library = tmp_path_factory.mktemp("nvtx") / "recorder.so"
    source = Path(__file__).with_name("nvtx_recorder.cc")
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-I", folders[0], source, "-o", library]
    subprocess.run(command, check=True)
    return library


def test_each_stage_is_a_range(recorder, numbered):
    script = """
        import sys, stoker
        with stoker.Loader(sys.argv[1], 1000, shuffle=True) as loader:
            list(loader)
    """
    environment = os.environ | {"NVTX_INJECTION64_PATH": str(recorder)}
    ranges = set(run_python(script, numbered(100_000), env=environment).split())
    stages = ("read", "decompress", "parse", "decode", "gather")
    assert ranges == {f"stoker:{stage}" for stage in stages}
