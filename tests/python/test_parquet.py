"""Values equal pyarrow's, whatever the types, encodings, codecs and page sizes."""

import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import MIB, assert_matches_arrow, assert_same, load

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
CODECS = ["none", "snappy", "zstd", "gzip", "lz4", "brotli"]
ENCODINGS = {
    "dictionary": [*INTEGERS, *FLOATS],
    "PLAIN": [*INTEGERS, *FLOATS, "bool"],
    "RLE": ["bool"],
    "DELTA_BINARY_PACKED": INTEGERS,
    "BYTE_STREAM_SPLIT": [*INTEGERS, *FLOATS],
}


def draw(dtype, rows, seed, nulls=0.0, distinct=None):
    """Any bit patterns, in runs of varied length."""
    random = np.random.default_rng(seed)
    pool = np.frombuffer(random.bytes(8 * (distinct or rows)), "u1" if dtype == "bool" else dtype)
    picks = random.integers(0, distinct or rows, rows)
    values = np.repeat(pool[picks], random.choice([1, 1, 1, 1, 1, 1, 2, 11], rows))[:rows]
    mask = np.repeat(random.random(rows) < nulls, random.choice([1, 1, 1, 20], rows))[:rows]
    return pa.array(values > 127 if dtype == "bool" else values, mask=mask)


def encoded_as(encoding):
    return (
        {} if encoding == "dictionary" else {"use_dictionary": False, "column_encoding": encoding}
    )


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_type_in_every_encoding(write, device, encoding, version):
    table = pa.table(
        {
            f"{dtype} {nulls}": draw(dtype, 30_000, seed, nulls, distinct=3000)
            for seed, dtype in enumerate(ENCODINGS[encoding])
            for nulls in (0, 0.3, 1)
        }
    )
    path = write(table, data_page_version=version, row_group_size=21_001, **encoded_as(encoding))
    assert_matches_arrow(path, table, device=device)
    assert_matches_arrow(path, table, device=device, shuffle=True, shuffle_rows=7001)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", CODECS)
def test_giant_pages_are_taken_in_slices(write, device, codec, version):
    rows = 1_200_000
    table = pa.table(
        {
            "PLAIN": draw("int64", rows, 0, nulls=0.4),
            "DELTA_BINARY_PACKED": draw("int32", rows, 1, nulls=0.01),
            "BYTE_STREAM_SPLIT": draw("float32", rows, 2),
            "dictionary": draw("int32", rows, 3, nulls=0.2, distinct=100_000),
        }
    )
    path = write(
        table,
        compression=codec,
        compression_level=1 if codec in ("gzip", "brotli") else None,
        data_page_version=version,
        use_dictionary=["dictionary"],
        column_encoding={name: name for name in table.column_names[:3]},
        row_group_size=rows,
        max_rows_per_page=rows,
        data_page_size=1 << 30,
        write_page_checksum=version == "2.0",
    )
    assert_matches_arrow(path, table, device=device, batch_size=50_000)
    middle = load(stoker.Dataset(path)[700_001:700_050], "dictionary", device=device, fill=0)
    assert_same(middle, table["dictionary"][700_001:700_050].fill_null(0).to_numpy())
    if codec != "brotli":  # Its window is as large as these pages.
        with stoker.Loader(path, 1000, "PLAIN", fill=0, memory=4 * MIB) as loader:
            assert sum(map(len, loader)) == rows


def test_dictionary_falls_back_to_plain(write, device):
    table = pa.table({"x": draw("int64", 100_000, 0, nulls=0.1)})
    path = write(table, dictionary_pagesize_limit=20_000, data_page_size=5000)
    assert {"PLAIN", "RLE_DICTIONARY"} <= set(
        pq.read_metadata(path).row_group(0).column(0).encodings
    )
    assert_matches_arrow(path, table, device=device, shuffle=True, shuffle_rows=9000)


def test_many_small_dictionaries_in_one_window(write, device):
    table = pa.table(
        {name: draw("int32", 20_000, i, distinct=9000) for i, name in enumerate("abc")}
    )
    path = write(table, row_group_size=97)
    assert_matches_arrow(path, table, device=device, threads=3)
    assert_matches_arrow(path, table, device=device, threads=3, shuffle=True, shuffle_rows=2500)


@pytest.mark.parametrize("as_integers", [False, True])
def test_decimals_and_times(write, device, as_integers):
    decimals = [decimal.Decimal(text) for text in ("0", "-1.25", "99999.99", "-0.01")]
    table = pa.table(
        {
            **{f"d{n}": pa.array([*decimals, None], pa.decimal128(n, 2)) for n in (7, 15, 38)},
            "stamp": pa.array([0, -5, 2**50, None, 7], pa.timestamp("us")),
            "date": pa.array([0, -5, 20_000, None, 7], pa.date32()),
            "time": pa.array([0, 5, 20_000, None, 7], pa.time32("ms")),
        }
    )
    assert_matches_arrow(write(table, store_decimal_as_integer=as_integers), table, device=device)


@pytest.mark.parametrize("dictionary", [False, True])
def test_int96_is_nanoseconds_or_an_error(write, device, dictionary):
    options = {"use_deprecated_int96_timestamps": True, "use_dictionary": dictionary}
    table = pa.table({"t": pa.array([-(2**62), -1, None, 2**62], pa.timestamp("ns"))})
    assert_matches_arrow(write(table, **options), table, device=device)
    path = write({"t": pa.array([0, 2**60], pa.timestamp("us"))}, **options)
    with pytest.raises(stoker.DataError, match=r"table\.parquet: column 't'.*overflows"):
        load(path, device=device)


def test_struct_fields_and_required_columns(write, device):
    user = pa.array([{"age": 3}, None, {"age": None}, {"age": 9}] * 50)
    schema = pa.schema([("user", user.type), pa.field("id", pa.int64(), nullable=False)])
    table = pa.table({"user": user, "id": range(200)}, schema=schema)
    assert_matches_arrow(write(table), table.flatten(), device=device)


@given(
    data=st.data(),
    encoding=st.sampled_from(list(ENCODINGS)),
    rows=st.integers(1, 20_000),
    writing=st.fixed_dictionaries(
        {
            "compression": st.sampled_from(CODECS),
            "data_page_version": st.sampled_from(["1.0", "2.0"]),
            "data_page_size": st.sampled_from([1, 700, 1 << 20]),
            "write_batch_size": st.sampled_from([13, 1024]),
            "row_group_size": st.sampled_from([333, 5000, 1 << 20]),
            "write_statistics": st.booleans(),
        }
    ),
    shuffle_rows=st.none() | st.integers(100, 30_000),
    batch_size=st.integers(50, 9000),
    threads=st.integers(1, 4),
)
def test_random_layouts(
    write, device, data, encoding, rows, writing, shuffle_rows, batch_size, threads
):
    column = st.builds(
        draw,
        st.sampled_from(ENCODINGS[encoding]),
        st.just(rows),
        st.integers(0, 1000),
        st.sampled_from([0, 0.02, 0.9]),
        st.sampled_from([1, 2, 300, None]),
    )
    table = pa.table({name: data.draw(column) for name in "ab"})
    assert_matches_arrow(
        write(table, **writing, **encoded_as(encoding)),
        table,
        device=device,
        batch_size=batch_size,
        shuffle=shuffle_rows is not None,
        shuffle_rows=shuffle_rows,
        threads=threads,
    )


def test_portable_kernels_agree(write, monkeypatch):
    monkeypatch.setenv("STOKER_SIMD", "off")
    table = pa.table({f"x{n}": draw("int32", 9000, n, 0.1, distinct=2**n) for n in range(14)})
    path = write(table)
    assert_matches_arrow(path, table, shuffle=True)
    expected = np.stack([column.fill_null(0).to_numpy() for column in table.columns], axis=1)
    assert_same(load(path, stoker.Stack(table.column_names, fill=0)), expected)


@pytest.mark.parametrize("kind", [pa.decimal128(38, 18), pa.decimal256(70, 20)])
def test_whole_numbers_in_wide_decimals_stay_whole(write, device, kind):
    numbers = np.random.default_rng(0).integers(-(10**9), 10**9, 3000)
    path = write({"x": pa.array(map(decimal.Decimal, numbers.tolist()), kind)})
    assert_same(load(path, stoker.Column("x", dtype="int64"), device=device), numbers)


def test_decimals_beyond_128_bits(write, device):
    table = pa.table(
        {"x": pa.array([decimal.Decimal(n) for n in (7**60, -(7**70))], pa.decimal256(70, 3))}
    )
    assert_matches_arrow(write(table), table, device=device)
