"""Stores that fail, hang or change, and secrets that must stay out of sight."""

import collections
import itertools
import json
import os
import pickle
import shlex
import signal
import subprocess
import sys
import textwrap
import threading
import traceback

import pytest

import stoker
from corpus import assert_same_dataset, epoch, open_loader, write_corpus, write_part
from helpers import eventually, load, run_python
from stores import KEY, PASSWORD, SECRET, TOKEN, fail_first, new_bucket, new_web_server

SIGNATURE = "dummy-signature"
WAIT = (429, {"Retry-After": 300}, b"")


@pytest.fixture
def bucket(monkeypatch):
    with new_bucket(monkeypatch) as bucket:
        yield bucket


@pytest.fixture
def web(tmp_path, monkeypatch):
    with new_web_server(tmp_path, monkeypatch) as server:
        yield server


@pytest.fixture(params=["bucket", "web"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def table(write):
    """Too large to come along with its footer."""
    return write({"id": range(400_000)}, use_dictionary=False, compression="none")


@pytest.fixture
def url(store, table):
    return store.upload(table)


@pytest.mark.parametrize("fault", [500, "reset", "cut", "short"])
def test_a_fault_in_every_read_is_survived(store, url, table, fault):
    once = fail_first(1, fault)
    store.fault = lambda request: once(request) if request.is_read else None
    assert epoch(stoker.Dataset(url, storage_options=store.options)) == epoch(stoker.Dataset(table))
    assert sum(request.fault == fault for request in store.requests) >= 2


@pytest.mark.parametrize("fault", [500, "reset"])
def test_a_fault_in_finding_the_files_is_survived(store, url, fault):
    once = fail_first(1, fault)
    store.fault = lambda request: None if request.is_read else once(request)
    assert len(stoker.Dataset(url, storage_options=store.options)) == 400_000
    assert any(request.fault == fault for request in store.requests)


@pytest.mark.parametrize("kind", ["compressed_records", "image_records", "tar"])
def test_every_format_survives_a_mix_of_faults(bucket, tmp_path, kind):
    root = write_corpus(tmp_path / "data", kind)
    url = bucket.upload(root)
    faults = itertools.cycle(["short", "cut", 503, "reset"])
    once = fail_first(1, True)
    bucket.fault = lambda request: next(faults) if request.is_read and once(request) else None
    assert_same_dataset(stoker.Dataset(url, storage_options=bucket.options), stoker.Dataset(root))
    assert len({request.fault for request in bucket.reads}) >= 4


def test_retries_are_bounded_and_the_loader_can_go_on_later(bucket, table):
    url = bucket.upload(table)
    loader = stoker.Loader(stoker.Dataset(url, storage_options=bucket.options)[:9000], 9000, "id")
    bucket.forget()
    faults = itertools.cycle([500, "cut", "short"])
    bucket.fault = lambda request: next(faults)
    with pytest.raises(OSError, match=url):
        list(loader)
    attempts = collections.Counter(read.headers["Range"] for read in bucket.reads)
    assert 2 <= max(attempts.values()) <= 10
    bucket.fail_reads(None)
    assert [batch.tolist() for batch in loader] == [list(range(9000))]


def test_a_denied_object(store, url):
    loader = stoker.Loader(stoker.Dataset(url, storage_options=store.options), 1000)
    store.forget()
    store.fault = lambda request: 403
    with pytest.raises(PermissionError, match=url):
        list(loader)
    assert max(collections.Counter(r.headers["Range"] for r in store.reads).values()) <= 2
    with pytest.raises(PermissionError, match=url):
        stoker.Dataset(url, storage_options=store.options)


def test_a_bucket_that_may_be_read_but_not_listed(bucket, table):
    url = bucket.upload(table)
    bucket.fault = lambda request: 403 if "list-type=" in request.target else None
    assert len(load(stoker.Dataset(url, storage_options=bucket.options), "id")) == 400_000
    with pytest.raises(PermissionError, match=bucket.url):
        stoker.Dataset(f"{bucket.url}/*.parquet", storage_options=bucket.options)


def test_a_missing_object(store, url, table):
    loader = stoker.Loader(stoker.Dataset(url, storage_options=store.options), 1000)
    store.delete(table.name)
    with pytest.raises(FileNotFoundError, match=url):
        list(loader)
    with pytest.raises(FileNotFoundError, match=url):
        stoker.Dataset(url, storage_options=store.options)


@pytest.mark.parametrize(
    "rest", ["/none/", "/*.tar", "/{0..2}.parquet", "-none/0.parquet", "-none"]
)
def test_a_source_with_no_object(bucket, numbered, rest):
    bucket.upload(numbered(1) / "0.parquet")
    with pytest.raises(FileNotFoundError, match=bucket.url):
        stoker.Dataset(bucket.url + rest, storage_options=bucket.options)


def test_an_object_replaced_mid_epoch_by_one_of_its_size_is_an_error(store, write):
    """Only the store's own stamp tells the two apart: their footers are the same."""
    options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    path = write({"id": range(1_500_000)}, **options)
    other = write({"id": range(-1_500_000, 0)}, "other.parquet", **options).read_bytes()
    assert len(other) == path.stat().st_size
    url = store.upload(path)
    dataset = stoker.Dataset(url, storage_options=store.options)
    batches = iter(stoker.Loader(dataset, 10_000, "id", memory="6MiB"))
    least = [next(batches).min()]
    store.put(path.name, other)
    with pytest.raises(stoker.DataError, match=f"{url}.*changed"):
        least.extend(batch.min() for batch in batches)
    assert min(least) == 0


@pytest.mark.parametrize("kind", ["scalars", "records", "gzipped_tar"])
def test_an_object_that_changed_since_opening_is_an_error(bucket, tmp_path, kind):
    root = write_corpus(tmp_path / "data", kind)
    url = bucket.upload(root)
    loader = open_loader(stoker.Dataset(url, storage_options=bucket.options))
    write_part(root, kind, 9, extra_rows=3)
    bucket.upload(root)
    with pytest.raises(stoker.DataError, match=f"{url}/part-9.*changed"):
        list(loader)
    assert epoch(stoker.Dataset(url, storage_options=bucket.options)) == epoch(stoker.Dataset(root))


@pytest.mark.filterwarnings("ignore:.*no ETag or time")
@pytest.mark.parametrize("listed", [{}, {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}])
def test_a_version_that_only_reads_show_is_no_change(web, table, listed):
    serve = web.origin

    def answer(request):
        status, headers, body = serve(request)
        if request.method == "HEAD":
            del headers["ETag"]
        return status, {**headers, **listed}, body

    web.origin = answer
    assert len(load(web.upload(table), "id")) == 400_000


@pytest.mark.filterwarnings("ignore:.*no ETag or time")
def test_a_file_without_a_version_is_known_by_its_ends_and_never_cached(web, write, tmp_path):
    def answer(request, serve=web.origin):
        status, headers, body = serve(request)
        del headers["ETag"]
        return status, headers, body

    web.origin = answer
    options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    path = write({"id": range(50_000)}, **options)
    url, cache, size = web.upload(path), tmp_path / "cache", path.stat().st_size
    dataset = stoker.Dataset(url, cache=cache)
    pickled = pickle.dumps(dataset)
    assert load(pickle.loads(pickled), "id").tolist() == list(range(50_000))
    assert write({"di": range(-50_000, 0)}, path.name, **options).stat().st_size == size
    for stale in (dataset, pickle.loads(pickled)):
        with pytest.raises(stoker.DataError, match=f"{url}.*changed"):
            load(stale, "id")
    assert load(stoker.Dataset(url, cache=cache), "di").tolist() == list(range(-50_000, 0))


def test_a_length_of_zero_in_reply_to_head_is_not_believed(web, table):
    web.fault = lambda request: (200, {}, b"") if request.method == "HEAD" else None
    assert len(stoker.Dataset(web.upload(table))) == 400_000


def test_a_url_in_a_message_is_quoted(web):
    web.fault = lambda request: 403
    url = f"{web.url}/Bob's data.parquet"
    with pytest.raises(PermissionError) as caught:
        stoker.Dataset(url)
    assert shlex.split(caught.value.strerror)[0] == f"{url}:"


def test_a_reply_with_another_range_is_refused(store, url):
    loader = stoker.Loader(stoker.Dataset(url, storage_options=store.options), 1000)
    serve = store.origin

    def answer(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        request.headers.replace_header("Range", f"bytes={first + 8}-{last + 8}")
        return serve(request)

    store.origin = answer
    with pytest.raises(OSError, match="another range"):
        list(loader)


def test_a_query_with_a_quote_in_it_is_not_shown(web, table):
    web.fault = lambda request: 403
    with pytest.raises(PermissionError, match=table.name) as caught:
        stoker.Dataset(f"{web.upload(table)}?signature=a'{SIGNATURE}")
    assert SIGNATURE not in str(caught.value)


@pytest.mark.parametrize("fault", [403, 404])
def test_an_image_that_cannot_be_fetched_is_not_skipped_as_a_broken_one(bucket, tmp_path, fault):
    url = bucket.upload(write_corpus(tmp_path / "data", "tree"))
    loader = open_loader(stoker.Dataset(url, storage_options=bucket.options), on_error="skip")
    bucket.fault = lambda request: fault if request.path.endswith("/75.png") else None
    with pytest.raises(OSError, match=f"{url}/class 9/75.png"):
        list(loader)


@pytest.mark.parametrize("fault", [403, 404, 400, "changed"])
def test_no_secret_is_shown_or_stored(store, url, table, tmp_path, fault, capfd):
    if store.options is None:
        url = f"http://user:{PASSWORD}@{store.address}/{table.name}?signature={SIGNATURE}"
    cache = tmp_path / "cache"
    dataset = stoker.Dataset(url, storage_options=store.options, cache=cache)
    loader = stoker.Loader(dataset, 100_000)
    assert len(list(loader)) == 4
    for request in store.requests:
        assert "Authorization" in request.headers
        assert store.options or SIGNATURE in request.target
    shown = [repr(dataset), repr(loader), repr(loader.stats()), json.dumps(loader.state_dict())]
    shown += [*dataset.files, cache.read_bytes().decode("latin-1")]
    loader.load_state_dict(loader.state_dict())  # This drops the rows that it has kept.

    if isinstance(fault, int):
        store.fault = lambda request: fault
    else:
        store.put(table.name, b"PAR1" + bytes(99) + b"PAR1")
    for fail in (lambda: list(loader), lambda: stoker.Dataset(url, storage_options=store.options)):
        with pytest.raises((OSError, stoker.DataError), match=table.name) as caught:
            fail()
        error = caught.value
        shown += traceback.format_exception(error)
        while error is not None:  # Error reporters follow even a suppressed context.
            shown += [repr(error), repr(vars(error))]
            error = error.__cause__ or error.__context__
    for text in (*shown, *capfd.readouterr()):
        assert not any(secret in text for secret in (KEY, SECRET, TOKEN, PASSWORD, SIGNATURE)), text


@pytest.mark.parametrize(
    ("store", "fault"), [("bucket", "stall"), ("web", "hang"), ("web", WAIT)], indirect=["store"]
)
def test_closing_does_not_wait_for_a_hung_server(store, url, fault):
    loader = stoker.Loader(stoker.Dataset(url, storage_options=store.options), 1000)
    store.fail_reads(fault)
    errors = []

    def consume():
        try:
            list(loader)
        except Exception as error:
            errors.append(error)

    consumer = threading.Thread(target=consume, daemon=True)
    consumer.start()
    assert eventually(lambda: any(request.fault for request in store.requests))
    closer = threading.Thread(target=loader.close, daemon=True)
    closer.start()
    assert eventually(lambda: not closer.is_alive() and not consumer.is_alive(), 10)
    assert [isinstance(error, stoker.Error) for error in errors] == [True]
    store.closing.set()
    assert eventually(lambda: loader.stats().host_bytes == 0)


OPEN = """
    import json, os, sys, stoker
    open_dataset = lambda: stoker.Dataset(sys.argv[1], storage_options=json.loads(sys.argv[2]))
"""


@pytest.mark.parametrize(
    ("stage", "fault"),
    [
        ("listing", WAIT),
        ("listing", "hang"),
        ("opening", "hang"),
        ("constructing", "hang"),
        ("iterating", "hang"),
    ],
)
def test_ctrl_c_and_exit_do_not_wait_for_a_hung_server(bucket, table, stage, fault):
    script = """
    def begin(stage):
        if stage == sys.argv[3]:
            print(flush=True)
            input()
    try:
        begin("listing"), begin("opening")
        dataset = open_dataset()
        begin("constructing")
        loader = stoker.Loader(dataset, 1000)
        begin("iterating")
        list(loader)
    except KeyboardInterrupt:
        print("interrupted")
    """
    arguments = [bucket.upload(table), json.dumps(bucket.options), stage]
    command = [sys.executable, "-c", textwrap.dedent(OPEN + script), *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            process.stdout.readline()
            bucket.fault = lambda request: fault if request.is_read or stage == "listing" else None
            print(file=process.stdin, flush=True)
            assert eventually(lambda: any(request.fault for request in bucket.requests))
            os.kill(process.pid, signal.SIGINT)
            assert process.communicate(timeout=15) == ("interrupted\n", "")
            assert process.returncode == 0
        finally:
            process.kill()


def test_exit_with_live_iterators_and_requests_under_way(store, url):
    script = """
    import threading
    make = lambda: stoker.Loader(open_dataset(), 1000, repeat=True, memory="6MiB")
    batches = iter(make())
    batch = next(batches)
    started = threading.Event()
    def consume():
        for _ in make():
            started.set()
    threading.Thread(target=consume, daemon=True).start()
    started.wait()
    os.dup2(1, 2)
    print("done")
    """
    store.delay = 0.02
    assert run_python(OPEN + script, url, json.dumps(store.options)) == "done"


def test_a_forked_child_goes_on_from_the_same_position(store, url):
    script = """
    batches = iter(stoker.Loader(open_dataset(), 10_000, "id", memory="6MiB"))
    next(batches)
    if os.fork() == 0:
        print(sum(batch.sum() for batch in batches), len(open_dataset()), flush=True)
        sys.exit()
    assert os.wait()[1] == 0
    print(sum(batch.sum() for batch in batches))
    """
    store.delay = 0.02
    rest = str(sum(range(10_000, 400_000)))
    assert run_python(OPEN + script, url, json.dumps(store.options)).split() == [
        rest,
        "400000",
        rest,
    ]
