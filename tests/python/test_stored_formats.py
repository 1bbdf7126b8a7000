"""What earlier releases stored must still open. The archives are never made again."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import pytest

import stoker
from corpus import epoch
from services import CloudStorage, new_service
from sources import rows_of

KINDS = ["lists", "partitions", "compressed_records", "indexed_records", "tar", "tree"]


def extract(name, folder):
    with zipfile.ZipFile(Path(__file__).parent / f"stored/{name}.zip") as archive:
        archive.extractall(folder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loader_state(tmp_path, kind):
    extract("sources_v3", tmp_path)
    saved = json.loads((tmp_path / f"{kind}.json").read_text())
    loader = stoker.Loader(stoker.Dataset(tmp_path / kind)[2:], 1, stoker.RowIndex(), shuffle=True)
    loader.load_state_dict(saved["state"])
    assert [batch.item() for batch in loader] == saved["rows"]


@pytest.mark.parametrize("kind", [*KINDS, "evolved"])
def test_a_pickle(tmp_path, monkeypatch, kind):
    extract("sources_v3" if kind in KINDS else "metadata_v3", tmp_path)
    monkeypatch.chdir(tmp_path)  # The pickles name their files through /proc/self/cwd.
    stored = pickle.loads((tmp_path / f"{kind}.pickle").read_bytes())
    fresh = stoker.Dataset(kind)[2:]
    assert (stored.schema, stored.classes) == (fresh.schema, fresh.classes)
    assert epoch(stored, shuffle=True) == epoch(fresh, shuffle=True)


def test_rows_that_are_now_refused_stay_in_a_pickle_but_not_in_a_cache(tmp_path, monkeypatch):
    extract("metadata_v3_scattered", tmp_path)
    monkeypatch.chdir(tmp_path)
    os.utime("scattered.tar", (1, 1))  # The time that the cache knows.
    stored = pickle.loads(Path("scattered.pickle").read_bytes())
    labels = stoker.Loader(stored, 9, stoker.Column("cls", fill=-1)).peek()
    assert labels.tolist() == [0, 1, -1, -1, -1]
    with pytest.raises(stoker.DataError, match="lies apart"):
        stoker.Dataset("/proc/self/cwd/scattered.tar", cache="scattered.cache")


@pytest.mark.parametrize("name", ["offset_index", "walked_pages"])
def test_a_cache_keeps_the_way_to_remote_pages(tmp_path, monkeypatch, name):
    extract("sources_v3", tmp_path)
    path, cache = tmp_path / f"{name}.parquet", tmp_path / f"{name}.cache"
    with new_service(CloudStorage, monkeypatch, tmp_path) as service:
        stored = stoker.Dataset(
            service.upload(path), storage_options=service.options, cache=cache, index_pages=True
        )
        assert service.downloaded == 0
        assert epoch(stored[-20_000:]) == epoch(stoker.Dataset(path)[-20_000:])
        assert service.downloaded < 0.2 * path.stat().st_size


@pytest.fixture
def typed(tmp_path, monkeypatch):
    """Decimals, INT96 and partitions, whose types release 0.1 chose in another way."""
    extract("types_v3", tmp_path)
    monkeypatch.chdir(tmp_path)
    for path in tmp_path.rglob("*.parquet"):
        os.utime(path, (0, 0))  # A cache knows its files by their times.


def assert_exact(dataset):
    assert rows_of(dataset, ("id", "small", "price")) == ([2**53 + 1, 5], [-3, 4], [1.5, 2])
    assert rows_of(dataset, stoker.Column("t", dtype="float64")) == [0, 253_402_214_400e9]
    with pytest.raises(stoker.DataError, match=r"b\.parquet: column 't', row 0: .*INT96"):
        rows_of(dataset, "t")


def test_a_pickle_keeps_its_partitions_and_gains_exact_values(typed):
    stored = pickle.loads(Path("typed.pickle").read_bytes())
    for dataset in (stored, pickle.loads(pickle.dumps(stored))):
        assert rows_of(dataset, ("month", "day")) == ([1, 2], [b"2024-01-01", b"2024-02-01"])
        assert_exact(dataset)


def test_a_cache_is_used_and_gives_what_the_files_do(typed):
    before = Path("typed.cache").read_bytes()
    cached = stoker.Dataset("/proc/self/cwd/typed", cache="typed.cache")
    assert Path("typed.cache").read_bytes() == before
    assert cached.schema == stoker.Dataset("typed").schema
    assert_exact(cached)


def test_a_cache_that_tells_names_apart_by_case_is_made_again(typed):
    assert rows_of(stoker.Dataset("/proc/self/cwd/cased", cache="cased.cache"), "price") == [1, 2]
