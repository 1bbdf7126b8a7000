"""What earlier releases stored must still open. The archives are never made again."""

import itertools
import pickle
import zipfile
from pathlib import Path

import pytest

import stoker
from corpus import epoch
from services import CloudStorage, new_service

KINDS = ["lists", "partitions", "compressed_records", "indexed_records", "tar", "tree"]


def extract(version, folder):
    with zipfile.ZipFile(Path(__file__).parent / f"stored/metadata_v{version}.zip") as archive:
        archive.extractall(folder)


@pytest.mark.parametrize(("version", "kind"), [*itertools.product([1, 2], KINDS), (3, "evolved")])
def test_a_pickle(tmp_path, monkeypatch, version, kind):
    extract(version, tmp_path)
    monkeypatch.chdir(tmp_path)  # The pickles name their files through /proc/self/cwd.
    stored = pickle.loads((tmp_path / f"{kind}.pickle").read_bytes())
    fresh = stoker.Dataset(kind)[2:]
    assert (stored.schema, stored.classes) == (fresh.schema, fresh.classes)
    assert epoch(stored, shuffle=True) == epoch(fresh, shuffle=True)


@pytest.mark.parametrize("name", ["offset_index", "walked_pages"])
def test_a_cache_of_version_2_keeps_the_way_to_remote_pages(tmp_path, monkeypatch, name):
    extract(2, tmp_path)
    path, cache = tmp_path / f"{name}.parquet", tmp_path / f"{name}.cache"
    with new_service(CloudStorage, monkeypatch, tmp_path) as service:
        stored = stoker.Dataset(
            service.upload(path), storage_options=service.options, cache=cache, index_pages=True
        )
        assert service.downloaded == 0
        assert epoch(stored[-20_000:]) == epoch(stoker.Dataset(path)[-20_000:])
        assert service.downloaded < 0.2 * path.stat().st_size
