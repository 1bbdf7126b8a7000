"""Metadata is built once, and passed on in a pickle or kept in a cache."""

import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import stoker
from corpus import KINDS, assert_same_dataset, epoch, write_corpus, write_part
from stores import new_bucket

FORMATS = ["partitions", "records", "tar", "tree"]


@pytest.fixture
def bucket(monkeypatch):
    with new_bucket(monkeypatch) as bucket:
        yield bucket


@pytest.fixture
def root(tmp_path, kind):
    return write_corpus(tmp_path / "data", kind)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "metadata"


def blindly(root, make):
    """Calls `make` while the files hold zeros, with their sizes and times kept."""
    files = {path: (path.read_bytes(), path.stat()) for path in root.rglob("*") if path.is_file()}

    def fill(content):
        for path, (data, status) in files.items():
            path.write_bytes(content(data))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    fill(lambda data: bytes(len(data)))
    try:
        return make()
    finally:
        fill(lambda data: data)


def identity(path):
    return path.stat().st_ino, path.stat().st_mtime_ns


@pytest.mark.parametrize("kind", KINDS)
def test_unpickling_reads_no_file(root):
    part = stoker.Dataset(root)[2:].split(0.7)[0]
    pickled = pickle.dumps(part)
    copy = blindly(root, lambda: pickle.loads(pickled))
    assert copy.files == part.files
    assert_same_dataset(copy, part)
    assert_same_dataset(pickle.loads(pickle.dumps(copy)), part)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cache_spares_reading_any_file(root, cache):
    expected = stoker.Dataset(root)
    assert_same_dataset(stoker.Dataset(root, cache=cache), expected)
    written = identity(cache)
    cached = blindly(root, lambda: stoker.Dataset(root, cache=str(cache)))
    assert (cached.files, identity(cache)) == (expected.files, written)
    assert_same_dataset(cached, expected)
    assert_same_dataset(pickle.loads(pickle.dumps(cached)), expected)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_pickle_notices_a_changed_or_missing_file(root, kind):
    dataset = stoker.Dataset(root)
    pickled = pickle.dumps(dataset)
    with open(dataset.files[1], "ab") as file:
        file.write(b"more")
    with pytest.raises(stoker.DataError):
        pickle.loads(pickled)
    os.unlink(dataset.files[1])
    with pytest.raises(FileNotFoundError, match=os.path.basename(dataset.files[1])):
        pickle.loads(pickled)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_pickle_accepts_copies_of_its_files_with_other_times(root):
    """As on another machine, which has its own copy of the data."""
    pickled = pickle.dumps(stoker.Dataset(root))
    for path in root.rglob("*"):
        os.utime(path, (1e9, 1e9))
    assert_same_dataset(pickle.loads(pickled), stoker.Dataset(root))


@pytest.mark.parametrize("change", ["added", "removed", "rewritten", "moved"])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_cache_follows_the_files(root, cache, kind, change):
    before = stoker.Dataset(root, cache=cache)
    if change == "added":
        write_part(root, kind, 11)
    elif change == "removed":
        os.unlink(before.files[1])
    elif change == "rewritten":
        write_part(root, kind, 9, extra_rows=2)
    else:
        root = root.rename(root.with_name("moved"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        after = stoker.Dataset(root, cache=cache)
    expected = stoker.Dataset(root)
    assert (len(after), after.files) != (len(before), before.files)
    assert after.files == expected.files
    assert_same_dataset(after, expected)
    assert len(blindly(root, lambda: stoker.Dataset(root, cache=cache))) == len(expected)


def test_a_cache_notices_a_rewrite_of_the_same_size(write, cache):
    path = write({"a": [1, 2]})
    size = path.stat().st_size
    stoker.Dataset(path, cache=cache)
    os.utime(write({"b": [1, 2]}), (1e9, 1e9))
    assert path.stat().st_size == size
    assert list(stoker.Dataset(path, cache=cache).schema) == ["b"]


@pytest.mark.parametrize("kind", ["partitions"])
def test_a_cache_tells_apart_sources_that_find_the_same_files(root, cache):
    files = stoker.Dataset(root, cache=cache).files
    for source in (files, files[::-1], root):
        assert_same_dataset(stoker.Dataset(source, cache=cache), stoker.Dataset(source))


@pytest.mark.parametrize("kind", ["tree"])
def test_a_cache_notices_a_new_empty_class(root, cache):
    stoker.Dataset(root, cache=cache)
    (root / "class 0").mkdir()
    assert stoker.Dataset(root, cache=cache).classes == [f"class {i}" for i in (0, 10, 8, 9)]


@pytest.mark.parametrize("kind", ["scalars"])
def test_a_cache_does_not_override_the_format(root, cache):
    stoker.Dataset(root, cache=cache)
    with pytest.raises(stoker.DataError):
        stoker.Dataset(root, format="tfrecord", cache=cache)


@pytest.mark.parametrize("kind", ["scalars"])
def test_a_cache_may_lie_among_the_data(root):
    first = stoker.Dataset(root, cache=root / "stoker.cache")
    written = identity(root / "stoker.cache")
    assert stoker.Dataset(root, cache=root / "stoker.cache").files == first.files
    assert identity(root / "stoker.cache") == written


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_cache_is_rebuilt_with_a_warning(root, cache):
    expected = epoch(stoker.Dataset(root, cache=cache))
    whole = cache.read_bytes()
    places = range(len(whole) - 1, 32, -(len(whole) // 16))
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in places]
    for damaged in (b"", whole[:-1], whole[: len(whole) // 2], whole + b"x", *flipped):
        cache.write_bytes(damaged)
        with pytest.warns(UserWarning, match=str(cache)):
            dataset = stoker.Dataset(root, cache=cache)
        assert epoch(dataset) == expected
        assert cache.read_bytes() == whole


@pytest.mark.parametrize("kind", ["scalars"])
def test_a_file_that_is_no_cache_is_left_alone(root, cache):
    cache.write_text("my notes")
    with pytest.raises(ValueError, match=str(cache)):
        stoker.Dataset(root, cache=cache)
    assert cache.read_text() == "my notes"


@pytest.mark.parametrize("kind", ["records"])
def test_ranks_may_build_one_cache_at_once(root, cache):
    with warnings.catch_warnings(), ThreadPoolExecutor(8) as pool:
        warnings.simplefilter("error")
        for _ in range(5):
            cache.unlink(missing_ok=True)
            sizes = pool.map(lambda _: len(stoker.Dataset(root, cache=cache)), range(16))
            assert list(sizes) == [600] * 16
    assert sorted(cache.parent.iterdir()) == [root, cache]


@pytest.mark.parametrize("kind", ["scalars"])
def test_a_cache_is_replaced_whole_and_never_written_in_place(root, cache, kind):
    stoker.Dataset(root, cache=cache)
    old = cache.read_bytes()
    write_part(root, kind, 11)
    with open(cache, "rb") as reader:
        stoker.Dataset(root, cache=cache)
        assert reader.read() == old != cache.read_bytes()


@pytest.mark.parametrize("kind", ["scalars"])
def test_a_cache_that_cannot_be_written_is_a_warning(root, cache):
    cache.write_bytes(b"a file, not a folder")
    with pytest.warns(UserWarning, match=str(cache)):
        assert len(stoker.Dataset(root, cache=cache / "inside")) == 600


def test_a_table_in_memory_takes_no_cache(cache):
    with pytest.raises(ValueError, match="cache"):
        stoker.Dataset(pa.table({"a": [1]}), cache=cache)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_remote_pickle_asks_nothing_and_a_remote_cache_only_lists(root, cache, bucket):
    url = bucket.upload(root)
    options = {"storage_options": bucket.options, "pickle_secrets": True}
    pickled = pickle.dumps(stoker.Dataset(url, cache=cache, **options))
    bucket.forget()
    unpickled = pickle.loads(pickled)
    assert bucket.requests == []
    cached = stoker.Dataset(url, storage_options=bucket.options, cache=cache)
    assert bucket.reads == []
    assert 1 <= len(bucket.requests) <= 4
    assert epoch(unpickled) == epoch(cached) == epoch(stoker.Dataset(root))


def test_a_remote_change_of_the_same_size_renews_a_cache_and_fails_a_pickle(write, cache, bucket):
    url = bucket.upload(write({"a": [1, 2]}))
    options = {"storage_options": bucket.options, "pickle_secrets": True}
    pickled = pickle.dumps(stoker.Dataset(url, cache=cache, **options))
    bucket.upload(write({"b": [1, 2]}))
    assert list(stoker.Dataset(url, storage_options=bucket.options, cache=cache).schema) == ["b"]
    with pytest.raises(stoker.DataError, match="changed"):
        epoch(pickle.loads(pickled))
