"""Time a training step that Stoker feeds, against one on a resident batch.

`resnet` is ResNet-50 in bfloat16 autocast and channels-last, on the `imagenet` workload, with each
GPU decoder. `dlrm` is the example's, on Criteo rows in batches of 65,536.
"""

import argparse
import dataclasses
import itertools
import runpy
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import criteo
import image_contenders as contenders
import photos
import stoker.torch

Batches = Iterator[tuple[torch.Tensor, ...]]
Step = Callable[..., object]


def make_resnet_step() -> Step:
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)

    def step(images: torch.Tensor, labels: torch.Tensor) -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss: Any = torch.nn.functional.cross_entropy(model(images.permute(0, 3, 1, 2)), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def make_images(shards: list[photos.Shard], decoder: str) -> Batches:
    image, label = contenders.features("imagenet", decoder)
    loader = stoker.torch.Loader(
        [shard.path for shard in shards],
        contenders.BATCH_SIZE,
        (dataclasses.replace(image, dtype="bfloat16", layout="HWC"), label),
        shuffle=True,
        repeat=True,
        memory="512MiB",
        idle_timeout=None,
    )
    return iter(loader)


def seconds_a_step(step: Step, batches: Batches, steps: int) -> float:
    def run(count: int) -> float:
        for batch in itertools.islice(batches, count):
            step(*batch)
        torch.cuda.synchronize()
        return time.perf_counter()

    # Untimed steps use up the batches that a loader made while it waited.
    start = run(steps // 4)
    return (run(steps) - start) / steps


def prepare_resnet(options: argparse.Namespace) -> tuple[Step, dict[str, Batches]]:
    shards = photos.make(options.data / "imagenet-16", options.photos, "imagenet", 16)
    sources = {f"Stoker, `{decoder}`": make_images(shards, decoder) for decoder in options.decoders}
    return make_resnet_step(), sources


def prepare_dlrm(options: argparse.Namespace) -> tuple[Step, dict[str, Batches]]:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "train_dlrm.py"))
    parts = criteo.make_day(options.data, criteo.DAY_FILES, "default", options.distinct)
    dataset = stoker.Dataset([part.path for part in parts])
    table_rows = example["count_table_rows"](dataset, 1_000_000)
    loader = example["make_loader"](dataset, table_rows, 65_536)
    return example["make_step"](table_rows), {"Stoker": iter(loader)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--turns", type=int, default=3, help="the median is reported")
    models = parser.add_subparsers(required=True)
    resnet, dlrm = models.add_parser("resnet"), models.add_parser("dlrm")
    resnet.add_argument("photos", type=Path, help="a folder of JPEG photographs to crop from")
    resnet.add_argument("--decoders", nargs="+", default=["cuda", "hardware"])
    resnet.set_defaults(prepare=prepare_resnet, steps=20)
    dlrm.add_argument("--distinct", type=int, help="files; the rest are hard links of them")
    dlrm.set_defaults(prepare=prepare_dlrm, steps=100)
    options = parser.parse_args()

    step, sources = options.prepare(options)
    print("Made the model and the loaders", file=sys.stderr, flush=True)
    resident_batch = tuple(tensor.clone() for tensor in next(next(iter(sources.values()))))
    sources = {"A resident batch": itertools.repeat(resident_batch), **sources}
    times: dict[str, list[float]] = {name: [] for name in sources}
    for _ in range(options.turns):
        for name, batches in sources.items():
            times[name].append(1e3 * seconds_a_step(step, batches, options.steps))
            print(f"{name}: {times[name][-1]:.2f} ms", file=sys.stderr, flush=True)

    resident = statistics.median(times["A resident batch"])
    print("| Batches from | Step, ms (range) | Longer by |\n|---|--:|--:|")
    for name, each in times.items():
        median = statistics.median(each)
        spread = f"{min(each):.2f} to {max(each):.2f}"
        print(f"| {name} | {median:.2f} ({spread}) | {median / resident - 1:.1%} |")


if __name__ == "__main__":
    main()
