"""Strings, nested lists and images share a window with numbers, and each takes its own way."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
import xxhash

import stoker
from helpers import (
    MIB,
    assert_column,
    assert_matches_arrow,
    assert_same,
    join,
    load,
    path_of,
    to_numpy,
)
from random_tables import draw_table
from records import unnest
from sources import tile

NESTED = {
    "deep": pa.list_(pa.list_(pa.int64())),
    "other": pa.list_(pa.list_(pa.int16())),
    "words": pa.list_(pa.list_(pa.string())),
}


def filled(rows, change=lambda item: -1 if item is None else item):
    return [[[change(item) for item in inner or ()] for inner in row or ()] for row in rows]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip"])
@pytest.mark.parametrize("shuffle_rows", [None, 50, 6000])
def test_small_dictionaries_differ_by_row_group(write, device, compression, shuffle_rows):
    random = np.random.default_rng(0)
    rows = 3000 if shuffle_rows == 50 else 60_000
    words = pa.array(["", *(f"{i}é" * (1 + i % 3) for i in range(60))])
    picks = (np.arange(rows) // 7000 * 6 + random.integers(1, 9, rows)) * (
        random.random(rows) < 0.9
    )
    table = pa.table({"s": words.take(pa.array(picks, mask=random.random(rows) < 0.1)), "n": picks})
    path = write(table, compression=compression, row_group_size=7000, max_rows_per_page=1500)
    options = {"shuffle": bool(shuffle_rows), "shuffle_rows": shuffle_rows, "device": device}
    assert_matches_arrow(path, table, threads=3, **options)
    is_shared = device == "cuda" and shuffle_rows != 50
    assert path_of(stoker.Loader(path, 1000, **options), "s").decoded == (
        "gpu" if is_shared else "host"
    )


@pytest.mark.parametrize("shuffle_rows", [None, 20_000])
def test_a_dictionary_falls_back_to_plain_pages(write, device, shuffle_rows):
    strings = [f"{i}" if i % 20_000 > 9000 else ["a", "", None][i % 3] for i in range(50_000)]
    table = pa.table({"s": strings})
    options = {"dictionary_pagesize_limit": 300, "write_batch_size": 50, "max_rows_per_page": 2000}
    path = write(table, row_group_size=20_000, **options)
    options = {"shuffle": bool(shuffle_rows), "shuffle_rows": shuffle_rows, "device": device}
    assert_matches_arrow(path, table, **options)
    decoded = path_of(stoker.Loader(path, 1000, **options), "s").decoded
    assert decoded == ("both" if device == "cuda" else "host")


@pytest.mark.parametrize("layout", ["dictionary", "plain", "memory"])
def test_long_strings_among_short_ones(write, device, layout):
    random = np.random.default_rng(0)
    sizes = [0, 3, 4095, 4096, 4097, 7, *[4000] * 14, 49_151, 49_152, 49_153, 1, 200_000]
    strings = [None, *map(random.bytes, sizes)] * 3
    table = pa.table({"s": strings, "lists": [[each, b"x", each] for each in strings]})
    source = table if layout == "memory" else write(table, use_dictionary=layout == "dictionary")
    assert_matches_arrow(source, table, batch_size=7, device=device)
    assert_matches_arrow(source, table, batch_size=7, device=device, shuffle=True, shuffle_rows=20)


def test_a_string_of_more_than_128_mib(device):
    letters = np.resize(np.arange(251, dtype=np.uint8), 2**27 + 12)
    offsets = np.array([0, 2, 2**27 + 7, 2**27 + 12])
    strings = pa.Array.from_buffers(
        pa.large_binary(), 3, [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    )
    with stoker.Loader(pa.table({"s": strings}), 3, "s", device=device) as loader:
        (batch,) = map(to_numpy, loader)
    assert_same(batch.offsets, offsets)
    assert np.array_equal(batch.values, letters)


@pytest.mark.parametrize("shuffle_rows", [None, 300])
def test_nested_lists_joined_hashed_and_padded(write, device, shuffle_rows):
    table = draw_table(NESTED, 1000).append_column("row", [np.arange(1000)])
    features = (
        stoker.Ragged(["deep", "other"], fill=-1, dtype="int64"),
        stoker.Ragged("words", buckets=1000),
        stoker.Ragged("other", fill=-1, buckets=7),
        "row",
        stoker.RowMask(),
    )
    options = {"shuffle": bool(shuffle_rows), "shuffle_rows": shuffle_rows, "device": device}
    loader = stoker.Loader(write(table, row_group_size=400), 96, features, pad_last=True, **options)
    seen = []
    for joined, hashed, modulo, rows, mask in map(to_numpy, loader):
        deep, other, words, _ = table.take(rows).to_pydict().values()
        assert len(rows) == 96
        assert unnest(joined) == filled(deep + other)
        assert unnest(modulo) == filled(filled(other), lambda item: item % 7)
        assert unnest(hashed) == filled(
            words, lambda word: xxhash.xxh64_intdigest((word or "").encode()) % 1000
        )
        seen += rows[mask == 1].tolist()
    assert sorted(seen) == list(range(1000))


def test_nested_lists_are_narrowed_as_for_jax(write, device):
    class Narrow(stoker.Loader):
        def _configure(self, options, features):
            options.narrow = True
            return super()._configure(options, features)

    rows = [[[1, None], None, []], None, [[2**31 - 1]], [[2**31]]]
    batches = iter(Narrow(write({"x": rows}), 3, "x", fill=-1, device=device))
    batch = to_numpy(next(batches))
    assert unnest(batch) == filled(rows[:3])
    assert {each.dtype.name for each in (*batch.values, batch.offsets)} == {"int32"}
    with pytest.raises(stoker.DataError, match="column 'x', row 3"):
        next(batches)


def test_many_small_ragged_batches_until_one_is_over_its_capacity(write, device):
    table = draw_table({"s": pa.string(), "deep": NESTED["deep"]}, 2000)
    table = table.append_column("x", [[[i] * (50 if i == 1501 else i % 4) for i in range(2000)]])
    features = ("s", "deep", stoker.Ragged("x", capacity=12))
    loader = stoker.Loader(write(table), 4, features, fill=0, device=device)
    assert loader.explain().batches_ahead > 100
    batches = iter(loader)
    kept = [to_numpy(batch) for batch in list(itertools.islice(batches, 375))]
    with pytest.raises(stoker.DataError, match=r"column 'x', row 1501: .*capacity of 12"):
        next(batches)
    for actual, name in zip(join([batch[:2] for batch in kept]), ("s", "deep"), strict=True):
        assert_column(actual, table[name][:1500])
    assert [row for batch in kept for row in unnest(batch[2])] == table["x"][:1500].to_pylist()


@pytest.mark.parametrize("also", [None, "Length", "Present", "values"])
def test_length_and_present_with_and_without_the_values(write, device, also):
    kinds = {"s": pa.binary(), "list": pa.list_(pa.int8()), "tags": pa.list_(pa.string())} | NESTED
    table = draw_table(kinds, 5000)
    views = {view: tuple(map(getattr(stoker, view), kinds)) for view in ("Length", "Present")}
    features = {also: views[also]} if also in views else views
    features = features | ({"values": tuple(kinds)} if also == "values" else {})
    options = {"shuffle": True, "shuffle_rows": 2000, "fill": 0, "device": device}
    batch, rows = load(write(table, row_group_size=1500), (features, stoker.RowIndex()), **options)
    for i, column in enumerate(table.take(rows).columns):
        if "Length" in batch:
            assert_same(batch["Length"][i], [len(row or ()) for row in column.to_pylist()])
        if "Present" in batch:
            assert_same(batch["Present"][i], column.is_valid().to_numpy())
        if "values" in batch:
            assert_column(batch["values"][i], column)


@pytest.mark.parametrize("kind", [pa.string(), pa.list_(pa.int32())], ids=str)
def test_one_ragged_column_beside_many_numbers(write, device, kind):
    """A window of over 4 MiB, which the CPU permutes column by column."""
    rows = 70_000
    table = draw_table({"x": kind}, rows, distinct=20)
    for i in range(16):
        table = table.append_column(f"n{i}", [np.arange(rows) * (i + 1) % 5003])
    path = write(table, row_group_size=30_000)
    options = {"shuffle": True, "shuffle_rows": 40_000, "threads": 2, "device": device}
    assert_matches_arrow(path, table, batch_size=4096, **options)
    beside = stoker.Loader(path, 4096, **options).explain().columns[1:]
    assert beside == stoker.Loader(path, 4096, table.column_names[1:], **options).explain().columns


@pytest.mark.filterwarnings("ignore:.*replaced by a copy")
@pytest.mark.parametrize("shuffle_rows", [None, 20])
def test_a_skipped_image_takes_its_strings_and_lists_along(write, device, shuffle_rows):
    bad = {3: b"broken", 17: None, 49: tile(49)[:40]}
    table = draw_table({"s": pa.string(), "list": pa.list_(pa.int32()), **NESTED}, 50)
    names = table.column_names
    table = table.append_column("image", [[bad.get(row, tile(row)) for row in range(50)]])
    features = (stoker.Image("image"), names, stoker.RowIndex(), stoker.RowMask())
    options = {"shuffle": bool(shuffle_rows), "shuffle_rows": shuffle_rows, "device": device}
    options |= {"on_error": "skip", "pad_last": True, "fill": 0}
    images, columns, index, mask = load(write(table, row_group_size=20), features, 15, **options)
    rows = images[:, 0, 0, 0].astype(np.int64)
    assert (len(rows), sorted(rows[mask == 1])) == (60, sorted(set(range(50)) - set(bad)))
    assert_same(index, np.where(mask == 1, rows, -1))
    for name in names:
        assert_column(columns[name], table[name].take(rows))


@pytest.mark.parametrize("memory", [None, 256 * MIB])
def test_rare_large_values_are_not_charged_to_every_row(write, device, memory):
    random = np.random.default_rng(0)
    cells = pa.array([random.bytes(200_000) if i % 100 == 5 else None for i in range(20_000)])
    with stoker.Loader(write({"s": cells}), 4096, "s", memory=memory, device=device) as loader:
        assert_column(join([to_numpy(batch) for batch in loader]), cells)
        assert loader.stats().memory_limit == 256 * MIB


@pytest.mark.parametrize("memory", [None, 1024 * MIB])
def test_one_huge_string_is_not_charged_to_every_row(write, device, memory):
    cells = pa.array([b"x" * 60_000_000] + [b"short"] * 20_000)
    with stoker.Loader(write({"s": cells}), 4096, "s", memory=memory, device=device) as loader:
        lengths = [np.diff(to_numpy(batch.offsets)) for batch in loader]
        assert np.concatenate(lengths).tolist() == [60_000_000] + [5] * 20_000
        # The default holds three such batches, each with its staged copy.
        assert loader.stats().memory_limit <= (memory or 400 * MIB)


@pytest.mark.gpu
def test_a_window_of_strings_lies_in_pinned_memory_if_the_device_has_too_little(write):
    table = draw_table({"deep": NESTED["deep"], "tag": pa.string(), "n": pa.int32()}, 20_000)
    table = table.append_column("s", [[f"{i:1000}" for i in range(20_000)]])
    path = write(table)
    options = {"shuffle": True, "shuffle_rows": 19_999, "memory": "16MiB", "host_memory": "256MiB"}
    assert_matches_arrow(path, table, device="cuda", **options)
    loader = stoker.Loader(path, 1000, fill=0, device="cuda", **options)
    assert {column.held for column in loader.explain().columns} == {"host"}
    assert "The window of rows does not fit" in loader.explain().advice[-1]
    loader.peek()
    assert loader.stats().peak_device_bytes <= 16 * MIB < loader.stats().peak_host_bytes
