"""Many small records, which are framed in runs, parsed by prediction and written in tiles."""

import os

import numpy as np
import pytest

import stoker
from helpers import MIB, assert_same, load, to_numpy
from records import example, frame, unnest

DISTINCT, COPIES = 601, 100
ROWS = DISTINCT * COPIES
NUMBERS = [f"n{i}" for i in range(12)]


@pytest.fixture(scope="module")
def rows():
    """Half of them have their features in an order of their own, and lack some."""
    random = np.random.default_rng(0)
    made = []
    for i in range(DISTINCT):
        values = random.integers(-(2**63), 2**63, 12) >> random.integers(0, 64, 12)
        row = dict(zip(NUMBERS, values.tolist(), strict=True))
        row |= {"real": float(i), "text": b"t" * (i % 140), "items": np.arange(i % 9) * i}
        names = [str(n) for n in random.permutation(list(row))[2:]] if i % 2 else row
        made.append({name: row[name] for name in names})
    return made


@pytest.fixture(scope="module")
def dataset(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("streaming") / "a"
    path.write_bytes(b"".join(map(frame, rows)) * COPIES)
    return stoker.Dataset(path)


@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": True}, {"shuffle": True, "shuffle_rows": 23_000}, {"memory": 12 * MIB}],
    ids=str,
)
@pytest.mark.parametrize("share", [1, 0.9, 0.01])
def test_numbers_reach_their_rows(rows, dataset, device, options, share):
    chosen = dataset if share == 1 else dataset.split(share)[0]
    features = {
        "numbers": stoker.Stack(NUMBERS, fill=-7),
        "real": stoker.Column("real", fill=-1),
        "row": stoker.RowIndex(),
    }
    batch = load(chosen, features, 20_000, device=device, threads=6, **options)
    assert len(set(batch["row"].tolist())) == len(batch["row"]) == len(chosen)
    numbers = np.array([[row.get(name, -7) for name in NUMBERS] for row in rows])
    reals = np.array([row.get("real", -1) for row in rows], np.float32)
    assert_same(batch["numbers"], numbers[batch["row"] % DISTINCT])
    assert_same(batch["real"], reals[batch["row"] % DISTINCT])


def test_lists_and_strings_reach_their_rows(rows, dataset, device):
    features = ("items", "text", stoker.RowIndex())
    options = {"shuffle": True, "shuffle_rows": 30_000, "device": device, "threads": 2}
    count = 0
    for items, text, numbers in stoker.Loader(dataset, 25_000, features, **options):
        expected = [rows[number % DISTINCT] for number in to_numpy(numbers)]
        assert unnest(tuple(map(to_numpy, items))) == [list(e.get("items", [])) for e in expected]
        assert unnest(tuple(map(to_numpy, text))) == [e.get("text", b"") for e in expected]
        count += len(expected)
    assert count == ROWS


GOOD = frame({"x": 1, "y": 2.0})


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (GOOD[:-5] + b"\x41" + GOOD[-4:], "the CRC checksum does not match its data"),
        (GOOD[:8] + b"1234" + GOOD[12:], "the CRC checksum of its length is wrong"),
        (frame(example({"x": 1, "y": 2.0}).replace(b"\1\1", b"\1\x81")), "ends too soon"),
        (frame({"x": 100, "y": 2.0}), "column 'x': .*not a class"),
        (frame({"x": 1, "z": 2.0}), "column 'y': .*null"),
    ],
    ids=["data", "length", "varint", "value", "name"],
)
def test_one_bad_record_among_its_like_is_named(tmp_path, device, shuffle, record, cause):
    path = tmp_path / "a"
    path.write_bytes(GOOD * 30_000)
    dataset, stamp = stoker.Dataset(path), path.stat()
    path.write_bytes(GOOD * 12_345 + record + GOOD * 17_654)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    features = {"x": stoker.OneHot("x", 2), "y": stoker.Column("y", dtype="int32")}
    place = f"record 12345 at byte {12_345 * len(GOOD)}: "
    with pytest.raises(stoker.DataError, match=f"{place}.*{cause}"):
        load(dataset, features, 15_000, device=device, shuffle=shuffle)
