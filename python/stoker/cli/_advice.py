"""What in a dataset's layout would slow a loader down, and what to do about each."""

from collections.abc import Iterator, Mapping, Sequence

import stoker
from stoker import _core
from stoker.cli._text import size_text

_FEW_ROWS_IN_A_GROUP = 10_000
_SMALL_GROUP_BYTES = 2**20
_LARGE_DICTIONARIES = 32 * 2**20
_FEW_COMPRESSED_FILES = 16
_LARGE_SIDE = 1024


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(map(_core.quote_path, names[:3]))
    return shown + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def about_parquet(
    dataset: stoker.Dataset, storage: _core.Storage, schema: Mapping[str, str]
) -> Iterator[str]:
    groups, codecs = storage.row_groups, storage.codecs
    if slow := [codec for codec in ("gzip", "brotli") if codec in codecs]:
        yield f"{' and '.join(slow)} is slow to decompress. Write Snappy, LZ4 or zstd."
    if "lzo" in codecs:
        yield "LZO cannot be read. Write Snappy, LZ4 or zstd."
    if (
        groups > 1
        and storage.rows_seen < groups * _FEW_ROWS_IN_A_GROUP
        and storage.bytes_seen < groups * _SMALL_GROUP_BYTES
    ):
        yield (
            f"Row groups have only {storage.rows_seen // groups:,} rows on average, and each has "
            "its own headers and dictionaries. Write 100,000 rows or more in each."
        )
    columns = [column for column in storage.columns if column.name in schema]
    columns.sort(key=lambda column: -column.largest_dictionary)
    dictionaries = sum(column.largest_dictionary for column in columns)
    if dictionaries > _LARGE_DICTIONARIES:
        yield (
            f"A row group's dictionaries take up to {size_text(dictionaries)}, so a shuffle draws "
            "on few places at once. Raise memory=, or write the largest without a dictionary: "
            f"{_some([column.name for column in columns])}."
        )
    if "://" in dataset.files[0] and storage.indexed_row_groups < groups:
        yield (
            "With no offset index, ranks fetch more of these files than they use. Write a page "
            "index, or pass index_pages=True and cache= to the Dataset."
        )
    if nested := [n for n, kind in schema.items() if "<list<" in kind or "binary" in kind]:
        yield (
            "Bytes, images and lists of lists have a loader's columns put together on the host. "
            f"Leave out those that you do not need: {_some(nested)}."
        )


def about_records(dataset: stoker.Dataset, storage: _core.Storage) -> Iterator[str]:
    if storage.compressed_files:
        yield (
            f"{storage.compressed_files:,} file(s) are compressed, so ranks and resumed runs "
            "decompress what comes before their rows, and a shuffle mixes only windows. "
            "Store them plain."
        )
    if storage.compressed_files and len(dataset.files) < _FEW_COMPRESSED_FILES:
        yield "A compressed file takes one thread, and these are few. Write more, smaller shards."
    if dataset.format == "images" and "://" in dataset.files[0]:
        yield "Each image is a request of its own. Pack them into TFRecord or tar shards."


def about_images(name: str, sample: Sequence[_core.ImageFacts | None]) -> Iterator[str]:
    def share(count: int) -> str:
        return f"{count} of {len(sample)} sampled images in {_core.quote_path(name)}"

    whole = [facts for facts in sample if facts]
    if count := len(sample) - len(whole):
        yield f"{share(count)} are missing or damaged. Remove them, or pass on_error='skip'."
    if count := sum(facts.needs_host for facts in whole):
        yield (
            f"{share(count)} are PNGs, or progressive or unusual JPEGs, which only the CPU "
            "decodes. Save them as baseline JPEGs."
        )
    if count := sum(min(facts.height, facts.width) > _LARGE_SIDE for facts in whole):
        yield (
            f"{share(count)} have both sides over {_LARGE_SIDE:,} pixels. If you train on fewer, "
            "shrink them once."
        )
