"""Pages that a GPU is given as they are stored."""

import numpy as np
import pyarrow as pa
import pytest

import raw_parquet as raw
import stoker
from helpers import assert_matches_arrow, assert_same, join, load, to_numpy
from specimens import page_shapes

pytestmark = pytest.mark.gpu


def load_on_gpu(source, features, **options):
    with stoker.Loader(
        source, 1000, features, device="cuda", idle_timeout=None, **options
    ) as loader:
        return join([to_numpy(batch) for batch in loader]), loader.stats().pages_on_gpu


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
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
    assert load_on_gpu(path, None, fill=0)[1] >= 60
    assert_matches_arrow(path, table, device="cuda")
    assert_matches_arrow(path, table, device="cuda", shuffle=True, shuffle_rows=9000)


@pytest.mark.parametrize("group_rows", [50, 3000])
@pytest.mark.parametrize("threads", [1, 8])
def test_many_dictionaries_and_seeks_in_one_window(write, group_rows, threads):
    path = write(page_shapes(60_000), row_group_size=group_rows, max_rows_per_page=group_rows // 3)
    part, _ = stoker.Dataset(path).split(0.6)
    options = {"shuffle": True, "shuffle_rows": 7000, "fill": 0}
    actual, pages = load_on_gpu(part, None, threads=threads, **options)
    assert pages > 200
    for name, expected in load(part, **options).items():
        assert_same(actual[name], expected)


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_ids_and_decimals(write, use_dictionary):
    numbers = page_shapes(30_000)["some_null"]
    table = {"id": numbers, "price": numbers.cast(pa.decimal128(12, 2))}
    path = write(table, use_dictionary=use_dictionary, store_decimal_as_integer=True)
    features = (stoker.Column("id", buckets=7), stoker.Column("id", vocabulary=[5, 1]), "price")
    actual, pages = load_on_gpu(path, features, fill=0)
    assert pages == 6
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


def test_zeros_after_the_indices_are_padding(tmp_path):
    indices = b"\1" + raw.runs([1, 0]) + bytes(8)
    data = raw.Page(3, raw.plain([raw.runs([1, 0, 1])]) + indices, details={2: raw.RLE_DICTIONARY})
    path = tmp_path / "padded.parquet"
    pages = [raw.Page(2, raw.plain([5, 6]), kind=2), data]
    path.write_bytes(raw.parquet(3, [raw.leaf("x", raw.OPTIONAL)], pages))
    values, pages_on_gpu = load_on_gpu(path, "x", fill=-1)
    assert (values.tolist(), pages_on_gpu) == ([6, -1, 5], 1)


def test_the_host_explains_a_damaged_page(tmp_path):
    path = tmp_path / "short.parquet"
    short = raw.Page(3, raw.plain([raw.runs([1, 1, 1]), 1, 2]))
    path.write_bytes(raw.parquet(3, [raw.leaf("x", raw.OPTIONAL)], [short]))
    with pytest.raises(stoker.DataError, match=r"short.parquet: column 'x': bad page.*too soon"):
        load_on_gpu(path, "x")
