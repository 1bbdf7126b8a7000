"""What a filter does not read: pruned rows, and selections that are cached."""

import datetime as dt
import fcntl
import os
import signal
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from helpers import load
from raw_parquet import I64, INT32, PLAIN, group, leaf, page, thrift, with_footer
from records import example, write_records
from stoker import _scans, col
from stores import new_web_server

PAGES = {"write_page_index": True, "data_page_size": 1, "use_dictionary": False}


def rows_of(dataset):
    return load(dataset, stoker.RowIndex()).tolist()


def overwrite(path, start, data):
    """Leaves the file's time as it was."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def spoil_groups(path, spared=()):
    metadata = pq.read_metadata(path)
    for i in set(range(metadata.num_row_groups)) - set(spared):
        for chunk in map(metadata.row_group(i).column, range(metadata.num_columns)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            overwrite(path, start, b"\xff" * chunk.total_compressed_size)


def test_partitions_decide_without_their_files(write, tmp_path):
    names = [f"day={day}/land={land}" for day in ("2024-02-29", "2024-03-01") for land in "AB"]
    names.append("day=__HIVE_DEFAULT_PARTITION__/land=A")
    paths = [write({"x": [1, 2]}, f"{name}/0.parquet") for name in names]
    dataset = stoker.Dataset(tmp_path)
    for path in paths[:2] + paths[3:]:
        path.unlink()
    march = col("day") >= "2024-03-01"
    assert rows_of(dataset.filter(march & ((col("land") == "B") | (col("x") > 1)))) == [5, 6, 7]
    assert rows_of(dataset.filter(~march | col("day").is_null())) == [0, 1, 2, 3, 8, 9]
    with pytest.raises(ValueError, match="types="):
        dataset.filter(col("land") == 1)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(-50, 50).astype(np.int8),
        np.arange(100).astype(np.uint64) + np.uint64(2**63 - 20),
        np.arange(100).astype("M8[D]"),
        np.array([chr(100 + i) * 3 for i in range(100)]),
    ],
    ids=lambda values: values.dtype.kind,
)
def test_statistics_leave_only_the_groups_in_doubt(write, values):
    path = write({"x": values}, row_group_size=10)
    spoil_groups(path, spared=[1, 8])
    dataset = stoker.Dataset(path)
    assert rows_of(dataset.filter(col("x").between(values[15], values[82]))) == list(range(15, 83))
    assert rows_of(dataset.filter(col("x").isin(values[[12, 85]]))) == [12, 85]
    assert len(dataset.filter(col("x").is_not_null())) == 100
    with pytest.raises(stoker.DataError):
        dataset.filter(col("x") < values[55])


def test_statistics_are_converted_to_the_type_that_files_share(write, tmp_path):
    days = [dt.datetime(2024, 1, day) for day in range(1, 5)]
    files = [
        {"t": pa.array(days[:2], pa.timestamp("ms")), "n": pa.array([200, 201], pa.uint8())},
        {"t": pa.array(days[2:], pa.timestamp("ns")), "n": pa.array([-2, -1], pa.int32())},
        {"n": pa.array([7, 7], pa.int16())},
    ]
    for i, table in enumerate(files):
        spoil_groups(write(table, f"{i}.parquet", row_group_size=1))
    dataset = stoker.Dataset(tmp_path)
    assert rows_of(dataset.filter(col("t").between("2024-01-02", "2024-01-03"))) == [1, 2]
    assert rows_of(dataset.filter((col("n") > 200) | col("t").is_null())) == [1, 4, 5]


def test_each_of_joined_sources_is_pruned_in_its_own_way(write, tmp_path, device):
    path = write({"y": [0] * 6, "x": pa.array(range(6), pa.int16())}, row_group_size=2)
    spoil_groups(path, spared=[1])
    write_records(tmp_path / "a.tfrecord", [example({"x": [x]}) for x in (9, 1)])
    table, records = stoker.Dataset(path), stoker.Dataset(tmp_path / "a.tfrecord")
    sources = [stoker.Dataset(pa.table({"x": [2.5, 0.5]})), table[1:], records, table]
    chosen = stoker.concat(sources).filter(col("x").isin([2.5, 3, 9]), device=device)
    assert load(chosen, "x").tolist() == [2.5, 3, 9, 3]
    mixed = stoker.mix(sources[::2], [1, 1]).filter(col("x") < 2, device=device)
    assert sorted(load(mixed, "x")) == [0.5, 1]


def raw_file(path, pages, statistics=None, first_rows=None, meaning=None):
    """A column `x` of int32. With `first_rows`, it has a page index that states those."""
    element = leaf("x")[0] | {6: meaning}
    data, locations = b"PAR1", []
    for values in pages:
        stored = bytes(page(values))
        locations.append({1: I64(len(data)), 2: len(stored)})
        data += stored
    rows, size = sum(map(len, pages)), I64(len(data) - 4)
    metadata = {1: INT32, 2: [PLAIN], 3: [b"x"], 4: 0, 5: I64(rows), 6: size, 7: size, 9: I64(4)}
    chunk = {2: I64(0), 3: metadata | {12: statistics}}
    if first_rows:
        offsets = [each | {3: I64(row)} for each, row in zip(locations, first_rows, strict=True)]
        bounds = {
            i: [struct.pack("<i", pick(p)) for p in pages] for i, pick in {2: min, 3: max}.items()
        }
        null_pages = bytes([0x19, len(pages) << 4 | 2] + [2] * len(pages))
        for field, index in {4: thrift({1: offsets}), 6: null_pages + thrift(bounds)}.items():
            chunk |= {field: I64(len(data)), field + 1: len(index)}
            data += index
    footer = {1: 1, 2: group("schema", None, [element]), 3: I64(rows)}
    path.write_bytes(with_footer(data, thrift(footer | {4: [{1: [chunk], 2: size, 3: I64(rows)}]})))
    return stoker.Dataset(path)


def test_statistics_that_are_in_doubt_are_passed_over(tmp_path):
    unsigned = 13
    signed_order = {1: struct.pack("<i", -1), 2: struct.pack("<i", 5)}
    dataset = raw_file(tmp_path / "a.parquet", [[5, 1, -1]], signed_order, meaning=unsigned)
    assert rows_of(dataset.filter(col("x") < 3)) == [1]
    for statistics in ({5: b"\0", 6: b"\0"}, {5: struct.pack("<i", 7), 6: struct.pack("<i", 9)}):
        dataset = raw_file(tmp_path / "b.parquet", [[5, 1, 9]], statistics)
        assert rows_of(dataset.filter(col("x") < 3)) == [1]


def test_a_page_index_decides_unless_it_misnumbers_rows(tmp_path):
    pages, path = [[1, 2], [3, 4, 5], [6, 7], [8, 9]], tmp_path / "a.parquet"
    for first_rows in ([0, 3, 5, 7], [0, 1, 2, 3]):
        dataset = raw_file(path, pages, first_rows=first_rows)
        assert rows_of(dataset.filter(col("x") > 2)) == list(range(2, 9))
    dataset = raw_file(path, pages, first_rows=[0, 2, 5, 7])
    overwrite(path, path.read_bytes().index(struct.pack("<ii", 1, 2)), struct.pack("<i", 9))
    assert rows_of(dataset.filter(col("x") > 3)) == list(range(3, 9))


def test_pruning_does_not_change_a_saved_state(write):
    values = np.sort(np.random.default_rng(0).integers(0, 1000, 200_000))
    dataset = stoker.Dataset(write({"x": values}, row_group_size=70_000, **PAGES))
    chosen = dataset.filter((col("x") < 300) | col("x").isin([500, 700]))
    loader = stoker.Loader(dataset[(values < 300) | np.isin(values, [500, 700])], 10)
    assert stoker.Loader(chosen, 10).state_dict() == loader.state_dict()


def test_a_remote_filter_of_a_sorted_column_fetches_little(write, tmp_path, monkeypatch):
    rows = 2_000_000
    table = {"time": np.arange(rows), "x": np.arange(rows) * 0.5}
    path = write(
        table, row_group_size=rows // 2, compression="none", write_batch_size=4096, **PAGES
    )
    with new_web_server(tmp_path, monkeypatch) as server:
        dataset = stoker.Dataset(server.upload(path))
        server.requests.clear()
        chosen = dataset.filter(col("time").between(700_000, 719_999))
        np.testing.assert_array_equal(load(chosen)["x"], table["x"][700_000:720_000])
        assert sum(len(request.span) for request in server.requests) < 0.03 * path.stat().st_size


@pytest.fixture
def cached(write, tmp_path):
    """Opens a file of a column `x`, with a cache."""
    path = write({"x": [3, 1, 4, 1, 5]}, "data/a.parquet", compression="none", use_dictionary=False)
    return lambda: stoker.Dataset(path.parent, cache=tmp_path / "data" / "cache")


def entries(tmp_path):
    return list((tmp_path / "data" / ".cache.selections").iterdir())


def test_a_cache_keeps_each_selection(cached, tmp_path):
    conditions = [col("x") > 1, col("x") > 3, ~(col("x") > 3), col("x").isin([1, 4])]
    expected = [[0, 2, 4], [2, 4], [0, 1, 3], [1, 2, 3]]
    for _ in range(2):
        assert [rows_of(cached().filter(condition)) for condition in conditions] == expected
        assert rows_of(cached()[1:].filter(conditions[0])) == [2, 4]
        spoil_groups(tmp_path / "data" / "a.parquet")
    with pytest.raises(stoker.DataError):
        cached().filter(col("x").isin([1, 5]))


def test_a_stale_or_damaged_selection_is_made_again(cached, tmp_path):
    assert rows_of(cached().filter(col("x") > 3)) == [2, 4]
    path = tmp_path / "data" / "a.parquet"
    # The footer stays as it is.
    overwrite(path, path.read_bytes().index(struct.pack("<qq", 3, 1)), struct.pack("<q", 4))
    os.utime(path, (1, 1))
    assert rows_of(cached().filter(col("x") > 3)) == [0, 2, 4]
    (entry,) = entries(tmp_path)
    sound = entry.read_bytes()
    for damaged in (b"", sound[:-1], sound[:-1] + b"\x03"):
        entry.write_bytes(damaged)
        assert rows_of(cached().filter(col("x") > 3)) == [0, 2, 4]
        assert entry.read_bytes() == sound


def test_old_selections_are_removed(cached, tmp_path):
    dataset = cached()
    for bound in range(10, 80):
        dataset.filter(col("x") > bound)
    assert 32 < len(entries(tmp_path)) <= 64


def test_processes_wait_for_the_one_that_scans_and_can_be_interrupted(cached, tmp_path):
    dataset = cached()
    dataset.filter(col("x") > 3)
    (entry,) = entries(tmp_path)
    result = entry.read_bytes()
    entry.unlink()
    spoil_groups(tmp_path / "data" / "a.parquet")
    with ThreadPoolExecutor() as pool, entry.with_name(f".{entry.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = pool.submit(dataset.filter, col("x") > 3)
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            dataset.filter(col("x") > 3)
        entry.write_bytes(result)
    assert rows_of(waiting.result()) == [2, 4]


def test_a_scan_can_be_interrupted(write, tmp_path, monkeypatch):
    path = write({"x": np.arange(100_000) % 7}, use_dictionary=False, compression="none")
    with new_web_server(tmp_path, monkeypatch) as server:
        dataset = stoker.Dataset(server.upload(path))
        sent = threading.Lock()

        def interrupt(request):
            first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
            if first < 400_000 < last and sent.acquire(blocking=False):
                signal.raise_signal(signal.SIGINT)
                return "hang"
            return None

        server.fault = interrupt
        with pytest.raises(KeyboardInterrupt):
            dataset.filter(col("x") == 3)


def test_only_a_long_scan_shows_progress(monkeypatch, capsys):
    dataset = stoker.Dataset(pa.table({"x": range(1000)}))
    monkeypatch.setattr(_scans, "_QUIET_SECONDS", 3600)
    dataset.filter(col("x") > 3)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_scans, "_QUIET_SECONDS", 0)
    dataset.filter(col("x") > 3)
    shown = capsys.readouterr().err
    assert shown.startswith("stoker: filtering [")
    assert "100%  1,000 rows" in shown
    assert "\r" not in shown
