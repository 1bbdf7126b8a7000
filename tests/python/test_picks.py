"""Reading only the chosen rows of a table's columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import raw_parquet as raw
import stoker
from helpers import assert_column, assert_same, join, leaves, load, to_numpy
from random_tables import NUMBERS, TEXTS, draw_table, encoded
from sources import rows_of
from specimens import page_shapes
from test_in_memory import LAYOUTS, cut_up, loaded
from test_nested import SHAPES, in_pages


def masks(rows):
    """From nearly every row to a few, and long runs with gaps."""
    chance = np.random.default_rng(rows).random(rows)
    runs = np.arange(rows) // (rows // 11) % 3 == 1
    return [chance < 0.98, chance < 0.5, chance < 0.02, chance < 6 / rows, runs & (chance < 0.999)]


def assert_picks(source, table, chosen, **options):
    """For each mask of `chosen`, in order and shuffled in turn."""
    table = leaves(table)
    names = table.column_names
    features = ({name: name for name in names}, {name: stoker.Present(name) for name in names})
    dataset = stoker.Dataset(source)
    for number, mask in enumerate(chosen):
        order = {"shuffle": True, "shuffle_rows": int(mask.sum()) // 3 + 1} if number % 2 else {}
        values, present, rows = load(
            dataset[mask], (*features, stoker.RowIndex()), fill=0, **order, **options
        )
        assert_same(np.sort(rows) if order else rows, np.flatnonzero(mask))
        for name in names:
            column = table[name].take(rows)
            assert_column(values[name], column)
            assert_same(present[name], pc.is_valid(column).to_numpy())


@pytest.mark.parametrize("encoding", range(4))
def test_every_type_in_every_encoding(write, device, encoding):
    kinds = {str(kind): kind for kind in NUMBERS + TEXTS}
    kinds |= {f"list of {kind}": pa.list_(kind) for kind in (NUMBERS + TEXTS)[::3]}
    table = draw_table(kinds, 1500, nulls=0.2 * (encoding != 1))
    options = encoded(table, lambda names: names[encoding % len(names)])
    version = "2.0" if encoding % 2 else "1.0"
    path = write(table, data_page_version=version, max_rows_per_page=400, **options)
    assert_picks(path, table, masks(1500)[1:4], device=device)


@pytest.mark.parametrize("nulls", [0, 0.3, 1])
def test_every_shape(write, device, nulls):
    table = draw_table(SHAPES, 1200, nulls=nulls)
    path = write(table, row_group_size=700, max_rows_per_page=150)
    assert_picks(path, table, masks(1200)[:3], device=device)
    assert_picks(table, table, masks(1200)[1:3], device=device)


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("page_rows", [7000, 90_000])
def test_whole_pages_and_blocks_of_large_ones(write, device, use_dictionary, page_rows):
    table = page_shapes(90_000).select(["skewed", "noise", "some_null", "mostly_null", "required"])
    table = table.append_column("word", table["some_null"].cast(pa.string()))
    options = {"use_dictionary": use_dictionary, "dictionary_pagesize_limit": 200_000}
    path = write(table, max_rows_per_page=page_rows, **options)
    assert_picks(path, table, masks(90_000)[1:], device=device)


@pytest.mark.gpu
@pytest.mark.parametrize("page_rows", [5000, 100_000])
def test_a_gpu_is_given_the_same_pages_as_without_picks(write, page_rows):
    values = np.arange(100_000) // 3
    dataset = stoker.Dataset(
        write({"x": values}, use_dictionary=False, max_rows_per_page=page_rows)
    )
    pages = []
    for step in (1, 3):
        with stoker.Loader(dataset[::step], 5000, "x", device="cuda", idle_timeout=None) as loader:
            assert_same(join([to_numpy(batch) for batch in loader]), values[::step])
            pages.append(loader.stats().pages_on_gpu)
    assert pages[1] >= 0.9 * pages[0] > 10


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_ids_and_lengths(write, device, use_dictionary):
    kinds = {"n": pa.int64(), "text": pa.string(), "texts": pa.list_(pa.string())}
    table = draw_table(kinds, 9000)
    dataset = stoker.Dataset(write(table, use_dictionary=use_dictionary))
    features = (
        stoker.Column("n", buckets=1000, fill=0),
        stoker.Column("text", buckets=1000),
        stoker.Padded("texts", 3, buckets=1000),
        stoker.Length("text"),
        stoker.Length("texts"),
    )
    expected = load(dataset, features)
    for mask in masks(9000)[1:3]:
        for ours, whole in zip(load(dataset[mask], features, device=device), expected, strict=True):
            assert_same(ours, whole[mask])


@pytest.mark.parametrize("page_entries", [1, 7, 5000])
def test_rows_that_span_pages_and_slices(tmp_path, device, page_entries):
    rows = draw_table({"x": pa.list_(pa.int32())}, 40, longest=9)["x"].to_pylist()
    long_row = list(range(page_entries + 20))
    rows = [long_row, *rows[:20], long_row, long_row, *rows[20:], long_row]
    path = tmp_path / "a.parquet"
    path.write_bytes(raw.parquet(44, [raw.list_of("x")], list(in_pages(rows, page_entries))))
    chosen = [np.arange(44) % 2 == 0, np.arange(44) % 2 == 1, np.arange(44) % 21 > 1]
    assert_picks(path, pq.read_table(path), chosen, device=device)


def test_long_lists_and_strings(write, device):
    random = np.random.default_rng(0)
    vectors = pa.FixedSizeListArray.from_arrays(random.random(300 * 700, np.float32), 700)
    blobs = [random.bytes(size) for size in random.choice([0, 9, 5000, 70_000], 300)]
    table = pa.table({"vector": vectors, "plain": blobs, "named": blobs})
    path = write(table, use_dictionary=["named"], dictionary_pagesize_limit=1 << 30)
    assert_picks(path, table, masks(300)[1:4], device=device)


def test_columns_that_a_file_lacks_or_stores_as_another_type(write, tmp_path, device):
    items = [[{"id": i}] * (i % 3) for i in range(900)]
    write({"items": items, "n": np.arange(900, dtype=np.int16)}, "table/day=1/0.parquet")
    later = {"items": [[{"id": 3, "price": 9.5}]] * 100, "n": np.arange(100.0), "new": ["a"] * 100}
    write(later, "table/day=2/0.parquet")
    dataset = stoker.Dataset(tmp_path / "table")
    features = (stoker.Padded("items.price", 2, fill=-1), "n", stoker.Length("new"), "day")
    mask = masks(1000)[1]
    picked = load(dataset[mask], features, device=device)
    for ours, whole in zip(picked, load(dataset, features), strict=True):
        assert_same(ours, whole[mask])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_memory(layout):
    table = cut_up(pa.table({"x": LAYOUTS[layout]}))[1:]
    dataset = stoker.Dataset(table)
    features = ("x", stoker.Present("x"))
    expected = table["x"].to_pylist()
    empty = type(loaded(expected[0]))()
    for mask in masks(len(table))[1:4]:
        chosen = [expected[row] for row in np.flatnonzero(mask)]
        values, present = rows_of(dataset[mask], features, 999, fill=0)
        assert present == [value is not None for value in chosen]
        assert values == [empty if value is None else loaded(value) for value in chosen]


def test_every_type_in_many_batches_in_memory(device):
    table = draw_table({str(kind): kind for kind in NUMBERS + TEXTS}, 7000)
    table = table.append_column("coded", table["int64"].dictionary_encode())
    batches = pa.Table.from_batches(table.to_batches(max_chunksize=300))[5:]
    assert_picks(batches, batches, masks(len(batches))[1:4], device=device)


@pytest.mark.parametrize("in_memory", [False, True])
def test_only_a_chosen_row_is_blamed(write, device, in_memory):
    values = [None if row % 2 else row for row in range(5000)]
    table = pa.table({"x": values, "list": [[value] for value in values]})
    dataset = stoker.Dataset(table if in_memory else write(table))
    for name, feature in {"x": "x", "list": stoker.Padded("list", 1)}.items():
        assert_same(load(dataset[::2], feature, device=device).ravel(), np.arange(0, 5000, 2))
        with pytest.raises(stoker.DataError, match=rf"column '{name}', row 4001.*fill"):
            load(dataset.take([0, 2, 700, 4001, 4002]), feature, device=device)


def test_only_a_chosen_index_must_be_in_the_dictionary(tmp_path, device):
    dictionary = raw.Page(2, raw.plain([5, 6]), kind=2)
    indices = raw.Page(4, b"\2" + raw.runs([1, 3, 0, 1]), details={2: 8})
    path = tmp_path / "a.parquet"
    path.write_bytes(raw.parquet(4, [raw.leaf("x")], [dictionary, indices]))
    dataset = stoker.Dataset(path)
    assert_same(load(dataset.take([0, 2, 3]), "x", device=device), np.int32([6, 5, 6]))
    with pytest.raises(stoker.DataError, match=r"a\.parquet: column 'x'.*dictionary"):
        load(dataset.take([0, 1, 3]), "x", device=device)


def test_a_stray_entry_of_a_list_is_refused_only_in_a_chosen_row(tmp_path, device):
    page = raw.page([1, 2, 3, 4], [3, 3, 1, 3, 3], [0, 0, 1, 0, 0])
    path = tmp_path / "a.parquet"
    path.write_bytes(raw.parquet(4, [raw.list_of("x")], [page]))
    dataset = stoker.Dataset(path)
    assert load(dataset.take([0, 2, 3]), "x", device=device, fill=0).values.tolist() == [1, 3, 4]
    with pytest.raises(stoker.DataError, match=r"a\.parquet: column 'x'"):
        load(dataset.take([0, 1, 3]), "x", device=device, fill=0)


@pytest.mark.parametrize("physical", [raw.INT32, raw.BYTE_ARRAY])
def test_pages_and_a_dictionary_that_no_chosen_row_needs_are_not_read(tmp_path, device, physical):
    values = [row if physical == raw.INT32 else b"a" * row for row in range(20)]
    pages = [raw.page(values[first : first + 4]) for first in range(0, 20, 4)]
    dictionary = raw.Page(1, bytes(4), details={2: raw.RLE}, kind=2)
    pages[1] = raw.Page(4, b"\1" + raw.runs([0] * 4), details={2: 8})
    pages[3] = raw.Page(4, b"\xff" * 4)
    path = tmp_path / "a.parquet"
    path.write_bytes(raw.parquet(20, [raw.leaf("x", physical=physical)], [dictionary, *pages]))
    dataset = stoker.Dataset(path)
    feature = "x" if physical == raw.INT32 else stoker.Length("x")
    rows = [1, 3, 8, 11, 16, 18]
    assert load(dataset.take(rows), feature, device=device).tolist() == rows
    for damaged in (5, 13):
        with pytest.raises(stoker.DataError, match=r"a\.parquet: column 'x'"):
            load(dataset.take([1, damaged, 18]), feature, device=device)


def test_whole_columns_on_the_cpu(write):
    values = np.arange(400_000)
    table = pa.table({str(i): pa.array(values * i, mask=values % 7 == i) for i in range(6)})
    dataset = stoker.Dataset(write(table, use_dictionary=False))
    features = (stoker.Stack(table.column_names, fill=0), stoker.RowIndex())
    stack, rows = load(dataset[::2], features, 20_000, shuffle=True, threads=1)
    assert_same(np.sort(rows), values[::2])
    assert_same(stack, np.stack([rows * i * (rows % 7 != i) for i in range(6)], axis=1))
