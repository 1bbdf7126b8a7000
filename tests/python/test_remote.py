"""Remote files give what their local copies do."""

import json
import pickle
import tarfile
import uuid

import fsspec
import numpy as np
import pytest

import stoker
from corpus import KINDS, assert_same_dataset, contents, epoch, open_loader, write_corpus
from helpers import load, run_python
from records import dali_index, write_records
from stores import Gateway, new_bucket, web_folder


@pytest.fixture
def bucket(monkeypatch):
    with new_bucket(monkeypatch) as bucket:
        yield bucket


@pytest.fixture
def copies(bucket, tmp_path):
    """Gives a dataset of that kind in the bucket, and its local copy."""

    def make_copies(kind):
        root = write_corpus(tmp_path / "data", kind)
        remote = stoker.Dataset(bucket.upload(root), storage_options=bucket.options)
        return remote, stoker.Dataset(root)

    return make_copies


@pytest.mark.parametrize("kind", KINDS)
def test_a_bucket_gives_the_same_batches(copies, bucket, tmp_path, kind, device):
    remote, local = copies(kind)
    assert remote.files == [path.replace(str(tmp_path), bucket.url) for path in local.files]
    assert_same_dataset(remote, local, device=device)


@pytest.mark.parametrize("kind", ["lists", "compressed_records", "tar"])
def test_ranks_splits_and_states_carry_over(copies, kind):
    remote, local = copies(kind)
    for rank in range(2):
        options = {"shuffle": True, "rank": rank, "world_size": 2}
        assert epoch(remote, **options) == epoch(local, **options)
    assert epoch(remote[3:].split(0.5)[1]) == epoch(local[3:].split(0.5)[1])

    loader = open_loader(local, shuffle=True, seed=5)
    batches = iter(loader)
    next(batches), next(batches)
    resumed = open_loader(remote, shuffle=True)
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert contents(resumed) == contents(batches)


@pytest.mark.parametrize("shuffle", [False, True])
def test_peeking_idling_and_further_epochs(copies, shuffle):
    def two_epochs(dataset):
        loader = open_loader(dataset, shuffle=shuffle, idle_timeout=0.001)
        return contents([loader.peek(), *loader, *loader])

    remote, local = copies("lists")
    assert two_epochs(remote) == two_epochs(local)


SOURCES = [
    "data/",
    "data/day=9/site=a%20b1/part-9.parquet",
    "data/**/part-1?.parquet",
    "data/day=[89]",
    "data/day={8..10}",
    ["data/day=10", "data/day=8/*/*"],
]


def test_folders_patterns_and_side_files_are_as_on_a_disk(bucket, tmp_path):
    root = write_corpus(tmp_path / "data", "partitions")
    for name in ("_SUCCESS", ".hidden/a.parquet", "_temporary/a.parquet", "day=8/a.crc"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(b"no table")
    bucket.upload(root)
    # Consoles mark folders with empty objects. The last only shares a prefix with the folder.
    for key in ("data/", "data/day=9/", "data/day=9_$folder$", "data2/part-0.parquet"):
        bucket.put(key, b"")
    for source in SOURCES:
        names = [source] if isinstance(source, str) else source
        local = stoker.Dataset([f"{tmp_path}/{name}" for name in names])
        urls = [f"{bucket.url}/{name}" for name in names]
        remote = stoker.Dataset(urls, storage_options=bucket.options)
        assert remote.files == [path.replace(str(tmp_path), bucket.url) for path in local.files]
        assert (len(remote), remote.schema) == (len(local), local.schema), source


def test_keys_with_characters_that_urls_reserve(bucket, numbered):
    data = (numbered(3) / "0.parquet").read_bytes()
    keys = ["a b", "a#b", "a%20b", "a+b", "a?b", "a@b:c", "a[0]", "é"]
    urls = [bucket.put(f"odd/{key}.parquet", data) for key in keys]
    dataset = stoker.Dataset(f"{bucket.url}/odd", storage_options=bucket.options)
    assert sorted(dataset.files) == urls
    assert load(dataset, "id").tolist() == [0, 1, 2] * len(keys)
    assert stoker.Dataset(urls, storage_options=bucket.options).files == urls


def test_an_empty_object_is_an_empty_shard_or_an_error(bucket, tmp_path):
    for kind in ("records", "scalars"):
        bucket.upload(write_corpus(tmp_path / kind, kind))
        bucket.put(f"{kind}/part-99", b"")
    records = stoker.Dataset(f"{bucket.url}/records", storage_options=bucket.options)
    assert (len(records.files), len(load(records, "id"))) == (4, 600)
    with pytest.raises(stoker.DataError, match=f"{bucket.url}/scalars/part-99"):
        stoker.Dataset(f"{bucket.url}/scalars", storage_options=bucket.options)


def test_a_remote_index_is_looked_at(bucket, tmp_path):
    url = bucket.upload(write_corpus(tmp_path / "data", "indexed_records"))
    bucket.put("data/part-9.tfrecord.idx", b"0 5\n")
    with pytest.warns(UserWarning, match=r"part-9\.tfrecord\.idx"):
        assert len(stoker.Dataset(url, storage_options=bucket.options)) == 600


def test_what_an_index_hides_is_an_error(bucket, tmp_path):
    rows = [{"id": i, "pad": bytes(5000 + i)} for i in range(100)]
    rows[3]["rare"] = 1.0
    write_records(tmp_path / "data/a", rows)
    (tmp_path / "data/a.idx").write_text(dali_index(rows))
    url = bucket.upload(tmp_path / "data")
    dataset = stoker.Dataset(url, storage_options=bucket.options)
    assert load(dataset, "id").tolist() == list(range(100))
    with pytest.raises(stoker.DataError, match=r"record 3 .*'rare' is not in the schema.*\.idx"):
        load(dataset)
    with pytest.raises(ValueError, match="schema is from a sample"):
        load(dataset, "rare")
    bucket.put("data/a.idx", dali_index([*rows[:3], rows[4], rows[3], *rows[5:]]).encode())
    with pytest.raises(stoker.DataError, match=r"record 3 .*a\.idx does not match"):
        load(stoker.Dataset(url, storage_options=bucket.options), "id")


def test_local_and_remote_files_in_one_list(bucket, numbered):
    folder = numbered(3, 4)
    sources = [bucket.upload(folder / "1.parquet"), folder / "0.parquet"]
    dataset = stoker.Dataset(sources, storage_options=bucket.options)
    assert load(dataset, "id").tolist() == [3, 4, 5, 6, 0, 1, 2]


def test_file_urls(numbered):
    assert load(numbered(2, 2).as_uri(), "id").tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", KINDS)
def test_a_store_that_is_not_asynchronous(tmp_path, kind):
    root = write_corpus(tmp_path / "data", kind)
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").put(str(root), url, recursive=True)
    assert_same_dataset(stoker.Dataset(url), stoker.Dataset(root))


@pytest.mark.parametrize("kind", ["lists", "records", "compressed_records", "tar"])
def test_a_web_server(tmp_path, kind):
    root = write_corpus(tmp_path / "data", kind)
    suffix = next(root.iterdir()).suffix
    with Gateway(web_folder(root)) as server:
        remote = stoker.Dataset(f"http://{server.address}/part-{{8..10}}{suffix}")
        assert_same_dataset(remote, stoker.Dataset(root))


def test_a_web_server_that_ignores_ranges_never_gives_wrong_rows(wide):
    with Gateway(web_folder(wide.parent, ranges=False)) as server:
        url = f"http://{server.address}/{wide.name}"
        with pytest.raises(OSError, match=r"(?i)range") as caught:
            load(url, "id")
    assert url in str(caught.value)


def test_a_pickle_works_in_another_process(copies, tmp_path):
    remote, local = copies("partitions")
    (tmp_path / "pickle").write_bytes(pickle.dumps(stoker.Dataset(remote, pickle_secrets=True)[2:]))
    script = """
        import pickle, sys, stoker
        dataset = pickle.load(open(sys.argv[1], "rb"))
        print([row for batch in stoker.Loader(dataset, 50, "id") for row in batch.tolist()])
    """
    assert json.loads(run_python(script, tmp_path / "pickle")) == load(local[2:], "id").tolist()


def test_local_files_need_no_fsspec_and_urls_say_what_to_install(numbered):
    script = """
        import sys
        sys.modules["fsspec"] = None
        import stoker
        print(len(stoker.Dataset(sys.argv[1])))
        try:
            stoker.Dataset("memory://a.parquet")
        except ImportError as error:
            print(error)
    """
    rows, message = run_python(script, numbered(5)).splitlines()
    assert rows == "5"
    assert "pip install" in message


def test_an_unknown_scheme_is_named():
    with pytest.raises(ValueError, match="nonesuch"):
        stoker.Dataset("nonesuch://bucket/a.parquet")


def test_a_store_with_one_position_is_read_by_one_thread(tmp_path, numbered):
    folder = numbered(*[200_000] * 4)
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        archive.add(folder, "inner")
    remote = stoker.Dataset("tar://inner", storage_options={"fo": str(tmp_path / "all.tar")})
    loader = stoker.Loader(remote, 100_000, "id", memory="8MiB")
    assert np.array_equal(np.concatenate(list(loader)), np.arange(800_000))


@pytest.mark.parametrize(
    "source",
    [
        "s3://KEY:abc/SECRET@bucket/a",
        "s3://KEY:SECRET@bucket/a",
        "http:/a?sig=SECRET",
        "zip://a::memory://a.zip?sig=SECRET",
        "simplecache::memory://a?sig=SECRET",
    ],
)
def test_a_url_that_cannot_work_is_refused_without_its_secret(source):
    with pytest.raises(ValueError, match="pass") as caught:
        stoker.Dataset(source)
    assert "SECRET" not in str(caught.value)
