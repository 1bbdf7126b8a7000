"""What a look at the footers and images shows, beyond the loader's own advice."""

from collections.abc import Iterator, Sequence

import stoker
from stoker import _core

_LARGE_SIDE = 1024


def about_files(dataset: stoker.Dataset, storage: _core.Storage) -> Iterator[str]:
    if "lzo" in storage.codecs:
        yield "LZO cannot be read. Write Snappy, LZ4 or zstd."
    if "://" not in dataset.files[0]:
        return
    if storage.indexed_row_groups < storage.row_groups:
        yield (
            "With no offset index, ranks fetch more of these files than they use. Write a page "
            "index, or pass index_pages=True and cache= to the Dataset."
        )
    if dataset.format == "images":
        yield "Each image is a request of its own. Pack them into TFRecord or tar shards."


def about_images(name: str, sample: Sequence[_core.ImageFacts | None]) -> Iterator[str]:
    def share(count: int) -> str:
        return f"{count} of {len(sample)} sampled images in {_core.quote(name)}"

    whole = [facts for facts in sample if facts]
    if count := len(sample) - len(whole):
        yield f"{share(count)} are missing or damaged. Remove them, or pass on_error='skip'."
    if count := sum(min(facts.height, facts.width) > _LARGE_SIDE for facts in whole):
        yield (
            f"{share(count)} have both sides over {_LARGE_SIDE:,} pixels. If you train on fewer, "
            "shrink them once."
        )
