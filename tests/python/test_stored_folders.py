"""Folders that version 0.1 read otherwise. Its states, pickles and caches are never made again.

For each source, the archive has a pickle, a cache, and a record of the dataset's files, classes and
rows, with the state after one batch of a shuffled loader and the rows that followed it.
"""

import json
import os
import pickle
import zipfile
from pathlib import Path

import pytest

import stoker
from sources import rows_of

HERE = "/proc/self/cwd"
#: The source, the error that it now is, and how to open it as it was.
CASES = {
    "shifted": ("tree/val", None, "classes"),
    "splits_as_classes": ("tree", "splits", "classes"),
    "no_classes": ("tree/test", "no 'label'", "classes"),
    "side_class": ("server", None, "files and classes"),
    "strays": ("strays", "beside the class folders", "files"),
    "merged": ("hub", "splits", "all"),
    "repeated": (["plain", "plain/a"], None, "files"),
    "logged": ("delta", "Delta", "ignore_log"),
}


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).parent / "stored/folders_v0.1.zip") as archive:
        archive.extractall(tmp_path)
    for path in tmp_path.rglob("*"):
        os.utime(path, (1e9, 1e9))
    monkeypatch.chdir(tmp_path)


def open_source(source, **options):
    names = [source] if isinstance(source, str) else source
    return stoker.Dataset([f"{HERE}/{name}" for name in names], **options)


def values(dataset):
    return rows_of(dataset, "label" if dataset.format == "images" else "x")


def go_on(dataset, state):
    """All the values, and the rows that follow the state."""
    loader = stoker.Loader(dataset, 1, stoker.RowIndex(), shuffle=True)
    loader.load_state_dict(state)
    return values(dataset), [row for batch in loader for row in batch.tolist()]


@pytest.mark.parametrize("name", CASES)
def test_the_old_dataset_can_be_had(name):
    source, error, way = CASES[name]
    old = json.loads(Path(f"{name}.json").read_text())
    for options in ({}, {"cache": f"{name}.cache"}):
        with pytest.raises(ValueError, match=error or r"split='all'.*classes=.*list of"):
            go_on(open_source(source, **options), old["state"])

    options = {"split": "all" if way == "all" else None, "ignore_log": way == "ignore_log"}
    options["classes"] = old["classes"] if "classes" in way else None
    opened = (
        stoker.Dataset(old["files"], **options)
        if "files" in way
        else open_source(source, **options)
    )
    for dataset in (opened, pickle.loads(Path(f"{name}.pickle").read_bytes())):
        assert (dataset.files, dataset.classes) == (old["files"], old["classes"])
        assert go_on(dataset, old["state"]) == (old["values"], old["rest"])


def test_the_pattern_that_leaves_out_strays_takes_the_old_state():
    old = json.loads(Path("strays.json").read_text())
    assert go_on(open_source("strays/*/*"), old["state"]) == (old["values"], old["rest"])


@pytest.mark.parametrize(("name", "source"), [("train", "tree/train"), ("plain", "plain")])
def test_a_cache_of_a_dataset_that_is_the_same_is_still_used(name, source):
    cache = Path(f"{name}.cache")
    stored = cache.read_bytes()
    assert values(open_source(source, cache=cache)) == values(open_source(source))
    assert cache.read_bytes() == stored
