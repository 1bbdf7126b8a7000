"""Check the driver, the GPUs, their JPEG decoders and the frameworks, and say what to do."""

import argparse
import base64
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import stoker
from stoker import _core
from stoker._text import size_text
from stoker.cli import _driver, _frameworks
from stoker.cli._findings import Finding

# 64 by 64 pixels of one colour, baseline, with subsampled chroma.
_JPEG = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQH/2wBDAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQH/wAARCABAAEADASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAb/xAAUEAEA"
    "AAAAAAAAAAAAAAAAAAAA/8QAFQEBAQAAAAAAAAAAAAAAAAAAAAn/xAAUEQEAAAAAAAAAAAAAAAAAAAAA/9oADAMBAAIR"
    "AxEAPwCfASvWwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAf/9k="
)
_OLDEST_CUDA = (12, 5)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.set_defaults(run=run)


def _decode(device: str, decoder: str) -> None:
    """Takes the whole way that a batch does, and raises what a loader would."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample.jpg").write_bytes(_JPEG)
        image = stoker.Image("image", size=32, decoder=decoder)
        with stoker.Loader(folder, 1, image, device=device, world_size=1) as loader:
            next(iter(loader))
            if decoder != "host" and not loader.stats().images_on_gpu:
                raise stoker.Error("the decoder left a baseline JPEG to the CPU")


def _check_build() -> Finding:
    _decode("cpu", "host")
    text = f"{stoker.__version__}, loads on the CPU"
    if stoker.built_with_cuda():
        return Finding("ok", "stoker", f"{text}, built with CUDA")
    advice = "To use a GPU, install again with nvcc on the PATH, or with STOKER_NVCC_WHEELS=1 set."
    return Finding("note", "stoker", f"{text}, CPU-only build", advice)


def _check_driver(driver: _driver.Driver | None, obstacle: str | None) -> Finding:
    if driver is None:
        advice = "To use a GPU, install NVIDIA's driver, or start the container with --gpus all."
        return Finding("note", "driver", "no NVIDIA driver is installed", advice)
    text = f"supports CUDA {driver.cuda[0]}.{driver.cuda[1]}"
    if driver.cuda < _OLDEST_CUDA:
        return Finding("problem", "driver", text, "Update it to release 555 or later.")
    if not driver.gpus:
        advice = "Check CUDA_VISIBLE_DEVICES, and that nvidia-smi lists a GPU."
        return Finding("note", "driver", f"{text}, but shows no GPU", advice)
    if obstacle:
        advice = "Build Stoker with a CUDA release that the driver supports, or update the driver."
        return Finding("problem", "driver", f"{text}, but {obstacle}", advice)
    return Finding("ok", "driver", text)


def _check_gpu(number: int, gpu: _driver.Gpu) -> Iterator[Finding]:
    device = f"cuda:{number}"
    text = f"{gpu.name}, compute capability {gpu.capability}, {size_text(gpu.memory)}"
    try:
        _decode(device, "cuda")
    except stoker.OutOfMemoryError as error:
        advice = "Stop what fills it, or choose another with CUDA_VISIBLE_DEVICES."
        yield Finding("problem", device, f"{text}: {error}", advice)
        return
    except stoker.Error as error:
        advice = f"If it has no kernels for this GPU, build with CUDAARCHS={gpu.architecture}."
        yield Finding("problem", device, f"{text}: {error}", advice)
        return
    yield Finding("ok", device, text)
    try:
        _decode(device, "hardware")
    except (stoker.Error, ValueError) as error:
        advice = "Nothing is needed: decoder='auto' decodes on the GPU's cores."
        yield Finding("note", "JPEG engines", f"not used on {device}: {error}", advice)
    else:
        yield Finding("ok", "JPEG engines", f"decode on {device}")


def examine() -> Iterator[Finding]:
    yield _check_build()
    driver, obstacle = _driver.query(), _core.cuda_obstacle()
    yield (verdict := _check_driver(driver, obstacle))
    gpus = driver.gpus if driver and verdict.level == "ok" else []
    for number, gpu in enumerate(gpus):
        yield from _check_gpu(number, gpu)
    if not gpus:
        yield Finding("note", "GPU", "none can be used", "Loaders work with device='cpu'.")
        yield Finding("note", "JPEG engines", "need a GPU", "The CPU decodes images instead.")
    yield from _frameworks.examine(has_gpu=bool(gpus))


def run(options: argparse.Namespace) -> int:
    findings = []
    for finding in examine():
        findings.append(finding)
        if not options.json:
            print(finding, flush=True)
    if options.json:
        print(json.dumps([finding._asdict() for finding in findings], indent=2))
    return int(any(finding.level == "problem" for finding in findings))
