"""Pages of up to 1 MiB, dictionaries and strings, which a GPU is also given as they are stored."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

import raw_parquet as raw
import stoker
from helpers import assert_same, load, load_on_gpu, to_numpy
from records import varint
from specimens import page_shapes

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_one_page_to_a_row_group(write, compression, shuffle):
    """As DuckDB and Polars write them. Each page serves several windows."""
    path = write(
        page_shapes(500_000),
        compression=compression,
        row_group_size=125_000,
        max_rows_per_page=125_000,
        use_dictionary=["skewed", "rare", "some_null", "required"],
    )
    options = {"shuffle": shuffle, "fill": 0, "batch_size": 50_000}
    if shuffle:
        options["shuffle_rows"] = 60_000
    place = "nowhere" if compression == "none" else "gpu"
    actual, pages = load_on_gpu(path, None, place, **options)
    assert pages >= 45  # Of 36 pages and 16 dictionaries.
    for name, expected in load(path, **options).items():
        assert_same(actual[name], expected)


@pytest.mark.parametrize("oddity", ["none", "straddling literal", "far copy", "damaged"])
def test_snappy_that_is_not_in_parts(tmp_path, oddity):
    values = np.arange(2**16, dtype=np.int32)
    values[-1] = 0
    content = values.tobytes()
    cuts = [0, 2**16, 2**17 + (oddity == "straddling literal"), 3 * 2**16, 2**18 - 4]
    stream = varint(2**18) + b"".join(raw.literal(content[a:b]) for a, b in pairwise(cuts))
    offset = {"far copy": 2**18 - 4, "damaged": 2**18}.get(oddity)
    stream += raw.copy(4, offset) if offset else raw.literal(bytes(4))
    # Only a large table has buffers for large pages.
    pages = [raw.Page(2**16, stream, 2**18)] * 70
    path = tmp_path / "odd.parquet"
    path.write_bytes(raw.parquet(70 * 2**16, [raw.leaf("x")], pages, codec=raw.SNAPPY))
    if oddity == "damaged":
        with pytest.raises(stoker.DataError, match=r"odd.parquet: column 'x'.*before the start"):
            load_on_gpu(path, "x")
        return
    actual, pages_on_gpu = load_on_gpu(path, "x", "gpu", batch_size=2**20)
    assert_same(actual, np.tile(values, 70))
    assert pages_on_gpu == 70


def strings(rows):
    random = np.random.default_rng(0)
    numbers = np.exp(random.random(rows) * 14).astype(int)
    uneven = ["é" * (n % 23) + str(n) * (n % 3) for n in numbers]
    return {
        "even": [f"{n:08x}" for n in numbers],
        "uneven": uneven,
        "empty": [""] * rows,
        "some_null": pa.array(uneven, mask=random.random(rows) < 0.3),
        "last_longer": ["ab"] * (rows - 1) + ["abc"],
        # Its bytes look like lengths.
        "deceptive": pa.array([b"\4\0\0\0" * (n % 4) for n in numbers]),
    }


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_strings_become_ids(write, compression, version, use_dictionary):
    columns = strings(12_000)
    path = write(
        columns,
        compression=compression,
        data_page_version=version,
        use_dictionary=use_dictionary,
        dictionary_pagesize_limit=30_000,
        max_rows_per_page=3000,
    )
    features = (
        *(stoker.Column(name, buckets=10**9) for name in columns),
        stoker.Column("uneven", vocabulary=["", "é1", "éé22", "éé2"]),
    )
    options = {"fill": 0, "shuffle": True, "shuffle_rows": 2500}
    place = "nowhere" if compression == "none" else "gpu"
    actual, pages = load_on_gpu(path, features, place, **options)
    assert pages >= 4 * len(features)
    for ours, expected in zip(actual, load(path, features, **options), strict=True):
        assert_same(ours, expected)


def test_strings_are_not_hashed_before_their_vocabulary_has_arrived(write, simulated_gpu):
    words = pa.array(["a", "b", "c"]).take(np.arange(2_000_000) % 3)
    path = write({"x": words}, use_dictionary=False)
    for seed in range(10):
        simulated_gpu.set_delays(seed, 10_000)
        vocabulary = [*map(str, range(seed)), "a", "b", "c"]
        feature = stoker.Column("x", vocabulary=vocabulary)
        with stoker.Loader(path, 999, feature, device="cuda", memory="32MiB") as loader:
            assert to_numpy(next(iter(loader))).tolist() == [seed + 1, seed + 2, seed + 3] * 333


@pytest.mark.parametrize("kind", [0, 2], ids=["values", "dictionary"])
@pytest.mark.parametrize(
    "body", [raw.plain([b"ab", b"cd"])[:-1], raw.plain([b"abcd"]), raw.plain([b"a", -1])]
)
def test_damaged_strings_are_explained(tmp_path, kind, body):
    pages = [raw.Page(2, body, kind=kind)]
    if kind == 2:
        pages.append(raw.Page(2, b"\1" + raw.runs([1, 0]), details={2: raw.RLE_DICTIONARY}))
    path = tmp_path / "short.parquet"
    path.write_bytes(raw.parquet(2, [raw.leaf("x", physical=raw.BYTE_ARRAY)], pages))
    with pytest.raises(stoker.DataError, match=r"short.parquet: column 'x': bad page"):
        load_on_gpu(path, stoker.Column("x", buckets=10))
