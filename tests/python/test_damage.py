"""A damaged file gives an error that names it, or else all its rows."""

import numpy as np
import pytest

import raw_parquet as raw
import specimens
import stoker
from helpers import to_numpy
from raw_parquet import Page, page


def damage(content, random):
    bad = bytearray(content)
    at = random.integers(len(bad))
    match random.integers(8):
        case 0:
            del bad[at:]
        case 1:
            del bad[at : at + random.integers(1, 9)]
        case 2:
            bad[at : at + 4] = b"\xff\xff\xff\x7f"
        case 3 | 4:
            bad[at] = random.integers(256)
        case _:
            bad[at] ^= 1 << random.integers(8)
    return bad


def load_everything(source, device, **options):
    dataset = stoker.Dataset(source)[:5000]
    features = {name: name for name in dataset.loadable_columns}
    features |= {name: stoker.Image(name, size=(5, 7)) for name in dataset.image_columns}
    features = (features, stoker.RowIndex())
    with stoker.Loader(dataset, 25, features, device=device, fill=0, **options) as loader:
        assert sum(len(to_numpy(batch)[1]) for batch in loader) == len(dataset)


@pytest.mark.parametrize(
    ("files", "trials"),
    [
        (specimens.parquet_files, 300),
        (specimens.record_files, 50),
        (specimens.tar_files, 50),
        (specimens.images, 50),
    ],
)
def test_random_damage(tmp_path, device, files, trials):
    random = np.random.default_rng(0)
    sound = list(files().items())
    messages = []
    for trial in range(trials):
        name, content = sound[trial % len(sound)]
        path = tmp_path / str(trial) / "class" / name
        path.parent.mkdir(parents=True)
        path.write_bytes(damage(content, random))
        try:
            load_everything(path.parents[1], device, shuffle=trial % 3 == 0)
        except stoker.DataError as error:
            messages.append((path, str(error)))
    assert len(messages) > trials / 10
    assert [message for path, message in messages if str(path) not in message] == []
    path.write_bytes(content)
    load_everything(path.parents[1], device)


LIST = raw.list_of("a")
STRING = raw.leaf("a", physical=raw.BYTE_ARRAY)
WORDS = Page(2, raw.plain([b"x", b"y"]), kind=2)


def indices(*values):
    return Page(len(values), b"\2" + raw.runs(values), details={2: raw.RLE_DICTIONARY})


@pytest.mark.parametrize(
    ("field", "pages", "cause"),
    [
        (LIST, [page([1, 2, 3], [3, 3, 3], [1, 0, 0])], "begins inside a row"),
        (LIST, [page([1, 2, 3], [3, 3, 3], [0, 0, 0])], "more rows than its row group"),
        (LIST, [page([1, 2], [3, 3], [0, 1])], "ends before its row group"),
        (LIST, [page([1], [3, 3], [0, 0])], "ends too soon"),
        (LIST, [page([1, 2], [3, 3], [0, 2])], "wider than"),
        (LIST, [page([1, 2], [3, 3, 0], [0, 0, 1])], "list that has not begun"),
        (LIST, [page([1, 2], [3, 1, 3], [0, 0, 1])], "list that has not begun"),
        (LIST, [page([1], [3, 0], [0, 0]), page([2], [3], [1])], "list that has not begun"),
        (LIST, [page([1, 2], [3, 3], [0, 0], details={4: raw.BIT_PACKED})], "only in the RLE"),
        (STRING, [Page(2, raw.plain([b"x", 99]))], "ends too soon"),
        (STRING, [Page(2, raw.plain([b"x", -1]))], "ends too soon"),
        (STRING, [WORDS, indices(0, 2)], "dictionary"),
        (STRING, [indices(0, 0)], "dictionary that the column lacks"),
    ],
)
@pytest.mark.parametrize("start", [0, 1])
def test_pages_that_contradict_themselves(tmp_path, device, field, pages, cause, start):
    path = tmp_path / "bad.parquet"
    path.write_bytes(raw.parquet(2, [field], pages))
    with pytest.raises(stoker.DataError, match=f"bad.parquet: column 'a'.*{cause}"):
        load_everything(stoker.Dataset(path)[start:], device)
