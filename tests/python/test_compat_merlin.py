"""The layers for Merlin and NVTabular, on PyTorch and JAX. This file must not need TensorFlow."""

import gc
import json
import os

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import MIB, eventually, run_python
from interrupts import despite_interrupts
from stoker.compat import UnsupportedError, merlin, nvtabular
from stoker.compat.merlin import ColumnSchema, Dataset, Schema, Tags

torch = pytest.importorskip("torch")
Loader = merlin.torch.Loader

STORED_JSON = {
    "feature": [
        {
            "name": "user",
            "intDomain": {"max": "9", "isCategorical": True},
            "annotation": {"tag": ["user", "id"], "extraMetadata": [{"sizes": {"dimension": 16}}]},
        },
        {"name": "items", "valueCount": {}, "annotation": {"tag": ["categorical"]}},
        {"name": "pair", "valueCount": {"min": "2", "max": "2"}},
        {"name": "x", "annotation": {"tag": ["continuous"]}},
        {"name": "y", "annotation": {"tag": ["target"]}},
    ]
}
STORED_TEXT = r"""
# A comment, with a { in it.
feature {
  name: "user"
  int_domain { max: 9 is_categorical: true }
  annotation {
    tag: ["user", "id"]
    extra_metadata { type_url: "type.googleapis.com/google.protobuf.Struct" value: "\n\377\"}#" }
  }
}
feature { name: "items" value_count { } annotation { tag: "categorical" } }
feature < name: 'p\141ir', value_count: { min: 2; max: 2 } >
feature {
  name: "x"
  annotation { tag: "continuous" extra_metadata { [type.googleapis.com/a.B] { fields { } } } }
}
feature { name: "y" annotation { tag: "Tags.TARGET" } }
"""


@pytest.fixture
def table(write):
    return write(
        {
            "user": np.arange(5, dtype=np.int32),
            "items": [[1], [2, 3], [], [4], [5]],
            "pair": [[i, -i] for i in range(5)],
            "x": np.arange(5, dtype=np.float32),
            "y": [0, 1, 0, 1, 1],
            "spare": pa.array([[1.0] * 3] * 5, pa.list_(pa.float32(), 3)),
        },
        "out/train/part_0.parquet",
    )


def plain(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


def ids(batches):
    return [inputs["id"].tolist() for inputs, _ in batches]


@pytest.mark.real_gpu
def test_a_batch_has_merlins_layout(table, device):
    loader = nvtabular.TorchAsyncItr(
        nvtabular.Dataset([table], part_size="100MB"),
        cats=["user", "items"],
        conts=["x", "spare"],
        labels=["y"],
        batch_size=3,
        device=device,
    )
    inputs, labels = next(loader)
    assert plain(inputs) == {
        "user": [0, 1, 2],
        "items__values": [1, 2, 3],
        "items__offsets": [0, 1, 3, 3],
        "x": [0, 1, 2],
        "spare": [[1, 1, 1]] * 3,
    }
    assert (inputs["user"].dtype, inputs["user"].device.type) == (torch.int32, device)
    assert labels.tolist() == [0, 1, 0]
    assert (loader.cat_names, loader.cont_names) == (["user", "items"], ["x", "spare"])
    assert (len(loader), loader.label_names, loader.dataset.num_rows) == (2, ["y"], 5)


def test_labels_are_none_or_a_dict(table):
    dataset = Dataset(table, dtypes={"y": np.float32})
    _, labels = nvtabular.TorchAsyncItr(dataset, labels=["y", "x"]).peek()
    assert {name: tensor.dtype for name, tensor in labels.items()} == dict.fromkeys(
        "xy", torch.float32
    )
    inputs, labels = Loader(dataset, 2).peek()
    assert labels is None
    assert "y" in inputs


@pytest.mark.parametrize("folder", [".", ".."])
@pytest.mark.parametrize("name", [".merlin/schema.json", "schema.pbtxt"])
def test_tags_come_from_the_stored_schema(table, folder, name):
    path = table.parent / folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(STORED_JSON) if name.endswith("json") else STORED_TEXT)
    for source in (table.parent, [table], f"{table.parent}/*.parquet"):
        dataset = Dataset(source, engine="parquet")
        loader = Loader(dataset, 2)
        assert (loader.cat_names, loader.cont_names) == (["user", "items"], ["x"])
        inputs, labels = loader.peek()
        assert list(inputs) == ["user", "items__values", "items__offsets", "pair", "x"]
        assert (inputs["pair"].tolist(), labels.tolist()) == ([[0, 0], [1, -1]], [0, 1])
    assert dataset.schema.select_by_tag(Tags.USER_ID).first.int_domain.max == 9
    relabelled = nvtabular.TorchAsyncItr(dataset, cats=["user"], conts=[], labels=["x"])
    assert (list(relabelled.peek()[0]), relabelled.label_names) == (["user"], ["x"])


@pytest.mark.parametrize("text", [STORED_TEXT[:90], "feature { type: INT }", "feature: 3"])
def test_a_damaged_schema_is_named(table, text):
    (table.parent / "schema.pbtxt").write_text(text)
    with pytest.raises(stoker.DataError, match=r"schema\.pbtxt: not a Merlin schema"):
        Dataset(table)


def test_a_schema_can_be_edited(table):
    dataset = Dataset(table)
    dataset.schema = dataset.schema.select_by_name(["x", "y", "user"]).without(["user"])
    dataset.schema["y"] = dataset.schema["y"].with_tags(Tags.TARGET)
    inputs, labels = Loader(dataset, 2).peek()
    assert (plain(inputs), labels.tolist()) == ({"x": [0, 1]}, [0, 1])


def test_a_target_left_out_does_not_become_an_input(table):
    schema = Schema([ColumnSchema(name, ["categorical"]) for name in ("user", "x", "y")])
    schema += Schema([ColumnSchema(name, [Tags.TARGET]) for name in ("x", "y")])
    assert schema["y"].tags == {Tags.CATEGORICAL, Tags.TARGET}
    dataset = Dataset(table, schema=schema)
    for columns, expected in [({}, ["user"]), ({"conts": ["x"]}, ["user", "x"])]:
        inputs, labels = nvtabular.TorchAsyncItr(dataset, labels=["y"], **columns).peek()
        assert (list(inputs), labels.tolist()) == (expected, [0])


def test_the_names_that_merlins_examples_use(numbered):
    dataset = Dataset(numbered(5)).repartition(npartitions=4)
    loader = merlin.loader.torch.Loader(dataset, 2, shuffle=None)
    assert loader.num_rows_processed == 0
    for _ in range(2):
        assert [loader.num_rows_processed for _ in loader] == [2, 4, 5]


def test_a_subclass_sees_each_batch(numbered):
    class Ids(Loader):
        def __next__(self):
            return super().__next__()[0]["id"].tolist()

    loader = Ids(Dataset(numbered(3)), 2)
    assert [next(loader), *loader, *loader] == [[0, 1], [0, 1], [2], [0, 1], [2]]


def test_changes_that_batches_would_not_follow_are_refused(table):
    loader = Loader(Dataset(table), 2)
    loader.shuffle = False
    for name, value in [("shuffle", True), ("label_names", ["y"]), ("input_schema", Schema(["x"]))]:
        with pytest.raises(UnsupportedError, match=name):
            setattr(loader, name, value)


def test_lists_can_be_padded(table):
    options = {"sparse_names": ["items"], "sparse_max": {"items": 2}, "sparse_as_dense": True}
    loader = nvtabular.TorchAsyncItr(Dataset(table), ["items"], batch_size=3, **options)
    assert plain(loader.peek()[0]) == {"items": [[1, 0], [2, 3], [0, 0]]}


def test_a_data_frame_loses_its_index():
    frame = pytest.importorskip("pandas").DataFrame({"id": [5, 6, 7]}, index=[9, 3, 4])
    assert plain(Loader(Dataset(frame), 3).peek()[0]) == {"id": [5, 6, 7]}


def test_next_peek_stop_and_with(numbered):
    with Loader(Dataset(numbered(5)), 2) as loader:
        assert ids([loader.peek(), next(loader), loader.peek()]) == [[0, 1], [0, 1], [2, 3]]
        assert ids([next(loader), next(loader)]) == [[2, 3], [4]]
        with pytest.raises(StopIteration):
            next(loader)
        batches = iter(loader)
        assert ids([next(batches), next(loader)]) == [[0, 1], [2, 3]]
        loader.stop()
        assert ids([loader.peek(), next(loader)]) == [[0, 1], [0, 1]]
    assert ids(loader) == [[0, 1], [2, 3], [4]]


def test_next_goes_on_from_a_loaded_state(numbered):
    loader = Loader(Dataset(numbered(6)), 2)
    next(loader)
    state = loader.state_dict()
    next(loader)
    loader.load_state_dict(state)
    assert ids([next(loader)]) == [[2, 3]]


def test_epochs_and_map(numbered):
    loader = Loader(Dataset(numbered(3)), 2)
    twice = loader.epochs(2)
    assert (len(twice), len(loader), ids(twice)) == (4, 2, [[0, 1], [2]] * 2)
    loader.map(lambda inputs, labels: (inputs["id"], 10))
    assert loader.map(lambda x, y: (x + y).tolist()) is loader
    assert list(loader) == [[10, 11], [12]]


def test_shuffles_follow_seed_fn_and_ranks_share_the_rows(numbered):
    dataset = Dataset(numbered(900, 1000, 1100, 1200))
    first, again, other = (Loader(dataset, 5000, True, lambda s=s: s) for s in (1, 1, 2))
    order = ids(first)
    assert order == ids(again)
    assert ids(first) != order != ids(other)
    shares = [ids(Loader(dataset, 64, True, global_size=4, global_rank=r)) for r in range(4)]
    assert len({len(share) for share in shares}) == 1
    assert sorted(i for share in shares for batch in share for i in batch) == list(range(4200))


def test_dl_data_loader(numbered):
    batches = nvtabular.TorchAsyncItr(Dataset(numbered(5)), conts=["id"], batch_size=2)
    loader = nvtabular.DLDataLoader(batches, batch_size=None, collate_fn=lambda batch: batch)
    assert (len(loader), ids(loader)) == (3, [[0, 1], [2, 3], [4]])
    assert loader.device.type == batches.peek()[0]["id"].device.type


def test_dropped_loaders_need_no_garbage_collection(wide):
    def threads():
        return len(os.listdir("/proc/self/task"))

    dataset = Dataset(wide, cpu=True)
    gc.disable()
    try:
        before = threads()
        for _ in range(10):
            next(Loader(dataset, 1024, threads=2, idle_timeout=None))
        assert eventually(lambda: threads() <= before + 1)
    finally:
        gc.enable()


def test_jax(table):
    jax = pytest.importorskip("jax")
    dataset = Dataset(table, schema=Schema(["items", ColumnSchema("y", [Tags.TARGET])]))
    inputs, labels = next(merlin.dataloader.jax.Loader(dataset, 2, device=0))
    assert isinstance(labels, jax.Array)
    assert plain(inputs) == {"items__values": [1, 2, 3], "items__offsets": [0, 1, 3]}


def test_filters_choose_rows(write):
    dataset = Dataset(write({"x": [1, 2, 3, 4]}), filters=[("x", ">", 1), ("x", "!=", 3)])
    assert dataset.num_rows == 2
    assert plain(next(Loader(dataset, 4, device="cpu"))[0]) == {"x": [2, 4]}


def test_what_cannot_be_done_is_named(table, write):
    with pytest.raises(UnsupportedError, match="stoker convert"):
        Dataset(table, engine="csv")
    with pytest.raises(UnsupportedError, match="index"):
        Dataset(table, index="x")
    with pytest.raises(UnsupportedError, match="transforms"):
        Loader(Dataset(table), 1, transforms=[object()])
    with pytest.raises(UnsupportedError, match="'words' has lists of string"):
        Loader(Dataset(write({"words": [["a"]]})), 1)
    with pytest.raises(ValueError, match=r"no column 'usr'.*user"):
        nvtabular.TorchAsyncItr(Dataset(table), cats=["usr"])
    fixed = ColumnSchema("items", properties={"value_count": {"min": 1, "max": 1}})
    with pytest.raises(stoker.DataError, match=r"'items'.*not have the 1 values"):
        list(Loader(Dataset(table, schema=Schema([fixed])), 1))


def test_importing_loads_no_framework():
    script = """
        import sys
        from stoker.compat import dali, merlin, nvtabular
        print({"torch", "tensorflow", "jax"} & set(sys.modules))
    """
    assert run_python(script) == "set()"


@pytest.mark.real_gpu
def test_an_nvtabular_script_stays_within_256_mib(write):
    """NVML counts all that the process takes, from when PyTorch has its context."""
    pytest.importorskip("pynvml")
    random, rows = np.random.default_rng(0), 3_000_000
    columns = {f"C{i}": random.integers(0, 10 ** (2 + i % 5), rows) for i in range(26)}
    columns |= {f"I{i}": random.standard_normal(rows, np.float32) for i in range(13)}
    path = write(columns | {"label": random.integers(0, 2, rows)})
    script = """
        import os, sys, threading, time
        import pynvml, torch
        from stoker.compat.nvtabular import Dataset
        from stoker.compat.nvtabular.loader.torch import TorchAsyncItr

        def used():
            for process in pynvml.nvmlDeviceGetComputeRunningProcesses(handle):
                if process.pid == os.getpid() and process.usedGpuMemory:
                    return process.usedGpuMemory
            return pynvml.nvmlDeviceGetMemoryInfo(handle).used

        def watch():
            while True:
                readings.append(used())
                time.sleep(0.001)

        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByIndex(0)
        torch.zeros(1, device="cuda").item()
        readings = [used()]
        threading.Thread(target=watch, daemon=True).start()

        cats, conts = [f"C{i}" for i in range(26)], [f"I{i}" for i in range(13)]
        loader = TorchAsyncItr(
            Dataset([sys.argv[1]]), batch_size=1024, cats=cats, conts=conts, labels=["label"]
        )
        inputs, labels = next(iter(loader))
        assert labels.is_cuda and labels.shape == (1024,) and len(inputs) == 39
        time.sleep(1)  # The loader goes on to fill its budget.
        print(max(readings) - readings[0], flush=True)
        os._exit(0)
    """
    taken = int(run_python(script, path))
    print(f"NVML saw {taken / MIB:.0f} MiB")
    assert 0 < taken <= 256 * MIB


def test_partition_types_and_conflicting_columns(write, tmp_path):
    write({"x": [1]}, "month=01/0.parquet")
    write({"x": ["a"]}, "month=02/0.parquet")
    dataset = Dataset(tmp_path, types={"month": "int64"})
    with pytest.raises(stoker.DataError, match="column 'x'"):
        Loader(dataset, 2).peek()
    dataset.schema = dataset.schema.without(["x"])
    assert Loader(dataset, 2, shuffle=False).peek()[0]["month"].flatten().tolist() == [1, 2]


@pytest.mark.parametrize("as_its_own_iterator", [False, True])
def test_an_interrupt_never_counts_the_batch(numbered, as_its_own_iterator):
    loader = Loader(Dataset(numbered(3)), 2).epochs(2)
    batches = despite_interrupts(loader if as_its_own_iterator else iter(loader))
    ids = [next(batches)[0]["id"].tolist() for _ in range(4)]
    assert (ids, loader.stats().batches) == ([[0, 1], [2]] * 2, 4)
