"""Pages with no chosen row are neither read nor fetched."""

import numpy as np
import pyarrow as pa
import pytest

import raw_parquet as raw
import stoker
from helpers import assert_column, join, load, to_numpy
from stores import Gateway, web_folder

ROWS = 60_000
PAGE_ROWS = 500
#: Runs that begin and end inside pages, and one that is exactly a page.
RUNS = np.r_[700:720, 20_100:20_700, 41_000:41_500, 59_990:60_000]


def lists_of(values, count):
    lengths = np.random.default_rng(count).multinomial(len(values), np.full(count, 1 / count))
    lengths[::7] = 0
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array(np.arange(count) % 21 == 0))


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    numbers = random.integers(0, 2**62, 24 * ROWS)
    nested = lists_of(lists_of(numbers, 2 * ROWS), ROWS)
    flat = pa.array(numbers[:ROWS]).cast(pa.string())
    wide = pa.array([bytes(row) for row in random.integers(0, 256, (ROWS, 96), np.uint8)])
    return pa.table({"x": lists_of(numbers, ROWS), "nested": nested, "flat": flat, "wide": wide})


@pytest.fixture
def write_pages(write):
    usual = {"max_rows_per_page": PAGE_ROWS, "use_dictionary": False, "data_page_version": "1.0"}
    return lambda table, **options: write(table, **usual | options)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Gateway(web_folder(tmp_path)) as server:
        server.open = lambda path: stoker.Dataset(f"http://{server.address}/{path.name}")
        yield server


def check_epoch(loader, table):
    values, rows = join([to_numpy(batch) for batch in loader])
    for name in table.column_names:
        assert_column(values[name], table[name].take(rows))
    return rows


def loader_of(dataset, table, **options):
    features = ({name: name for name in table.column_names}, stoker.RowIndex())
    # More threads would bring more cursors, which each find their own way.
    return stoker.Loader(dataset, 300, features, fill=0, **{"threads": 2} | options)


def share_read(path, table, chosen=RUNS, **options):
    with loader_of(stoker.Dataset(path)[chosen], table, **options) as loader:
        assert np.array_equal(np.sort(check_epoch(loader, table)), chosen)
        return loader.stats().bytes_read / path.stat().st_size


@pytest.mark.parametrize("name", ["x", "nested"])
@pytest.mark.parametrize(
    "options",
    [{"write_page_index": True}, {"data_page_version": "2.0"}],
    ids=["offset index", "version 2"],
)
def test_pages_of_lists_whose_rows_are_stated_are_not_read(
    table, write_pages, name, options, device
):
    table = table.select([name])
    path = write_pages(table, compression="zstd", **options)
    for shuffle in (False, True):
        assert share_read(path, table, device=device, shuffle=shuffle) < 0.2


@pytest.mark.parametrize("page_rows", [PAGE_ROWS, 4 * PAGE_ROWS])
@pytest.mark.parametrize("compression", ["none", "snappy", "lz4"])
@pytest.mark.parametrize("name", ["x", "nested"])
def test_other_pages_of_lists_are_read_as_far_as_their_levels(
    table, write_pages, name, compression, page_rows
):
    table = table.select([name])
    path = write_pages(table, compression=compression, max_rows_per_page=page_rows)
    assert share_read(path, table) < 0.2


@pytest.mark.parametrize("page_rows", [PAGE_ROWS, 4 * PAGE_ROWS])
@pytest.mark.parametrize("compression", ["zstd", "gzip", "brotli"])
def test_codecs_that_cannot_stop_early_give_the_same_rows(
    table, write_pages, compression, page_rows
):
    table = table.select(["x"])[:22_000]
    options = {"compression": compression, "compression_level": 1, "max_rows_per_page": page_rows}
    assert share_read(write_pages(table, **options), table, RUNS[RUNS < 22_000]) < 2.2


def test_levels_are_not_counted_without_their_checksum(table, write_pages):
    table = table.select(["x"])
    path = write_pages(table, compression="none", write_page_checksum=True)
    data = bytearray(path.read_bytes())
    data[len(data) // 6] ^= 1
    path.write_bytes(data)
    with pytest.raises(stoker.DataError, match="checksum"):
        share_read(path, table)


@pytest.mark.parametrize("row", [20_000, 20_500, 41_000])
def test_an_offset_index_that_a_page_of_lists_contradicts_is_not_used(
    table, write_pages, server, row
):
    table = table.select(["x"])
    path = write_pages(table, write_page_index=True)
    front, found, back = path.read_bytes().rpartition(b"\x16" + raw.thrift(row) + b"\0")
    assert found
    path.write_bytes(front + b"\x16" + raw.thrift(row - 100) + b"\0" + back)
    share_read(path, table)
    check_epoch(loader_of(server.open(path)[RUNS], table), table)


@pytest.mark.parametrize("stated", ["rows", "entries", "one"])
def test_rows_may_span_pages_whatever_their_headers_state(tmp_path, stated):
    """Arrow before 12.0 split rows between pages of version 2, and stated entries as rows."""
    lists = [list(range(10 * row, 10 * row + 1 + row % 5)) for row in range(200)]
    entries = [(value, int(i > 0)) for row in lists for i, value in enumerate(row)]
    pages = []
    for start in range(0, len(entries), 7):
        values, repetitions = zip(*entries[start : start + 7], strict=True)
        rows = {"rows": repetitions.count(0), "entries": len(values), "one": 1}[stated]
        levels = raw.runs(repetitions), raw.runs([3] * len(values))
        details = {3: rows, 5: len(levels[1]), 6: len(levels[0])}
        body = b"".join(levels) + raw.plain(values)
        pages.append(raw.Page(len(values), body, details=details, kind=3))
    path = tmp_path / "a.parquet"
    path.write_bytes(raw.parquet(len(lists), [raw.list_of("x")], pages))
    for step in (1, 3, 7, 23, 64):
        rows = np.arange(step - 1, len(lists), step)
        assert_column(
            load(stoker.Dataset(path)[rows], "x"), pa.array(lists, pa.list_(pa.int32())).take(rows)
        )


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("names", [["x"], ["wide"], ["x", "nested", "flat", "wide"]], ids=str)
def test_long_gaps_in_a_remote_row_group_are_not_fetched(
    table, write_pages, server, names, shuffle, device
):
    table = table.select(names)
    dictionaries = {"use_dictionary": True, "dictionary_pagesize_limit": 1 << 14}
    path = write_pages(table, write_page_index=True, **dictionaries)
    loader = loader_of(server.open(path)[RUNS], table, shuffle=shuffle, device=device)
    server.forget()
    assert np.array_equal(np.sort(check_epoch(loader, table)), RUNS)
    assert server.downloaded < 0.16 * path.stat().st_size
    assert len(server.reads) <= 10 * len(names)


def test_short_gaps_are_fetched_and_cost_no_requests(table, write_pages, server):
    table = table.select(["wide"])
    path = write_pages(table, write_page_index=True)
    loader = loader_of(server.open(path)[::2000], table)
    server.forget()
    check_epoch(loader, table)
    assert len(server.reads) <= 2 + path.stat().st_size / 2**20


@pytest.mark.parametrize("name", ["x", "wide"])
def test_with_no_index_a_later_epoch_leaves_out_the_gaps(table, write_pages, server, name):
    table = table.select([name])
    path = write_pages(table)
    size = path.stat().st_size
    chosen = np.r_[:3000, 57_000:ROWS]
    loader = loader_of(server.open(path)[chosen], table, shuffle=False, idle_timeout=None)
    server.forget()
    check_epoch(loader, table)
    assert server.downloaded < 1.1 * size
    server.forget()
    loader.load_state_dict(loader.state_dict())  # It drops any rows that the loader has kept.
    check_epoch(loader, table)
    assert 0 < server.downloaded < 0.25 * size
