"""Write the image workloads: TFRecord shards of JPEGs cropped from a folder of photographs.

Each record has an `image` and a `label`. 2,048 different crops are drawn from at random.
`fixed` is 640 by 384. `imagenet` is about 375 by 500, either way up, in mixed subsampling.
`outliers` is `imagenet` with one image in 512 of 12 megapixels, half of them progressive.
"""

import argparse
import functools
import io
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import tfrecord

CLASSES = {"fixed": 10, "imagenet": 1000, "outliers": 1000}
SHARD_IMAGES = 4096
_DISTINCT = 2048
_MANIFEST = "_manifest.json"


@dataclass(frozen=True)
class Shard:
    path: str
    label_sum: int
    #: For each record: where its JPEG starts in the file, the JPEG's length, and its label.
    images: list[tuple[int, int, int]]


def _crop(photo: Path, workload: str, number: int) -> bytes:
    random = np.random.default_rng(number)
    size, quality, subsampling = (384, 640), 90, "4:2:0"
    if workload != "fixed":
        short = int(random.integers(300, 450))
        size = (500, short) if random.random() < 0.75 else (short, 500)
        quality, subsampling = 95, "4:4:4" if random.random() < 0.7 else "4:2:0"
    is_outlier = workload == "outliers" and number % 512 == 0
    source = Image.open(photo).convert("RGB")
    width, height = np.array(source.size) * random.uniform(0.85, 1.0)
    left, top = random.uniform(0, source.width - width), random.uniform(0, source.height - height)
    box = (left, top, left + width, top + height)
    encoded = io.BytesIO()
    source.resize((4000, 3000) if is_outlier else size, Image.Resampling.LANCZOS, box).save(
        encoded,
        "JPEG",
        quality=quality,
        subsampling=subsampling,
        optimize=number % 2 == 0,
        progressive=is_outlier and number % 1024 == 0,
    )
    return encoded.getvalue()


def _make_record(photos: list[Path], workload: str, number: int) -> tuple[bytes, int, int, int]:
    jpeg = _crop(photos[number % len(photos)], workload, number)
    label = number % len(photos) % CLASSES[workload]
    record = tfrecord.encode({"image": jpeg, "label": label})
    return record, record.index(jpeg), len(jpeg), label


def _write_shards(folder: Path, photos: list[Path], workload: str, count: int) -> list[Shard]:
    with ProcessPoolExecutor() as pool:
        make_record = functools.partial(_make_record, photos, workload)
        records = list(pool.map(make_record, range(_DISTINCT), chunksize=16))
    draws = np.random.default_rng(0).permutation(count * SHARD_IMAGES) % _DISTINCT
    shards = []
    for number, chosen in enumerate(np.split(draws, count)):
        path, images = folder / f"train-{number:05}.tfrecord", []
        with path.open("wb") as file:
            for record, start, length, label in (records[i] for i in chosen):
                images.append((file.tell() + start, length, label))
                file.write(record)
        shards.append(Shard(str(path), sum(label for *_, label in images), images))
    return shards


def make(folder: Path, photo_folder: Path, workload: str, count: int) -> list[Shard]:
    """Writes `count` shards, unless the folder has these already."""
    photos = sorted(p for p in photo_folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        raise SystemExit(f"{photo_folder} has no JPEG photographs")
    folder, manifest = folder.resolve(), folder / _MANIFEST
    recipe = [str(folder), workload, count, [photo.name for photo in photos[:_DISTINCT]]]
    known = json.loads(manifest.read_text()) if manifest.exists() else {}
    if known.get("recipe") != recipe:
        folder.mkdir(parents=True, exist_ok=True)
        manifest.unlink(missing_ok=True)
        shards = _write_shards(folder, photos, workload, count)
        known = {"recipe": recipe, "shards": [vars(shard) for shard in shards]}
        manifest.write_text(json.dumps(known))
    return [Shard(**shard) for shard in known["shards"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG photographs")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workload", choices=CLASSES, default="imagenet")
    parser.add_argument("--shards", type=int, default=1, help=f"of {SHARD_IMAGES} images")
    options = parser.parse_args()
    shards = make(options.folder, options.photos, options.workload, options.shards)
    lengths = [length for shard in shards for _, length, _ in shard.images]
    print(f"{options.folder}: {len(lengths):,} images of {np.mean(lengths) / 1e3:.0f} KB")


if __name__ == "__main__":
    main()
