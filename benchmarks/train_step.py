"""Time a ResNet-50 training step fed by each GPU decoder, against one on a resident batch.

The model is in bfloat16 autocast and channels-last, and the images are the `imagenet` workload's.
"""

import argparse
import dataclasses
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision

import image_contenders as contenders
import photos
import stoker.torch

Batches = Iterator[tuple[torch.Tensor, torch.Tensor]]

#: Untimed steps before each turn, which use up the batches that a loader made while it waited.
LEAD_IN = 5


def make_step() -> Callable[[torch.Tensor, torch.Tensor], None]:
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


def make_batches(shards: list[photos.Shard], decoder: str) -> Batches:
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


def seconds_a_step(step: Callable[..., None], batches: Batches, steps: int) -> float:
    def run(count: int) -> float:
        for batch in itertools.islice(batches, count):
            step(*batch)
        torch.cuda.synchronize()
        return time.perf_counter()

    start = run(LEAD_IN)
    return (run(steps) - start) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG photographs to crop from")
    parser.add_argument("--data", type=Path, default=Path("build/workloads"), help="kept for reuse")
    parser.add_argument("--decoders", nargs="+", default=["cuda", "hardware"])
    parser.add_argument("--steps", type=int, default=40, help="in a turn")
    parser.add_argument("--turns", type=int, default=3, help="the median is reported")
    options = parser.parse_args()

    shards = photos.make(options.data / "imagenet-16", options.photos, "imagenet", 16)
    sources = {f"`{decoder}`": make_batches(shards, decoder) for decoder in options.decoders}
    images, labels = next(next(iter(sources.values())))
    sources = {"A resident batch": itertools.repeat((images.clone(), labels.clone())), **sources}
    step = make_step()
    times: dict[str, list[float]] = {name: [] for name in sources}
    for _ in range(options.turns):
        for name, batches in sources.items():
            times[name].append(1e3 * seconds_a_step(step, batches, options.steps))

    resident = statistics.median(times["A resident batch"])
    print("| Batches from | Step, ms (range) | Longer by |\n|---|--:|--:|")
    for name, each in times.items():
        median = statistics.median(each)
        spread = f"{min(each):.2f} to {max(each):.2f}"
        print(f"| {name} | {median:.2f} ({spread}) | {median / resident - 1:.1%} |")


if __name__ == "__main__":
    main()
