"""Pages, and blocks of large ones, that a GPU is given as they are stored."""

import gzip
import zlib

import numpy as np
import pyarrow as pa
import pytest

import raw_parquet as raw
import stoker
from helpers import assert_matches_arrow, assert_same, join, load, load_on_gpu, path_of, to_numpy
from records import varint
from specimens import page_shapes

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_every_shape_of_page(write, compression, version, use_dictionary):
    table = page_shapes(150_000)
    path = write(
        table,
        compression=compression,
        data_page_version=version,
        use_dictionary=use_dictionary,
        dictionary_pagesize_limit=100_000,
        row_group_size=70_000,
    )
    place = "nowhere" if compression == "none" else "gpu"
    assert load_on_gpu(path, None, place, fill=0)[1] >= 60
    assert_matches_arrow(path, table, device="cuda")
    assert_matches_arrow(path, table, device="cuda", shuffle=True, shuffle_rows=9000)


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip"])
def test_one_compressed_page_of_each_shape(write, compression):
    """Small enough for compute-sanitizer's race checker."""
    path = write(page_shapes(13_000), compression=compression, use_dictionary=["rare", "some_null"])
    actual, pages = load_on_gpu(path, None, "gpu", fill=0)
    assert pages == len(actual) + 2
    for name, expected in load(path, fill=0).items():
        assert_same(actual[name], expected)


@pytest.mark.parametrize("group_rows", [50, 3000])
@pytest.mark.parametrize("threads", [1, 8])
def test_many_dictionaries_and_seeks_in_one_window(write, group_rows, threads):
    path = write(page_shapes(60_000), row_group_size=group_rows, max_rows_per_page=group_rows // 3)
    part, _ = stoker.Dataset(path).split(0.6, contiguous=True)
    options = {"shuffle": True, "shuffle_rows": 7000, "fill": 0}
    actual, pages = load_on_gpu(part, None, "gpu", threads=threads, **options)
    assert pages > 200
    for name, expected in load(part, **options).items():
        assert_same(actual[name], expected)


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_ids_and_decimals(write, use_dictionary):
    numbers = page_shapes(30_000)["some_null"]
    table = {"id": numbers, "price": numbers.cast(pa.decimal128(12, 2))}
    path = write(table, use_dictionary=use_dictionary, store_decimal_as_integer=True)
    features = (stoker.Column("id", buckets=7), stoker.Column("id", vocabulary=[5, 1]), "price")
    actual, pages = load_on_gpu(path, features, "gpu", fill=0)
    assert pages == (9 if use_dictionary else 6)
    for ours, expected in zip(actual, load(path, features, fill=0), strict=True):
        assert_same(ours, expected)


def page_with_levels(levels, values):
    return raw.Page(len(values), raw.plain([levels]) + raw.plain(values))


def test_an_odd_page_is_left_to_the_host(tmp_path):
    empty_run = b"\0\1"
    pages = [page_with_levels(odd + raw.runs([1, 1]), [1, 2]) for odd in (b"", empty_run)]
    path = tmp_path / "odd.parquet"
    path.write_bytes(raw.parquet(4, [raw.leaf("x", raw.OPTIONAL)], pages))
    assert_same(load_on_gpu(path, "x")[0], np.int32([1, 2, 1, 2]))


def assert_only_one_chunk_goes_to_the_host(folder, rows, pages_in_a_chunk):
    """Of three files with the columns `x` and `y`, the last has a chunk of `x` that is refused."""
    with stoker.Loader(folder, len(rows), device="cuda", idle_timeout=None) as loader:
        assert "refused" not in path_of(loader, "x").note
        for _ in range(2):
            loader.load_state_dict(loader.state_dict())  # This drops the rows that it has kept.
            before = loader.stats().pages_on_gpu
            for column in join([to_numpy(batch) for batch in loader]).values():
                assert_same(column, np.tile(rows, 3))
        assert loader.stats().pages_on_gpu - before == 5 * pages_in_a_chunk
        assert "refused" in path_of(loader, "x").note
        assert "refused" not in path_of(loader, "y").note


def test_a_refused_page_sends_only_its_chunk_to_the_host(tmp_path):
    usual, odd = ([page_with_levels(run + raw.runs([1, 1]), [1, 2])] for run in (b"", b"\0\1"))
    fields = [raw.leaf(name, raw.OPTIONAL) for name in "xy"]
    for number, x in enumerate([usual, usual, odd]):
        (tmp_path / f"{number}.parquet").write_bytes(raw.parquet(2, fields, x, usual))
    assert_only_one_chunk_goes_to_the_host(tmp_path, np.int32([1, 2]), 1)


def test_zeros_after_the_indices_are_padding(tmp_path):
    indices = b"\1" + raw.runs([1, 0]) + bytes(8)
    data = raw.Page(3, raw.plain([raw.runs([1, 0, 1])]) + indices, details={2: raw.RLE_DICTIONARY})
    path = tmp_path / "padded.parquet"
    pages = [raw.Page(2, raw.plain([5, 6]), kind=2), data]
    path.write_bytes(raw.parquet(3, [raw.leaf("x", raw.OPTIONAL)], pages))
    values, pages_on_gpu = load_on_gpu(path, "x", fill=-1)
    assert (values.tolist(), pages_on_gpu) == ([6, -1, 5], 2)


def test_the_host_explains_a_damaged_page(tmp_path):
    path = tmp_path / "short.parquet"
    short = raw.Page(3, raw.plain([raw.runs([1, 1, 1]), 1, 2]))
    path.write_bytes(raw.parquet(3, [raw.leaf("x", raw.OPTIONAL)], [short]))
    with pytest.raises(stoker.DataError, match=r"short.parquet: column 'x': bad page.*too soon"):
        load_on_gpu(path, "x")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_large_snappy_pages_go_in_blocks(write, version, use_dictionary):
    table = page_shapes(400_000).select(["skewed", "noise", "steps", "null_later"])
    offsets = np.sort(np.random.default_rng(0).integers(0, 400_000, 400_001))
    table = table.append_column(
        "lists", pa.ListArray.from_arrays(offsets, table["skewed"].chunk(0))
    )
    options = {"data_page_version": version, "use_dictionary": use_dictionary}
    path = write(table, max_rows_per_page=400_000, dictionary_pagesize_limit=300_000, **options)
    for name in ("skewed", "lists"):
        assert load_on_gpu(path, stoker.Padded(name, 2), "both")[1] >= 15
    assert_matches_arrow(path, table, device="cuda")
    assert_matches_arrow(path, table, device="cuda", shuffle=True, shuffle_rows=150_000, threads=1)
    hashed = stoker.Column("skewed", buckets=1000)
    assert_same(load_on_gpu(path, hashed, "both")[0], load(path, hashed))


def write_compressed(path, values, stream, codec):
    page = raw.Page(len(values), stream, values.nbytes)
    path.write_bytes(raw.parquet(len(values), [raw.leaf("x")], [page], codec=codec))
    return path


@pytest.mark.parametrize("oddity", ["none", "one literal", "far copy", "damaged"])
def test_odd_snappy_blocks_are_left_to_the_host(tmp_path, oddity):
    values = np.arange(2**16, dtype=np.int32)
    values[-1] = 0
    content = values.tobytes()
    blocks = [content[first : first + 2**16] for first in range(0, 2**18, 2**16)]
    front = b"".join(map(raw.literal, blocks[:3])) + raw.literal(blocks[3][:-4])
    elements = {
        "none": front + raw.literal(bytes(4)),
        "one literal": raw.literal(content),
        "far copy": front + raw.copy(4, 2**18 - 4),
        "damaged": front + raw.copy(4, 2**18),
    }[oddity]
    path = write_compressed(tmp_path / "odd.parquet", values, varint(2**18) + elements, raw.SNAPPY)
    if oddity == "damaged":
        with pytest.raises(stoker.DataError, match=r"odd.parquet: column 'x'.*before the start"):
            load_on_gpu(path, "x")
        return
    actual, blocks_on_gpu = load_on_gpu(path, "x")
    assert_same(actual, values)
    assert oddity != "none" or blocks_on_gpu >= 4


def test_a_refused_block_sends_only_its_chunk_to_the_host(tmp_path):
    values = np.arange(2**16, dtype=np.int32)
    blocks = b"".join(raw.literal(part.tobytes()) for part in np.split(values, 4))
    usual, odd = (
        [raw.Page(2**16, varint(2**18) + elements, 2**18)]
        for elements in (blocks, raw.literal(values.tobytes()))
    )
    fields = [raw.leaf("x"), raw.leaf("y")]
    for number, x in enumerate([usual, usual, odd]):
        content = raw.parquet(2**16, fields, x, usual, codec=raw.SNAPPY)
        (tmp_path / f"{number}.parquet").write_bytes(content)
    assert_only_one_chunk_goes_to_the_host(tmp_path, values, 4)


def test_zstd_with_a_checksum_is_refused_if_damaged(tmp_path):
    values = np.int32([1, 2])
    frame = bytes.fromhex("28b52ffd 2408 410000") + values.tobytes() + bytes.fromhex("3a18e41e")
    assert_same(
        load_on_gpu(write_compressed(tmp_path / "a", values, frame, raw.ZSTD), "x")[0], values
    )
    with pytest.raises(stoker.DataError, match="checksum"):
        load_on_gpu(write_compressed(tmp_path / "b", values, frame[:-1] + b"?", raw.ZSTD), "x")


@pytest.mark.parametrize("oddity", ["none", "two members", "zlib", "checksum"])
def test_odd_gzip_is_left_to_the_host(tmp_path, oddity):
    values = np.arange(3000, dtype=np.int32) // 7
    usual = gzip.compress(values.tobytes())
    stream = {
        "none": usual,
        "two members": b"".join(gzip.compress(half.tobytes()) for half in np.split(values, 2)),
        "zlib": zlib.compress(values.tobytes()),
        "checksum": usual[:-8] + bytes(4) + usual[-4:],
    }[oddity]
    path = write_compressed(tmp_path / "odd.parquet", values, stream, raw.GZIP)
    if oddity == "checksum":
        with pytest.raises(stoker.DataError, match=r"odd.parquet: column 'x'.*checksum"):
            load_on_gpu(path, "x")
        return
    with stoker.Loader(path, 3000, "x", device="cuda") as loader:
        assert_same(to_numpy(*loader), values)
        assert ("refused" in path_of(loader, "x").note) == (oddity == "two members")
