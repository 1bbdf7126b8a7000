"""What is fetched to start and end inside a row group, and to make a loader."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raw_parquet as raw
import stoker
from corpus import contents
from helpers import MIB
from stores import Gateway, web_folder

ROWS = 400_000
PAGE_ROWS = 5000


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Gateway(web_folder(tmp_path)) as server:
        server.open = lambda path, **options: stoker.Dataset(
            f"http://{server.address}/{path.name}", **options
        )
        yield server


@pytest.fixture(scope="module")
def table():
    """The dictionary of `wide` fills up early, and that of `narrow` serves every page."""
    random = np.random.default_rng(0)
    narrow = random.integers(0, 4000, ROWS)
    return pa.table({"wide": random.integers(0, 2**62, ROWS), "narrow": narrow})


@pytest.fixture
def write_group(write):
    options = {"max_rows_per_page": PAGE_ROWS, "dictionary_pagesize_limit": 1 << 18}
    return lambda table, **more: write(table, **options, **more)


def fetched(server, remote, local, features=None, **options):
    """The bytes of an epoch, which must give the same batches from both."""
    loader = stoker.Loader(remote, 10_000, features, **options)
    server.forget()
    assert contents(loader) == contents(stoker.Loader(local, 10_000, features, **options))
    return server.downloaded


@pytest.mark.parametrize("written", [True, False], ids=["offset index", "index_pages"])
def test_with_an_index_a_rank_fetches_its_pages_and_the_dictionaries_that_they_use(
    server, table, write_group, written
):
    path = write_group(table, write_page_index=written)
    remote = pickle.loads(pickle.dumps(server.open(path, index_pages=True)))
    size = path.stat().st_size
    assert (server.downloaded < 0.1 * size) == written
    assert fetched(server, remote, path, rank=6, world_size=8) < 0.14 * size


def test_a_cache_keeps_the_pages(server, table, write_group, tmp_path):
    path = write_group(table)
    server.open(path, cache=tmp_path / "cache")
    server.open(path, cache=tmp_path / "cache", index_pages=True)
    server.forget()
    remote = server.open(path, cache=tmp_path / "cache", index_pages=True)
    assert server.downloaded == 0
    assert fetched(server, remote, path, rank=6, world_size=8) < 0.14 * path.stat().st_size


@pytest.mark.parametrize("memory", [None, "4MiB"])
def test_without_an_index_the_front_is_fetched_once_and_the_tail_not_at_all(
    server, table, write_group, memory
):
    path = write_group(table)
    share = fetched(server, server.open(path), path, rank=3, world_size=8, memory=memory)
    assert 0.45 < share / path.stat().st_size < 0.6


@pytest.mark.parametrize("written", [True, False], ids=["offset index", "none"])
def test_read_streams_that_enter_one_group_share_what_they_fetch(server, table, write, written):
    """Each of the 16 needs the dictionaries, and with no index all that lies before it.

    A stream enters twice, and shares a page with its neighbour each time.
    """
    path = write(table, write_page_index=written)
    options = {"shuffle": True, "shuffle_rows": 10_000}
    assert fetched(server, server.open(path), path, **options) < 1.5 * path.stat().st_size


def test_the_offset_index_that_polars_writes_is_used(server, table, tmp_path):
    polars = pytest.importorskip("polars")
    path = tmp_path / "a.parquet"
    polars.from_arrow(table).write_parquet(path, row_group_size=ROWS, data_page_size=1 << 16)
    assert fetched(server, server.open(path), path, rank=6, world_size=8) < path.stat().st_size / 4


def test_a_later_epoch_enters_at_the_pages_that_an_earlier_one_passed(server, table, write_group):
    path = write_group(table)
    loader = stoker.Loader(server.open(path), 10_000, rank=7, world_size=8)
    first = contents(loader)
    server.forget()
    assert contents(loader) == first
    assert server.downloaded < 0.22 * path.stat().st_size


@pytest.mark.parametrize("written", [True, False], ids=["offset index", "index_pages"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_an_index_changes_no_batch(server, table, write_group, written, version, device):
    small = table[:150_000]
    numbers = small["narrow"].to_numpy()
    columns = {
        "wide": small["wide"],
        "sparse": pa.array(numbers / 2, mask=numbers % 3 == 0),
        "text": small["narrow"].cast(pa.string()),
        "list": pa.ListArray.from_arrays(np.arange(len(small) + 1) // 3 * 2, numbers),
    }
    options = {"write_page_index": written, "write_page_checksum": True}
    path = write_group(columns, data_page_version=version, **options)
    remote, local = server.open(path, index_pages=True), stoker.Dataset(path)
    for features in (["wide", "sparse"], None):
        shuffled = {"shuffle": True, "shuffle_rows": 5000, "rank": 1, "world_size": 3}
        fetched(server, remote, local, features, fill=-1.0, device=device, **shuffled)
    parts = (dataset.split(0.1, contiguous=True)[0] for dataset in (remote, local))
    fetched(server, *parts, "wide", device=device)


def misstate_first_row(path, row, stated):
    """Changes a page's first row in the offset index."""
    data = path.read_bytes()
    at = data.rindex(b"\x16" + raw.thrift(row) + b"\0") + 1
    assert len(raw.thrift(row)) == len(raw.thrift(stated))
    path.write_bytes(data[:at] + raw.thrift(stated) + data[at + len(raw.thrift(row)) :])


def test_an_offset_index_that_is_at_odds_with_a_page_is_an_error(server, table, write_group):
    path = write_group(table.select(["wide"]), write_page_index=True, use_dictionary=False)
    misstate_first_row(path, 300_000, 299_000)
    with pytest.raises(stoker.DataError, match=rf"{path.name}.*'wide'.*offset index"):
        list(stoker.Loader(server.open(path)[301_000:], 10_000))


def test_an_offset_index_that_misnumbers_a_run_of_pages_is_an_error(server, table, write_group):
    path = write_group(table.select(["wide"]), write_page_index=True, use_dictionary=False)
    for row in range(250_000, 350_000, PAGE_ROWS):
        misstate_first_row(path, row, row - 1000)
    with pytest.raises(stoker.DataError, match=rf"{path.name}.*'wide'.*offset index"):
        next(iter(stoker.Loader(server.open(path)[301_000:310_000], 1000)))


@pytest.mark.parametrize("page_bytes", [1 << 11, 1 << 17])
def test_pages_of_uneven_rows_give_the_same_batches(server, table, write, page_bytes):
    """The headers of large pages are checked, and small pages are fetched instead."""
    wide = table["wide"].to_numpy()
    values = pa.array(wide, mask=wide % 100 < np.arange(ROWS) * 50 // ROWS)
    options = {"data_page_size": page_bytes, "write_batch_size": 7, "max_rows_per_page": ROWS}
    path = write({"a": values}, write_page_index=True, use_dictionary=False, **options)
    rows = slice(350_000, None)
    size = fetched(server, server.open(path)[rows], stoker.Dataset(path)[rows], fill=0)
    assert (size < path.stat().st_size / 4) == (page_bytes == 1 << 17)
    assert len(server.reads) < 40


def test_an_offset_index_that_is_at_odds_with_itself_is_passed_over(server, table, write_group):
    path = write_group(table.select(["wide"]), write_page_index=True, use_dictionary=False)
    misstate_first_row(path, 300_000, 200_000)
    fetched(server, server.open(path)[301_000:], stoker.Dataset(path)[301_000:])


def test_making_a_loader_fetches_a_few_headers(server, table, write_group):
    path = write_group(table)
    remote = server.open(path)
    server.forget()
    stoker.Loader(remote, 10_000, shuffle=True)
    assert server.downloaded < MIB / 2


def test_pages_that_grow_late_in_a_chunk_are_planned_for(server, tmp_path):
    """Its ids take a few bits each, until a full dictionary gives way to large plain pages."""
    values = np.concatenate([np.arange(ROWS) % 1000, np.arange(ROWS // 2) << 20])
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"a": values}), path, compression="zstd", max_rows_per_page=50_000)
    with pytest.raises(stoker.BudgetError) as caught:
        stoker.Loader(server.open(path), 10_000, memory=1)
    fetched(server, server.open(path), path, memory=caught.value.required)
