"""`mix`, `concat` and `SourceIndex`."""

import copy
import pickle
import re

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import assert_column, load
from records import example, write_records
from sources import rows_of, tile, tiles_of, write_files, write_tar
from stoker import Dataset, RowIndex, SourceIndex, _core, col, concat, mix
from stores import PASSWORD, new_web_server

WHERE = (SourceIndex(), RowIndex())


def counting(first, count):
    return pa.table({"id": np.arange(first, first + count)})


def varied(ids):
    """Each value follows from its row's id, so that any source's rows can be checked."""
    return pa.table(
        {
            "id": ids,
            "x": pa.array([None if i % 7 == 0 else i / 4 for i in ids], pa.float32()),
            "text": [None if i % 5 == 0 else b"w%d" % (i % 9) for i in ids],
            "items": [None if i % 11 == 0 else [i + k for k in range(i % 4)] for i in ids],
            "words": [[b"a" * k for k in range(1 + i % 3)] for i in ids],
        }
    )


def as_records(table):
    return [
        {**row, "items": None if row["items"] is None else np.array(row["items"], np.int64)}
        for row in table.to_pylist()
    ]


@pytest.fixture
def server(tmp_path, monkeypatch):
    with new_web_server(tmp_path, monkeypatch) as server:
        yield server


@pytest.fixture
def store(write, tmp_path, server):
    """Stores a table as one kind of source, and returns what names it."""

    def store_table(kind, table, name):
        if kind.startswith("remote "):
            return server.upload(store_table(kind.removeprefix("remote "), table, name))
        if kind == "memory":
            return table
        if kind == "parquet":
            return write(table, f"{name}.parquet", row_group_size=100)
        packing = "gzip" if kind == "gzip" else None
        return write_records(tmp_path / f"{name}.tfrecord", as_records(table), packing)

    return store_table


@pytest.mark.parametrize(
    "kinds",
    [
        ("parquet", "memory", "remote parquet"),
        ("tfrecord", "remote tfrecord", "gzip"),
        ("gzip", "parquet", "remote tfrecord"),
        ("remote parquet", "tfrecord", "memory"),
    ],
    ids=", ".join,
)
def test_sources_of_any_formats_give_their_own_rows(store, kinds, device):
    tables = [varied(range(1000 * i, 1000 * i + 240)) for i in range(3)]
    # Each source has its columns in another order.
    names = tables[0].column_names
    tables = [table.select(names[i:] + names[:i]) for i, table in enumerate(tables)]
    sources = [Dataset(store(kinds[i], tables[i], f"s{i}")) for i in range(3)]
    features = ({name: name for name in names}, *WHERE)

    def check(dataset, **options):
        columns, source, row = load(dataset, features, 64, device=device, fill=0, **options)
        assert np.array_equal(columns["id"], 1000 * source + row)
        for name, column in zip(names, varied(columns["id"].tolist()).columns, strict=True):
            assert_column(columns[name], column)
        return columns["id"].tolist()

    joined = concat([sources[0], sources[1][30:200], sources[2]])
    ids = [*range(240), *range(1030, 1200), *range(2000, 2240)]
    assert check(joined) == ids
    assert sorted(check(pickle.loads(pickle.dumps(joined)), shuffle=True, shuffle_rows=100)) == ids
    assert check(joined[::7]) == ids[::7]
    mixed = check(mix(sources, [2, 1, 0.5], rows=840), shuffle=True, shuffle_rows=100)
    assert np.bincount(np.array(mixed) // 1000).tolist() == [480, 240, 120]


def test_parquet_sources_still_go_to_the_gpu_whole(write, simulated_gpu):
    # Large pages go in Snappy's blocks, and each source's lie at the same place in their files.
    values = np.arange(60_000) % 1000
    options = {"use_dictionary": False, "max_rows_per_page": 60_000}
    paths = [write({"x": values + i}, f"{i}.parquet", **options) for i in range(3)]
    joined = concat([Dataset(path)[:5000] for path in paths] + [write({"x": values}, "d.parquet")])
    with stoker.Loader(joined, 75_000, "x", device="cuda", threads=1) as loader:
        assert loader.explain().columns[0].decoded == "gpu"
    expected = np.concatenate([values[:5000] + i for i in range(3)] + [values])
    assert np.array_equal(load(joined, "x", 75_000, device="cuda", threads=1), expected)


def test_a_part_of_a_remote_row_group_is_fetched_alone(write, server):
    values = np.random.default_rng(0).integers(0, 2**62, 400_000)
    options = {"use_dictionary": False, "write_page_index": True}
    remote = Dataset(server.upload(write({"other": values[::-1], "id": values}, **options)))
    joined = concat([counting(0, 5), remote[300_000:310_000]])
    server.forget()
    assert load(joined, "id").tolist() == [*range(5), *values[300_000:310_000]]
    assert server.downloaded < values.nbytes / 4


@pytest.mark.parametrize("with_table", [False, True])
def test_long_and_nested_records(tmp_path, with_table, device):
    rows = [
        {"blob": b"x" * 70_000, "list": list(range(9000)), "steps": [[b"a", b""], [b"b" * 60_000]]},
        {"blob": b"", "list": [1, 2], "steps": [[], [b"c"]]},
        {"blob": b"y" * 30_000, "list": list(range(4000)), "steps": []},
    ]
    messages = [
        example({"blob": row["blob"], "list": row["list"]}, {"steps": row["steps"]}) for row in rows
    ]
    records = Dataset(write_records(tmp_path / "a.tfrecord", messages))
    joined = concat([records, pa.Table.from_pylist(rows) if with_table else records])
    found = rows_of(joined, tuple(rows[0]), device=device)
    assert found == tuple([row[name] for row in rows] * 2 for name in rows[0])


def test_images_of_every_format(tmp_path, write, device):
    tree = write_files(tmp_path / "tree", {"cat/a.png": tile(1), "dog/b.png": tile(2)})
    records = write_records(tmp_path / "a.tfrecord", [{"image": tile(3), "label": 5}])
    shard = write_tar(tmp_path / "a.tar", [("0.image", tile(4)), ("0.cls", b"1")])
    hub = write({"image": [{"bytes": tile(5), "path": "e.png"}], "label": pa.array([7], "int32")})
    assert tiles_of(concat([tree, records, shard]), device=device) == [1, 2, 3, 4]
    joined = concat([hub, tree, records])
    assert (joined.schema, joined.image_columns) == (
        {"label": "int64", "image": "binary"},
        ["image"],
    )
    assert tiles_of(joined, device=device) == [5, 1, 2, 3]
    assert rows_of(joined, "label", device=device) == [7, 0, 1, 5]
    assert sorted(tiles_of(mix([tree, records], [1, 2], 6), shuffle=True)) == [1, 2, 3, 3, 3, 3]


def test_trees_must_agree_on_their_classes(tmp_path):
    pets = write_files(tmp_path / "pets", {"cat/a.png": tile(1), "dog/b.png": tile(2)})
    wild = write_files(tmp_path / "wild", {"dog/c.png": tile(3), "fox/d.png": tile(4)})
    joined = concat([pets, wild])
    assert (joined.classes, tiles_of(joined)) == ([], [1, 2, 3, 4])
    with pytest.raises(stoker.DataError, match=r"0 is 'cat' in source 0 .* 'dog' in .* classes="):
        load(joined, "label")
    joined = concat([pets, Dataset(wild, classes=["cat", "dog", "fox"])])
    assert (joined.classes, rows_of(joined, "label")) == (["cat", "dog", "fox"], [0, 1, 1, 2])


@pytest.mark.parametrize(
    ("first", "second", "kind", "expected"),
    [
        (pa.array([-1], "int32"), pa.array([2**40]), "int64", [-1, 2**40]),
        (pa.array([0.5], "float32"), pa.array([0.1]), "float64", [0.5, 0.1]),
        (pa.array([3]), pa.array([0.5], "float32"), "float64", [3, 0.5]),
        (
            pa.array([2], "timestamp[ms]"),
            pa.array([5], "timestamp[us]"),
            "timestamp[us]",
            [2000, 5],
        ),
        (pa.array([[1]], pa.list_(pa.int8())), pa.array([[300]]), "list<int64>", [[1], [300]]),
        (pa.array([None]), pa.array([[b"a"]]), "list<binary>", [[], [b"a"]]),
    ],
)
def test_columns_take_a_type_that_holds_both(write, first, second, kind, expected, device):
    for order in (1, -1):
        one, other = (first, second)[::order]
        joined = concat([write({"x": one}), pa.table({"x": other})])
        assert joined.schema == {"x": kind}
        assert rows_of(joined, "x", device=device) == expected[::order]


def test_records_take_the_shape_and_type_of_the_others(tmp_path):
    whole = write_records(tmp_path / "a.tfrecord", [{"x": 1, "y": [2, 3], "z": 2**60 + 1}])
    real = write_records(tmp_path / "b.tfrecord", [{"x": 0.5, "y": 1.5, "z": 0.5}])
    assert rows_of(concat([whole, real]), ("x", "y")) == ([1, 0.5], [[2, 3], [1.5]])
    lists = pa.table({"x": [[4, 5]], "y": [6]})
    assert rows_of(concat([whole, real, lists]), "x") == [[1], [0.5], [4, 5]]
    with pytest.raises(
        stoker.DataError, match=r"'y' is list<int64> in source 0 .* int64 in source"
    ):
        load(concat([whole, lists]), "y")
    for other in (real, pa.table({"z": [0.5]})):
        with pytest.raises(stoker.DataError, match=r"a\.tfrecord.*'z'.* would change the value"):
            load(concat([other, whole]), "z")


def test_only_the_columns_that_are_used_need_match(write):
    path = write({"id": [1], "clash": [1], "extra": [1]})
    joined = concat([path, pa.table({"clash": ["a"], "id": [2]})])
    assert joined.schema == {"id": "int64", "clash": "conflict"}
    assert rows_of(joined, "id") == [1, 2]
    with pytest.raises(stoker.DataError, match=r"source 1 \(the table in memory\) has no column"):
        load(joined, "extra")
    with pytest.raises(stoker.DataError, match=r"int64 in source 0 .*, but string in source 1"):
        load(joined, "clash")
    assert list(load(concat([path, counting(2, 1)]))) == ["id"]


def test_partition_columns_and_empty_files(write, tmp_path):
    write({"id": [1]}, "days/day=3/a.parquet")
    empty = write({"id": pa.array([], "string")}, "empty.parquet")
    joined = concat([empty, pa.table({"id": [2], "day": [4]}), tmp_path / "days"])
    assert rows_of(joined, ("day", "id", SourceIndex())) == ([4, 3], [2, 1], [1, 2])
    assert len(concat([empty, empty])) == 0


def test_errors_name_the_source_and_its_own_row(write, tmp_path, device):
    holed = {"id": [1, 2, None]}
    records = write_records(tmp_path / "a.tfrecord", [{"id": 1}, {"id": 2}, {}])
    for source, place in [
        (write(holed), "table.parquet: column 'id', row 2"),
        (pa.table(holed), "source 1, the table in memory: column 'id', row 2"),
        (records, "a.tfrecord: record 2"),
    ]:
        with pytest.raises(stoker.DataError, match=re.escape(place)):
            load(concat([counting(0, 50), source]), "id", device=device)


def test_a_changed_file_is_noticed(write):
    joined = concat([write(counting(0, 5), "a.parquet"), write(counting(5, 5), "b.parquet")])
    write(counting(6, 5), "b.parquet")
    with pytest.raises(stoker.DataError, match=r"b\.parquet: the file has changed"):
        load(joined, "id")


def test_indices_survive_chains(device):
    a, b = Dataset(counting(0, 10)), Dataset(counting(100, 10))
    assert rows_of(a[3:5], WHERE, device=device) == ([0, 0], [3, 4])
    outer = concat([b[8:], concat([a[[5, 1]], b[:1]]), a[9:]])[1:]
    expected = ([109, 5, 1, 100, 9], [0, 1, 1, 1, 2], [9, 5, 1, 0, 9])
    for dataset in (outer, pickle.loads(pickle.dumps(outer)), copy.deepcopy(outer)):
        assert rows_of(dataset, ("id", *WHERE), device=device) == expected
    padded = rows_of(outer, (*WHERE, stoker.RowMask()), 6, device=device, pad_last=True)
    assert padded == ([0, 1, 1, 1, 2, -1], [9, 5, 1, 0, 9, -1], [1, 1, 1, 1, 1, 0])


@pytest.mark.parametrize(
    ("weights", "rows", "quotas"),
    [
        ([0.7, 0.3, 0], 1000, [700, 300, 0]),
        ([1, 1, 1], 100, [34, 33, 33]),
        ([5, 3, 2], 7, [4, 2, 1]),
        ([1e308, 1e308, 0], None, [30, 30, 0]),
        (np.array([1, 2, 3], "float32"), 0, [0, 0, 0]),
    ],
)
def test_shares_are_exact(weights, rows, quotas):
    mixed = mix([counting(0, 10), counting(0, 20), counting(0, 30)], weights, rows)
    assert len(mixed) == sum(quotas)
    sources = rows_of(mixed, SourceIndex())
    assert [sources.count(i) for i in range(3)] == quotas


@pytest.mark.parametrize("shuffle", [False, True])
def test_each_source_goes_through_its_own_epochs(write, shuffle):
    small, large = Dataset(write(counting(0, 30))), Dataset(counting(100, 100))
    mixed = mix([mix([small, small[:10]], [3, 1]), large], [4, 1], rows=100)
    epochs = []
    with stoker.Loader(pickle.loads(pickle.dumps(mixed)), 100, "id", shuffle=shuffle) as loader:
        for epoch in range(5):
            loader.set_epoch(epoch)
            epochs += list(loader)
    for ids in epochs:
        assert np.bincount(ids[ids < 100]).tolist() == [4] * 10 + [2] * 20
    everything = np.concatenate(epochs)
    assert np.sort(everything[everything >= 100]).tolist() == list(range(100, 200))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: concat([]), ValueError, "at least one dataset"),
        (lambda a: mix([], []), ValueError, "at least one dataset"),
        (lambda a: concat(a), TypeError, "must be a list, not a Dataset"),
        (lambda a: concat("a.parquet"), TypeError, "must be a list, not a str"),
        (lambda a: concat([a, 3]), TypeError, "a source is a path"),
        (lambda a: concat([a] * 65_537), ValueError, "at most 65536 datasets"),
        (lambda a: mix([a, a], [1]), ValueError, "1 weights for 2 datasets"),
        (lambda a: mix([a, a], [1, -1]), ValueError, "not negative, but weight 1"),
        (lambda a: mix([a, a], [np.nan, 1]), ValueError, "must be finite"),
        (lambda a: mix([a, a], [np.inf, 1]), ValueError, "must be finite"),
        (lambda a: mix([a, a], [0, 0]), ValueError, "all zero"),
        (lambda a: mix([a, a], [1, "2"]), TypeError, "a weight must be a number"),
        (lambda a: mix([a, a[:0]], [1, 1]), ValueError, "source 1 has no rows"),
        (lambda a: mix([a], [1], rows=-1), ValueError, "rows must be at least 0"),
        (lambda a: mix([a], [1], rows=2**42), ValueError, "must have fewer than"),
        (lambda a: concat([mix([a], [1], 2**41)] * 2), ValueError, "must have fewer than"),
        (lambda a: [a := mix([a], [1]) for _ in range(65)], ValueError, "nested only 64 deep"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(Dataset(counting(0, 4)))


def test_what_a_joined_dataset_says_of_itself(write, tmp_path):
    table = Dataset(write(counting(0, 5)))
    records = Dataset(write_records(tmp_path / "a.tfrecord", [{"id": 1}], "gzip"))
    joined = concat([table, records, counting(0, 2), table[:1]])
    assert joined.files == table.files + records.files
    assert joined.file_bytes == table.file_bytes + records.file_bytes
    assert (joined.format, concat([table, table]).format) == ("mixed", "parquet")
    assert repr(joined) == "stoker.Dataset(9 rows, 1 columns, 4 sources)"
    storage = _core.describe_storage(joined._native, 10)
    assert (storage.files_seen, storage.row_groups, storage.compressed_files) == (1, 1, 1)


def test_a_state_fits_only_the_same_sources_and_shares():
    a, b, c = (Dataset(counting(first, 10)) for first in (0, 10, 20))
    state = stoker.Loader(mix([a, b], [1, 1]), 4).state_dict()
    stoker.Loader(mix([a, b], [2, 2]), 4).load_state_dict(state)
    for other in (mix([a, c], [1, 1]), mix([b, a], [1, 1]), mix([a, b], [1, 3]), concat([a, b])):
        with pytest.raises(ValueError, match="dataset"):
            stoker.Loader(other, 4).load_state_dict(state)


def test_rows_of_a_mix_can_be_chosen(write, tmp_path):
    records = write_records(tmp_path / "a.tfrecord", [{"id": i} for i in range(100, 110)])
    table = Dataset(write(counting(0, 10))).filter(col("id") >= 4)
    mixed = mix([table, records], [12, 10], rows=22).filter(col("id").between(8, 102))
    assert sorted(zip(*rows_of(mixed, ("id", *WHERE)), strict=True)) == [
        *[(8, 0, 8), (8, 0, 8), (9, 0, 9), (9, 0, 9)],
        *[(100, 1, 0), (101, 1, 1), (102, 1, 2)],
    ]
    halves = concat([table, records]).split(0.5)
    found = [row for half in halves for row in zip(*rows_of(half, WHERE), strict=True)]
    assert sorted(found) == [(0, row) for row in range(4, 10)] + [(1, row) for row in range(10)]


def test_a_filter_prunes_each_source(write, tmp_path):
    write({"x": [0] * 5}, "days/id=7/a.parquet")
    unread = write({"x": [0] * 5}, "days/id=99/a.parquet")
    joined = concat([counting(0, 10), tmp_path / "days"])
    unread.unlink()
    assert rows_of(joined.filter(col("id") == 7), SourceIndex()) == [0, 1, 1, 1, 1, 1]


def test_a_pickle_holds_each_source_once():
    table = Dataset(counting(0, 10_000))
    joined = table[:1]
    for row in range(1, 400):
        joined = concat([joined, table[row : row + 1]])
    saved = pickle.dumps(joined)
    assert len(saved) < 2 * len(pickle.dumps(table))
    assert rows_of(pickle.loads(saved), "id") == list(range(400))


def test_a_pickle_keeps_each_sources_rules_on_secrets(write, server):
    urls = [server.upload(write(counting(i, 1), f"{i}.parquet")) for i in range(3)]
    options = {"headers": {"X-Key": PASSWORD}}
    private = Dataset(urls[0], storage_options=options)
    signed = Dataset(f"{urls[1]}?signature=hidden")
    open_handed = Dataset(f"{urls[2]}?signature=kept", pickle_secrets=True)
    joined = concat([private, concat([signed, open_handed]), counting(3, 1)])
    saved = pickle.dumps(joined)
    assert [word in saved for word in (PASSWORD.encode(), b"hidden", b"kept")] == [0, 0, 1]
    assert PASSWORD.encode() in pickle.dumps(Dataset(joined, pickle_secrets=True))

    server.forget()
    again = Dataset(pickle.loads(saved), storage_options=options, urls=f"{urls[1]}?signature=new")
    assert rows_of(again, ("id", SourceIndex())) == ([0, 1, 2, 3], [0, 1, 1, 2])
    assert {(request.target, request.headers["X-Key"]) for request in server.reads} == {
        ("/0.parquet", PASSWORD),
        ("/1.parquet?signature=new", None),
        ("/2.parquet?signature=kept", None),
    }
    with pytest.raises(ValueError, match="urls must be URLs that the sources were made from"):
        Dataset(joined, urls=f"{server.url}/other.parquet")
    with pytest.raises(ValueError, match="no source is a URL"):
        Dataset(concat([counting(0, 1)]), storage_options=options)


def test_a_source_that_would_get_no_row_is_an_error():
    source = pa.table({"x": np.arange(10)})
    with pytest.raises(ValueError, match="source 1 would get none"):
        stoker.mix([source, source], [1, 4e-4], rows=1000)


def test_a_short_epoch_of_a_mix_reads_little_of_a_large_source(write):
    path = write({"x": np.arange(2_000_000)}, use_dictionary=False, compression="none")
    mixed = stoker.mix([path, stoker.Dataset(path)[:100]], [9, 1], rows=2000)
    with stoker.Loader(mixed, 100, "x", shuffle=True, memory="8MiB") as loader:
        assert len(list(loader)) == 20
        assert loader.stats().bytes_read < path.stat().st_size / 2
