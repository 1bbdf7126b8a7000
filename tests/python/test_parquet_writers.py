"""Files of other writers, old and new, load as pyarrow reads them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raw_parquet as raw
import specimens
import stoker
from arrow_leaves import assert_equals_arrow
from helpers import load, to_numpy
from raw_parquet import LIST, MAP, MAP_KEY_VALUE, OPTIONAL, REPEATED, REQUIRED, group, leaf, page
from records import unnest

REFUSED = {
    "datapage_v1-corrupt-checksum.parquet": "checksum",
    "uniform_encryption.parquet.encrypted": "encrypted",
    "int96_from_spark.parquet": "overflows",
}


def test_every_column_of_the_public_files(public_files, device, subtests):
    paths = sorted(public_files.glob("*/*.parquet*"))
    assert len(paths) > 50
    for path in paths:
        with subtests.test(path.name):
            if path.name in REFUSED:
                with pytest.raises(stoker.DataError, match=f"{path.name}.*{REFUSED[path.name]}"):
                    load(path, device=device, fill=0)
            elif path.name != "incorrect_map_schema.parquet":
                table = pq.ParquetFile(path).read()
                assert len(stoker.Dataset(path)) == table.num_rows
                assert_equals_arrow(path, table, device=device)
                assert_equals_arrow(path, table, 333, device=device, shuffle=True, shuffle_rows=700)


def test_a_map_with_optional_keys_which_pyarrow_refuses(public_files):
    path = public_files / "parquet-testing" / "incorrect_map_schema.parquet"
    keys, values = map(unnest, stoker.Loader(path, 9, ("my_map.key", "my_map.value")).peek())
    query = "select map_keys(my_map), map_values(my_map) from read_parquet(?)"
    [expected] = pytest.importorskip("duckdb").execute(query, [str(path)]).fetchall()
    assert keys + values == [[text.encode() for text in texts] for texts in expected]


def test_lists_and_strings_in_every_encoding(tmp_path, device, subtests):
    for name, content in specimens.parquet_files().items():
        with subtests.test(name):
            path = tmp_path / name
            path.write_bytes(content)
            table = pq.read_table(path)
            assert_equals_arrow(path, table, 7, device=device)
            assert_equals_arrow(stoker.Dataset(path)[table.num_rows // 2 :], table, device=device)


@pytest.mark.parametrize("writer", ["polars", "duckdb V1", "duckdb V2"])
def test_polars_and_duckdb(tmp_path, device, writer):
    random = np.random.default_rng(0)
    rows = 30_000
    numbers = random.integers(0, 1000, rows).tolist()

    def column(make, kind=None):
        return pa.array([None if n % 11 == 0 else make(n) for n in numbers], kind)

    table = pa.table(
        {
            "few": column(lambda n: f"word {n % 9}"),
            "many": pa.array([f"{n:x}" for n in random.integers(0, 2**62, rows)]),
            "ids": column(lambda n: [n, None, 2**40][: n % 4]),
            "floats": column(lambda n: random.random(n % 3), pa.list_(pa.float32())),
            "flags": column(lambda n: [n % 3 == 0] * (n % 5)),
            "nested": column(lambda n: [["a", None], [], None, [str(n)]][: n % 5]),
            "items": column(lambda n: [{"id": n, "tag": "t"}, None][: n % 3]),
            "map": column(
                lambda n: [("k", n), ("l", None)][: n % 3], pa.map_(pa.utf8(), pa.int32())
            ),
        }
    )
    path = tmp_path / "table.parquet"
    library = pytest.importorskip(writer.split()[0])
    if writer == "polars":
        library.from_arrow(table).write_parquet(path, row_group_size=20_000, data_page_size=9000)
    else:
        options = f"parquet_version {writer[-2:]}, row_group_size 20480"
        library.from_arrow(table).query("t", f"copy t to '{path}' ({options})")
    written = pq.read_table(path)
    assert written["ids"].to_pylist() == table["ids"].to_pylist()
    assert_equals_arrow(path, written, device=device, shuffle=True, shuffle_rows=7000)


def in_list(*body):
    return group("a", OPTIONAL, *body, meaning=LIST)


PAIR = (leaf("str"), leaf("num"))
LAYOUTS = {
    "bare": (leaf("a", REPEATED), ["a"], 1),
    "bare group": (group("a", REPEATED, leaf("x")), ["a.x"], 1),
    "two levels": (in_list(leaf("element", REPEATED)), ["a"], 2),
    "two fields": (in_list(group("element", REPEATED, *PAIR)), ["a.str", "a.num"], 2),
    "array": (in_list(group("array", REPEATED, leaf("x"))), ["a.x"], 2),
    "tuple": (in_list(group("a_tuple", REPEATED, leaf("x"))), ["a.x"], 2),
    "bag": (in_list(group("bag", REPEATED, leaf("array_element", OPTIONAL))), ["a"], 3),
    "misnamed map": (
        group("a", OPTIONAL, group("map", REPEATED, *PAIR, meaning=MAP_KEY_VALUE), meaning=MAP),
        ["a.key", "a.value"],
        2,
    ),
    "mismarked map": (
        group("a", REQUIRED, group("map", REPEATED, *PAIR), meaning=MAP_KEY_VALUE),
        ["a.key", "a.value"],
        1,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_older_layouts_of_lists_and_maps(tmp_path, device, layout):
    field, names, full = LAYOUTS[layout]
    empty = int(field[0][3] == OPTIONAL)
    pages = [page([1, 2, 3], [full, full, empty, full], [0, 1, 0, 0])]
    path = tmp_path / "old.parquet"
    path.write_bytes(raw.parquet(3, [field], *[pages] * len(names)))
    assert stoker.Dataset(path).schema == dict.fromkeys(names, "list<int32>")
    assert unnest(to_numpy(stoker.Loader(path, 3, names[-1], device=device).peek())) == [
        [1, 2],
        [],
        [3],
    ]
    assert_equals_arrow(path, pq.read_table(path), device=device)


def test_rows_that_span_pages_are_whole_wherever_reading_starts(tmp_path, device):
    pages = [
        page([1, 2], [3, 3], [0, 1]),
        page([3], [3, 2], [1, 1]),
        raw.Page(0, raw.plain([b"", b""])),
        page([4, 5], [3, 0, 1, 3], [1, 0, 0, 0]),
        page([6], [3], [1]),
        page([7], [3], [0]),
        page([8], [3], [1]),
    ]
    path = tmp_path / "spanning.parquet"
    path.write_bytes(raw.parquet(5, [raw.list_of("a")], pages))
    table = pa.table({"a": [[1, 2, 3, None, 4], None, [], [5, 6], [7, 8]]})
    table = table.cast(pa.schema({"a": pa.list_(pa.int32())}))
    for start in range(5):
        for stop in range(start + 1, 6):
            assert_equals_arrow(stoker.Dataset(path)[start:stop], table, 2, device=device)


def test_seeking_among_long_rows_in_a_huge_row_group(write, device):
    lengths = np.random.default_rng(0).choice([0, 1, 3, 9000], 900)
    offsets = np.cumsum([0, *lengths])
    table = pa.table({"a": pa.LargeListArray.from_arrays(offsets, np.arange(offsets[-1]))})
    path = write(table, use_dictionary=False, data_page_size=50_000, write_batch_size=100)
    assert_equals_arrow(path, table, 50, device=device, shuffle=True, shuffle_rows=100)


def test_compressed_pages_that_early_arrow_marked_as_not(tmp_path):
    content = raw.plain([7] * 100)
    stored = pa.compress(content, "snappy", asbytes=True)
    pages = [raw.Page(100, stored, len(content), {7: False}, kind=3)]
    path = tmp_path / "early.parquet"
    path.write_bytes(raw.parquet(100, [leaf("a")], pages, codec=raw.SNAPPY))
    assert load(path, "a").tolist() == [7] * 100


@pytest.mark.parametrize("in_order", [True, False])
def test_a_dictionary_of_large_strings_is_read_a_few_times_at_most(write, device, in_order):
    random = np.random.default_rng(0)
    strings = pa.array([random.bytes(4000) for _ in range(1000)])
    indices = np.arange(1000) if in_order else random.integers(0, 1000, 3000)
    table = pa.table({"a": strings.take(indices)})
    path = write(table, dictionary_pagesize_limit=2**30, max_rows_per_page=10)
    assert_equals_arrow(path, table, 100, device=device)
    with stoker.Loader(path, 100, "a", device=device) as loader:
        assert sum(1 for _ in loader) == len(indices) // 100
        assert loader.stats().bytes_read < (2 if in_order else 50) * path.stat().st_size
