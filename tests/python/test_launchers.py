"""A process that is one of several must say which rows are its own."""

import pytest

import stoker
from helpers import lists
from records import jpeg
from stoker.cli import main

SEVERAL = [
    {"WORLD_SIZE": "2"},
    {"OMPI_COMM_WORLD_SIZE": "2"},
    {"PMI_SIZE": "2"},
    {"SLURM_STEP_NUM_TASKS": "2"},
]
ONE = [
    {"WORLD_SIZE": ""},
    {"SLURM_NTASKS": "8"},  # A batch script.
    {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PTY_PORT": "1"},  # An interactive shell.
    {"SLURM_STEP_NUM_TASKS": "8", "WORLD_SIZE": "1"},  # A job of its own in each task.
]


@pytest.fixture
def environment(request, monkeypatch):
    for name, value in request.param.items():
        monkeypatch.setenv(name, value)
    return request.param


@pytest.mark.parametrize("environment", SEVERAL, indirect=True, ids=str)
def test_one_of_several_processes_needs_its_rank(numbered, environment):
    folder = numbered(4)
    with pytest.raises(ValueError, match=f"{next(iter(environment))} is 2.* pass world_size=1"):
        stoker.Loader(folder, 4, "id")
    assert lists(stoker.Loader(folder, 4, "id", rank=1)) == [[2, 3]]
    assert lists(stoker.Loader(folder, 4, "id", world_size=1)) == [[0, 1, 2, 3]]


@pytest.mark.parametrize("environment", ONE, indirect=True, ids=str)
def test_a_single_process_in_a_larger_allocation_gets_every_row(numbered, environment):
    assert lists(stoker.Loader(numbered(4), 4, "id")) == [[0, 1, 2, 3]]


def test_jax_without_its_other_processes_is_an_error(numbered, monkeypatch):
    loaders = pytest.importorskip("stoker.jax")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    with pytest.raises(ValueError, match=r"jax\.distributed\.initialize"):
        len(loaders.Loader(numbered(4), 4, "id"))


@pytest.mark.parametrize("command", ["inspect", "bench", "preview"])
def test_commands_read_all_rows_under_a_launcher(write_images, monkeypatch, tmp_path, command):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.chdir(tmp_path)
    assert main([command, str(write_images([jpeg(8, 8)] * 3))]) == 0
