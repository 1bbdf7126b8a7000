"""Folders of tables with a transaction log, which keep dead and uncommitted files too."""

import json
import os
import re

import pyarrow as pa
import pytest

import stoker
from sources import rows_of, tile, write_files
from stores import new_bucket

LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-5b1e.gz.metadata.json",
    "Spark stream": "_spark_metadata/0",
    "Databricks": "data/_started_4711",
}
PART = "lake/t/data/day=1/a.parquet"
SOURCES = ["lake", "lake/t", "lake/t/data/day=1", "lake/*/data/**/*.parquet", PART]


@pytest.fixture
def bucket(monkeypatch):
    with new_bucket(monkeypatch) as bucket:
        yield bucket


def assert_refused(source, kind, table, **options):
    with pytest.raises(stoker.DataError, match=rf"{re.escape(str(table))}\S* is [\w ]*{kind}"):
        stoker.Dataset(source, **options)


def lines(*actions):
    return "\n".join(map(json.dumps, actions)).encode()


@pytest.mark.parametrize("kind", LOGS)
def test_a_source_in_under_or_above_a_table_is_refused(write, tmp_path, kind):
    write({"x": [1]}, PART)
    table, cache = tmp_path / "lake/t", tmp_path / "cache"
    stoker.Dataset(table / "data/day=1", cache=cache)
    write_files(table, {LOGS[kind]: b"{}"})
    (tmp_path / "folder").symlink_to(table / "data/day=1")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.parquet").symlink_to(tmp_path / PART)
    for source in (*SOURCES, "folder", "links"):
        assert_refused(tmp_path / source, kind, table)
        assert rows_of(stoker.Dataset(tmp_path / source, ignore_log=True), "x") == [1]
    assert_refused(table / "data/day=1", kind, table, cache=cache)


@pytest.mark.parametrize("kind", LOGS)
def test_a_remote_table_is_refused(write, tmp_path, bucket, kind):
    write({"x": [1]}, PART)
    write_files(tmp_path / "lake/t", {LOGS[kind]: b"{}"})
    table = bucket.upload(tmp_path / "lake") + "/t"
    for source in SOURCES:
        assert_refused(f"{bucket.url}/{source}", kind, table, storage_options=bucket.options)


def test_a_table_whose_files_are_links_or_absent(write, tmp_path):
    table = write_files(tmp_path / "t", {LOGS["Delta"]: b"{}"})
    assert_refused(table, "Delta", table)
    (table / "a.parquet").symlink_to(write({"x": [1]}, "blobs/5b1e"))
    assert_refused(table, "Delta", table)


def test_what_lies_near_a_table_still_opens(write, tmp_path):
    write({"x": [1]}, "plain.parquet")
    write({"x": [2]}, "t/a.parquet")
    others = [f"t/{LOGS['Delta']}", "metadata/run.metadata.json", "_started_by"]
    write_files(tmp_path, {**dict.fromkeys(others, b"{}"), "t/photos/cat/1.png": tile(1)})
    for source in ("*.parquet", "t/../plain.parquet"):
        assert rows_of(tmp_path / source, "x") == [1]
    assert stoker.Dataset(tmp_path / "t/photos").classes == ["cat"]


def test_each_folder_above_a_remote_source_costs_one_request_and_may_be_denied(write, bucket):
    data = write({"x": [1]}).read_bytes()
    for day in range(5):
        bucket.put(f"a/b/t/day={day}/0.parquet", data)

    def is_above(request):
        return "list-type=" in request.target and not re.search("b(/|%2F)t", request.target)

    for fault in (None, 403):
        bucket.forget()
        bucket.fault = lambda request, fault=fault: fault if is_above(request) else None
        assert len(stoker.Dataset(f"{bucket.url}/a/b/t/", storage_options=bucket.options)) == 5
        if fault is None:
            assert sum(map(is_above, bucket.requests)) == 3
            assert len(bucket.requests) - len(bucket.reads) == 4
    assert any(request.fault for request in bucket.requests)


def test_a_large_folder_above_a_remote_source_is_not_listed_whole(write, bucket):
    url = bucket.put("t/z.parquet", write({"x": [1]}).read_bytes())
    for number in range(9):
        bucket.put(f"t/{number}.parquet", b"")
    origin = bucket.origin

    def in_short_pages(request):
        if "list-type=" in request.target and "max-keys" not in request.target:
            request.target += "&max-keys=2"
        return origin(request)

    bucket.origin = in_short_pages
    assert len(stoker.Dataset(url, storage_options=bucket.options)) == 1
    assert not any("continuation-token" in request.target for request in bucket.requests)
    bucket.put(f"t/{LOGS['Delta']}", b"{}")
    assert_refused(url, "Delta", f"{bucket.url}/t", storage_options=bucket.options)


def test_listed_files_of_a_delta_table_must_be_live(tmp_path, bucket):
    deltalake = pytest.importorskip("deltalake")
    table = tmp_path / "t"
    for ids in ([1, 2], [10, 20]):
        rows = pa.table({"id": ids, "day": ["a b", "c%:d"]})
        deltalake.write_deltalake(table, rows, partition_by=["day"], mode="overwrite")
    names = {os.path.basename(uri) for uri in deltalake.DeltaTable(table).file_uris()}
    files = sorted(table.glob("day=*/*.parquet"))
    live = [path for path in files if path.name in names]
    assert rows_of(live, "id") == [10, 20]
    assert_refused(files, "Delta", table)
    url = bucket.upload(table)
    urls = [f"{url}/{path.relative_to(table)}" for path in live]
    assert rows_of(stoker.Dataset(urls, storage_options=bucket.options), "id") == [10, 20]
    # What the lost commit said is now only in a checkpoint.
    (table / LOGS["Delta"]).unlink()
    assert_refused(live, "Delta", table)


@pytest.mark.parametrize(
    "actions",
    [
        [{"add": {"deletionVector": {"cardinality": 1}, "path": "a.parquet"}}],
        [{"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}],
        [{"protocol": {"readerFeatures": ["catalogManaged"]}}],
        [{"remove": {"partitionValues": {"path": "b"}, "path": "a.parquet"}}],
    ],
)
def test_a_delta_file_that_cannot_be_read_as_it_lies(write, tmp_path, actions):
    path = write({"x": [1]}, "a.parquet")
    add = {"stats": '{"path": "}\\"', "path": "a.parquet", "deletionVector": None}
    write_files(tmp_path, {LOGS["Delta"]: lines({"add": add})})
    assert rows_of(path, "x") == [1]
    write_files(tmp_path, {f"_delta_log/{1:020}.json": lines(*actions)})
    assert_refused(path, "Delta", tmp_path)


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        (
            "Spark stream",
            {
                "_spark_metadata/9.compact": b"v1\n" + lines({"path": "s3a://b/t/live.parquet"}),
                "_spark_metadata/.10.tmp": b"v1\n" + lines({"path": "s3a://b/t/open.parquet"}),
            },
        ),
        (
            "Databricks",
            {
                "_committed_7": lines({"added": ["dead.parquet"], "removed": []}),
                "_committed_3": lines({"added": ["live.parquet"], "removed": ["dead.parquet"]}),
                "_started_5": b"",
            },
        ),
    ],
)
def test_listed_files_must_be_committed(write, tmp_path, kind, log):
    live, *others = (write({"x": [1]}, f"{name}.parquet") for name in ("live", "dead", "open"))
    write_files(tmp_path, log)
    assert rows_of([live], "x") == [1]
    for other in others:
        assert_refused([live, other], kind, tmp_path)
