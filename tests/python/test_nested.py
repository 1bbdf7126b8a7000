"""Lists, strings, structs and maps in Parquet equal pyarrow's, however they are written."""

import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import assert_column, assert_matches_arrow, assert_same, leaves, load, to_numpy
from random_tables import NUMBERS, TEXTS, column_types, draw_table, encoded
from raw_parquet import BYTE_ARRAY, INT32, list_of, page, parquet
from records import unnest

POINT = pa.struct({"id": pa.int32(), "tags": pa.list_(pa.string())})
SHAPES = {
    "text": pa.string(),
    "list": pa.list_(pa.int64()),
    "required items": pa.large_list(pa.field("element", pa.int16(), nullable=False)),
    "lists": pa.list_(pa.list_(pa.list_(pa.float32()))),
    "texts": pa.list_(pa.list_(pa.binary())),
    "vector": pa.list_(pa.float32(), 3),
    "vectors": pa.list_(pa.list_(pa.int8(), 2)),
    "struct": pa.struct({"point": POINT, "flag": pa.bool_()}),
    "structs": pa.list_(POINT),
    "map": pa.map_(pa.string(), pa.float64()),
    "maps": pa.map_(pa.int32(), pa.map_(pa.string(), POINT)),
}
VERSIONS = pytest.mark.parametrize("version", ["1.0", "2.0"])


def assert_batch(batch, table):
    """The batch has the `leaves` of a table, whose column `row` counts the rows."""
    batch = to_numpy(batch)
    assert list(batch) == table.column_names
    for name, column in zip(batch, table.take(batch["row"]).columns, strict=True):
        assert_column(batch[name], column)


def with_row_numbers(table, first=0):
    return table.append_column("row", pa.array(first + np.arange(table.num_rows)))


@VERSIONS
@pytest.mark.parametrize("nulls", [0, 0.3, 1])
def test_every_shape_with_nulls_at_each_level(write, device, nulls, version):
    table = draw_table(SHAPES, 3000, nulls=nulls)
    path = write(table, data_page_version=version, row_group_size=1700, max_rows_per_page=450)
    assert list(stoker.Dataset(path).schema) == leaves(table).column_names
    assert_matches_arrow(path, table, device=device)
    assert_matches_arrow(path, table, device=device, batch_size=77, shuffle=True, shuffle_rows=500)


@VERSIONS
@pytest.mark.parametrize("encoding", range(4))
def test_lists_of_every_type_in_every_encoding(write, device, encoding, version):
    kinds = {str(i): pa.list_(kind) for i, kind in enumerate(NUMBERS + TEXTS)}
    table = draw_table(kinds | {str(kind): kind for kind in TEXTS}, 2000)
    options = encoded(table, lambda names: names[encoding % len(names)])
    path = write(table, data_page_version=version, max_rows_per_page=700, **options)
    assert_matches_arrow(path, table, device=device)
    assert_matches_arrow(path, table, device=device, shuffle=True, shuffle_rows=333)


@VERSIONS
def test_dictionaries_fall_back_to_plain(write, device, version):
    kinds = {"text": pa.string(), "texts": pa.list_(pa.string()), "ids": pa.list_(pa.int64())}
    table = draw_table(kinds, 6000, distinct=5000)
    options = {"dictionary_pagesize_limit": 9000, "data_page_size": 2000, "write_batch_size": 100}
    path = write(table, data_page_version=version, **options)
    assert_matches_arrow(path, table, device=device)
    assert_matches_arrow(path, table, device=device, shuffle=True, shuffle_rows=900)


@pytest.mark.parametrize(
    ("encoding", "codec", "version"),
    [(0, "snappy", "1.0"), (1, "zstd", "1.0"), (2, "gzip", "2.0"), (3, "snappy", "2.0")],
)
def test_giant_pages_are_taken_in_slices(write, device, encoding, codec, version):
    rows = 150_000
    table = draw_table({"ids": pa.list_(pa.int64()), "texts": pa.list_(pa.string())}, rows)
    options = {"max_rows_per_page": rows, "data_page_size": 1 << 30, "data_page_version": version}
    path = write(table, compression=codec, **options, **encoded(table, lambda of: of[encoding]))
    assert_matches_arrow(path, table, device=device, memory="12MiB" if device == "cpu" else "32MiB")
    middle = load(stoker.Dataset(path)[100_001:100_050], "texts", device=device, fill=0)
    assert_column(middle, table["texts"][100_001:100_050])


def entries(rows):
    """The value, definition level and repetition level of each entry of `list_of`."""
    for row in rows:
        if not row:
            yield None, int(row is not None), 0
        for i, item in enumerate(row or ()):
            yield item, 2 + (item is not None), int(i > 0)


def in_pages(rows, page_entries):
    remaining = entries(rows)
    while some := list(itertools.islice(remaining, page_entries)):
        values, *levels = zip(*some, strict=True)
        yield page([value for value in values if value is not None], *levels)


@pytest.mark.parametrize("page_entries", [1, 2, 7, 100])
@pytest.mark.parametrize(("kind", "physical"), [(pa.int32(), INT32), (pa.binary(), BYTE_ARRAY)])
def test_rows_that_span_pages(tmp_path, device, kind, physical, page_entries):
    rows = draw_table({"x": pa.list_(kind)}, 60, longest=9)["x"].to_pylist()
    long_row = [item for row in rows for item in row or ()]
    rows = [long_row, *rows[:30], long_row, long_row, *rows[30:], long_row]
    path = tmp_path / "a.parquet"
    path.write_bytes(parquet(64, [list_of("x", physical)], list(in_pages(rows, page_entries))))
    table = pq.read_table(path)
    assert table["x"].to_pylist() == rows
    assert_matches_arrow(path, table, device=device, batch_size=5)
    assert_matches_arrow(path, table, device=device, batch_size=5, shuffle=True, shuffle_rows=9)
    dataset = stoker.Dataset(path)
    for first in (0, 1, 2, 17, 31, 32, 33, 62, 63):
        loaded = load(dataset[first : first + 2], "x", device=device, fill=0)
        assert_column(loaded, table["x"][first : first + 2])


def test_a_few_rows_far_longer_than_the_rest(write, device):
    rows = [[1]] * 5000 + [list(range(400_000))] + [[]] * 5000
    table = pa.table({"x": rows, "text": ["ab" * len(row) for row in rows]})
    path = write(table)
    assert_matches_arrow(path, table, device=device)
    assert_matches_arrow(path, table, device=device, shuffle=True, shuffle_rows=2000)


@pytest.mark.parametrize("dictionary", [False, True])
def test_int96_in_a_list(write, device, dictionary):
    table = draw_table({"x": pa.list_(pa.uint32())}, 300).cast(
        pa.schema({"x": pa.list_(pa.int64())})
    )
    table = table.cast(pa.schema({"x": pa.list_(pa.timestamp("ns"))}))
    path = write(table, use_deprecated_int96_timestamps=True, use_dictionary=dictionary)
    assert_matches_arrow(path, table, device=device)


def test_maps_and_lists_of_structs_give_a_list_for_each_field(write, device):
    columns = {
        "m": pa.array([[("a", 1), ("bc", 2)], None, []], pa.map_(pa.string(), pa.int64())),
        "items": [[{"id": 7}, None], [], [{"id": None}]],
    }
    batch = load(write(columns), fill=-1, device=device)
    assert {name: unnest(ragged) for name, ragged in batch.items()} == {
        "m.key": [[b"a", b"bc"], [], []],
        "m.value": [[1, 2], [], []],
        "items.id": [[7, -1], [], [-1]],
    }


def test_a_fixed_size_list_is_a_matrix(write, device):
    path = write({"x": pa.array([[1, 2], None, [None, 4]], pa.list_(pa.int16(), 2))})
    features = ("x", stoker.Column("x", fill=9, offset=1, dtype="int64"), stoker.Present("x"))
    named, changed, present = load(path, features, fill=-1, device=device)
    assert_same(named, np.int16([[1, 2], [-1, -1], [-1, 4]]))
    assert_same(changed, [[2, 3], [10, 10], [10, 5]])
    assert_same(present, [True, False, True])
    floats = load(path, stoker.Column("x", dtype="float32"), device=device)
    assert_same(floats, np.float32([[1, 2], [np.nan, np.nan], [np.nan, 4]]))
    with pytest.raises(stoker.DataError, match=r"column 'x', row 1: .*fill"):
        load(path, "x", device=device)


@pytest.mark.parametrize("shuffle", [False, True])
def test_resuming_gives_the_same_lists_and_resizing_each_row_once(write, device, shuffle):
    table = with_row_numbers(draw_table(SHAPES, 1000))
    dataset = stoker.Dataset(write(table, row_group_size=300, max_rows_per_page=70))
    options = {"shuffle": shuffle, "shuffle_rows": 128 if shuffle else None, "fill": 0}

    def rows(loader, steps=None):
        batches = [to_numpy(batch) for batch in itertools.islice(loader, steps)]
        for batch in batches:
            assert_batch(batch, leaves(table))
        return [row for batch in batches for row in batch["row"].tolist()]

    def resumed(batch_size, **ranks):
        loader = stoker.Loader(dataset, batch_size, device=device, **options, **ranks)
        loader.load_state_dict(json.loads(json.dumps(first.state_dict())))
        return loader

    first = stoker.Loader(dataset, 111, device=device, **options)
    before = rows(first, 4)
    assert before + rows(resumed(111)) == load(dataset, **options)["row"].tolist()
    after = [row for rank in range(3) for row in rows(resumed(64, rank=rank, world_size=3))]
    assert sorted(before + after) == list(range(1000))


drawings = st.fixed_dictionaries(
    {
        "rows": st.sampled_from([7, 300, 1500]),
        "seed": st.integers(0, 1000),
        "nulls": st.sampled_from([0.1, 0, 0.9]),
        "distinct": st.sampled_from([300, 1]),
        "longest": st.sampled_from([4, 1, 40]),
    }
)
writings = st.fixed_dictionaries(
    {
        "compression": st.sampled_from(["none", "snappy", "zstd", "gzip", "lz4"]),
        "data_page_version": st.sampled_from(["1.0", "2.0"]),
        "data_page_size": st.sampled_from([700, 1, 1 << 20]),
        "dictionary_pagesize_limit": st.sampled_from([1 << 20, 300]),
        "write_batch_size": st.sampled_from([13, 1024]),
        "row_group_size": st.sampled_from([111, 1000, 1 << 20]),
        "write_page_index": st.booleans(),
        "write_statistics": st.booleans(),
    }
)


@given(
    data=st.data(),
    kinds=st.dictionaries(st.sampled_from("xyz"), column_types, min_size=1),
    files=st.lists(st.tuples(drawings, writings), min_size=1, max_size=2),
    shuffle_rows=st.sampled_from([None, 50, 1000, "default"]),
    world_size=st.integers(1, 4),
    threads=st.integers(1, 4),
    spare=st.sampled_from([0, 100_000, 30_000_000]),
)
def test_random_schemas_layouts_budgets_and_ranks(
    write, device, data, kinds, files, shuffle_rows, world_size, threads, spare
):
    parts, paths, rows = [], [], 0
    for i, (drawing, writing) in enumerate(files):
        part = with_row_numbers(draw_table(kinds, **drawing), first=rows)
        encodings = encoded(part, lambda names: data.draw(st.sampled_from(names)))
        paths.append(write(part, f"{i}.parquet", **writing, **encodings))
        parts.append(part)
        rows += len(part)
    table = leaves(pa.concat_tables(parts))
    first = data.draw(st.integers(0, rows // 2))
    dataset = stoker.Dataset(paths)[first:]
    share = -(-len(dataset) // world_size)
    batch_size = data.draw(st.integers(share // 8 + 1, share + 3))
    features = (table.column_names, stoker.RowIndex(), stoker.RowMask())
    options = {"world_size": world_size, "threads": threads, "device": device, "fill": 0}
    options |= {"shuffle": shuffle_rows is not None, "pad_last": True}
    options |= {"shuffle_rows": None if shuffle_rows == "default" else shuffle_rows}

    def make(rank, memory):
        return stoker.Loader(dataset, batch_size, features, rank=rank, memory=memory, **options)

    def epoch(memory):
        seen = []
        for rank in range(world_size):
            loader = make(rank, memory)
            batches = [to_numpy(batch) for batch in loader]
            assert len(batches) == len(loader) == -(-share // batch_size)
            assert max(loader.stats().peak_host_bytes, loader.stats().peak_device_bytes) <= memory
            for batch, index, mask in batches:
                assert_batch(batch, table)
                assert_same(index, np.where(mask == 1, batch["row"], -1))
                seen += index[mask == 1].tolist()
        return sorted(seen)

    with pytest.raises(stoker.BudgetError) as from_metadata:
        make(0, memory=1)
    try:
        seen = epoch(from_metadata.value.required + spare)
    except stoker.BudgetError as from_lists:  # A last batch may be padded with a long one.
        seen = epoch(from_lists.required)
    assert seen == list(range(first, rows))
