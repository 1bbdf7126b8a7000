"""Reading the TFRecord format: framing, compression, schemas and indexes."""

import gzip
import importlib.util
import json
import os
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from helpers import assert_same, load, run_python, to_numpy
from records import (
    COMPRESSORS,
    checksum,
    dali_index,
    entries,
    example,
    feature,
    field,
    frame,
    unnest,
    write_records,
)


def counted(count, first=0, padding=0):
    return [{"id": i, "pad": b"x" * (padding + i % 7)} for i in range(first, first + count)]


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("packed", [True, False])
def test_numbers_load_exactly(tmp_path, device, compression, packed):
    integers = [0, 1, -1, 127, 128, 2**63 - 1, -(2**63)]
    floats = np.array([0, -0.0, 1.5, np.inf, np.nan, 1e-45, 3e38], np.float32)
    rows = [example({"i": i, "f": f}, packed=packed) for i, f in zip(integers, floats, strict=True)]
    path = write_records(tmp_path / "no-extension", rows, compression)
    dataset = stoker.Dataset(path)
    assert (dataset.format, dataset.schema) == ("tfrecord", {"f": "float32", "i": "int64"})
    batch = load(dataset, batch_size=3, device=device)
    assert_same(batch["i"], np.array(integers))
    assert_same(batch["f"], floats)


def test_table_features_agree_with_parquet(tmp_path, write, device):
    random = np.random.default_rng(0)
    a = [None if i % 5 == 0 else int(v) for i, v in enumerate(random.integers(-9, 999, 500))]
    b, c = random.random(500, np.float32), random.integers(1, 6, 500)
    rows = [{"b": b[i], "c": c[i]} | ({} if i % 10 == 0 else {"a": a[i]}) for i in range(500)]
    features = {
        "stack": stoker.Stack(["a", "b"], log1p=True, mean=1, std=2, fill=3),
        "half": stoker.Column("a", dtype="bfloat16"),
        "small": stoker.Column("a", fill=-1, offset=5, dtype="int16"),
        "hot": stoker.OneHot("c", 5, offset=-1),
        "present": stoker.Present("a"),
        "rows": stoker.RowIndex(),
        "mask": stoker.RowMask(),
    }
    options = {"batch_size": 64, "pad_last": True, "device": device}
    actual = load(write_records(tmp_path / "a", rows), features, **options)
    expected = load(write({"a": a, "b": b, "c": c}), features, **options)
    for name in features:
        assert_same(actual[name], expected[name])


def test_the_schema_comes_from_every_record(tmp_path):
    common = {"one": 1, "some": 1.0, "text": b"a", "never": None, "big": b"x" * 30_000}
    write_records(tmp_path / "0", [common] * 3)
    last = example(common | {"some": [1.0, 2.0], "z rare": [b"a", b"b"]}, {"one": [[1], [2, 3]]})
    write_records(tmp_path / "1", [common] * 20 + [last])
    assert stoker.Dataset(tmp_path).schema == {
        "big": "binary",
        "never": "null",
        "one": "int64",
        "one[]": "list<list<int64>>",
        "some": "list<float32>",
        "text": "binary",
        "z rare": "list<binary>",
    }


def test_messages_merge_as_protocol_buffers_do(tmp_path):
    joined = feature([1, 2]) + feature([3], packed=False)
    replaced = feature([9.0]) + feature([4])
    value_first = field(1, field(2, feature(5)) + field(1, b"late"))
    unknown = field(7, b"ignored") + b"\x40\x01"
    record = field(1, entries({"joined": joined, "replaced": replaced, "twice": feature(1)}))
    record += unknown + field(1, entries({"twice": feature(2)}) + value_first)
    batch = stoker.Loader(write_records(tmp_path / "a", [record]), 1).peek()
    assert unnest(batch.pop("joined")) == [[1, 2, 3]]
    assert {name: int(v[0]) for name, v in batch.items()} == {"replaced": 4, "twice": 2, "late": 5}


def test_empty_shards_and_mixed_compression(tmp_path):
    (tmp_path / "0").touch()
    write_records(tmp_path / "1", counted(5), "gzip")
    write_records(tmp_path / "2", [], "gzip")
    write_records(tmp_path / "3", counted(5, 5))
    members = [gzip.compress(frame(record)) for record in counted(5, 10)]
    (tmp_path / "4").write_bytes(b"".join(members))
    assert load(tmp_path, "id", 4).tolist() == list(range(15))
    empty = stoker.Dataset(tmp_path / "0", format="tfrecord")
    assert list(stoker.Loader(pickle.loads(pickle.dumps(empty)), 4, stoker.RowIndex())) == []


def test_formats_do_not_mix(tmp_path, write):
    table, records = write({"id": [1]}), write_records(tmp_path / "records", counted(1))
    with pytest.raises(stoker.DataError, match="records: not a Parquet file"):
        stoker.Dataset([table, records])
    with pytest.raises(stoker.DataError, match=r"table\.parquet: record 0 .*not TFRecord"):
        stoker.Dataset([records, table])
    with pytest.raises(stoker.DataError, match="not TFRecord"):
        stoker.Dataset(table, format="tfrecord")
    with pytest.raises(ValueError, match="'parquet', 'tfrecord'"):
        stoker.Dataset(table, format="csv")


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


HUGE_LENGTH = (2**40).to_bytes(8, "little")


@pytest.mark.parametrize("padding", [10, 20_000])
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda record: record[:5], "cut off"),
        (lambda record: record[:-1], "cut off"),
        (lambda record: flip(record, 0), "CRC checksum of its length"),
        (lambda record: flip(record, len(record) - 1), "CRC checksum does not match"),
        (lambda record: flip(record, len(record) - 8), "CRC checksum does not match"),
        (lambda record: flip(record, record.index(b"pad")), "CRC checksum does not match"),
        (lambda record: frame(b"plain text, not a message"), "not a tf.train.Example"),
        (lambda record: HUGE_LENGTH + checksum(HUGE_LENGTH), "above the limit"),
    ],
)
def test_a_bad_record_is_named(tmp_path, padding, compression, spoil, cause):
    *good, last = map(frame, counted(4, padding=padding))
    path = tmp_path / "bad.tfrecord"
    path.write_bytes(COMPRESSORS[compression](b"".join(good) + spoil(last)))
    place = rf"bad\.tfrecord: record 3 at byte {sum(map(len, good))}\b"
    with pytest.raises(stoker.DataError, match=f"{place}.*{cause}"):
        load(path, "id", 2, on_error="skip")


@pytest.mark.parametrize(
    "content",
    [
        b"a,b\n1,2\n3,4\n5,6\n",
        gzip.compress(b"a,b\n1,2\n" * 9),
        gzip.compress(frame({"a": 1}))[:-3],
    ],
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "other.tfrecord").write_bytes(content)
    with pytest.raises(stoker.DataError, match=r"other\.tfrecord: .*record [01] at byte"):
        stoker.Dataset(tmp_path)


@pytest.mark.parametrize(
    ("value", "wanted", "cause"),
    [
        (None, "x", "null; pass fill="),
        (1.5, "x", "float32 values here, but int64"),
        ([1, 2], stoker.Column("x"), "2 values where one was expected"),
        (300, stoker.Column("x", dtype="uint8"), "cast to uint8"),
        (5, stoker.OneHot("x", 5), "not a class"),
    ],
)
def test_batches_come_until_a_bad_value(tmp_path, device, value, wanted, cause):
    path = write_records(tmp_path / "a", [{"x": 1}] * 25 + [{"x": value}] * 9)
    batches = iter(stoker.Loader(path, 10, wanted, device=device))
    assert [len(next(batches)) for _ in range(2)] == [10, 10]
    with pytest.raises(stoker.DataError, match=rf"a: record 25 at byte \d+: column 'x': .*{cause}"):
        next(batches)


@pytest.mark.parametrize("padding", [0, 5000])
def test_a_changed_file_is_refused(tmp_path, padding):
    path = write_records(tmp_path / "a", counted(50, padding=padding))
    dataset = stoker.Dataset(path)
    os.utime(path, (1, 1))
    assert len(load(dataset, "id")) == 50
    write_records(path, counted(50, 7, padding))
    with pytest.raises(stoker.DataError, match="has changed"):
        load(dataset, "id")


@given(st.data())
def test_damage_is_an_error_or_harmless(tmp_path, data):
    compression = data.draw(st.sampled_from(list(COMPRESSORS)))
    good = write_records(tmp_path / "a", counted(6), compression).read_bytes()
    (tmp_path / "a").write_bytes(flip(good, data.draw(st.integers(0, len(good) - 1))))
    try:
        loaded = load(tmp_path / "a", "id")
    except stoker.DataError:
        return
    assert compression is not None
    assert loaded.tolist() == list(range(6))


@pytest.mark.parametrize("name", ["a.tfrecord.idx", "a.idx"])
def test_a_matching_index_changes_nothing(tmp_path, name):
    rows = counted(300, padding=5000)
    path = write_records(tmp_path / "a.tfrecord", rows)
    without = stoker.Loader(path, 32, "id", shuffle=True)
    (tmp_path / name).write_text(dali_index(rows).replace("\n", "\r\n").strip())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        indexed = stoker.Loader(tmp_path, 32, "id", shuffle=True)
    assert indexed.state_dict() == without.state_dict()
    assert np.array_equal(np.concatenate(list(indexed)), np.concatenate(list(without)))


@pytest.mark.parametrize(
    "stale",
    [
        lambda rows: dali_index(rows[:-1]),
        lambda rows: dali_index([*rows, rows[0]]),
        lambda rows: dali_index([*rows[:50], rows[51], rows[50], *rows[52:]]),
        lambda rows: dali_index(rows).split("\n", 1)[1],
        lambda rows: "",
        lambda rows: "offset size\n",
        lambda rows: "0 " + "9" * 40,
    ],
)
def test_a_stale_index_is_ignored_with_a_warning(tmp_path, stale):
    rows = counted(100)
    write_records(tmp_path / "a", rows)
    (tmp_path / "a.idx").write_text(stale(rows))
    with pytest.warns(UserWarning, match=r"a\.idx is ignored"):
        assert load(tmp_path, "id").tolist() == list(range(100))


def test_an_index_hides_nothing_in_a_local_file(tmp_path):
    rows = counted(400, padding=5000)
    rows[3] |= {"id": [1, 2], "rare": 1.0}
    path = write_records(tmp_path / "a", rows)
    (tmp_path / "a.idx").write_text(dali_index(rows))
    (tmp_path / "empty").touch()
    dataset = stoker.Dataset([path] + [tmp_path / "empty"] * 5000)
    assert dataset.schema == {"id": "list<int64>", "pad": "binary", "rare": "float32"}


def test_a_change_of_kind_spoils_only_those_values(tmp_path):
    write_records(tmp_path / "0", [{"id": 0, "x": 1}, {"id": 1, "x": b"1"}])
    write_records(tmp_path / "1", [{"id": 2, "x": 1.5}, {"id": 3, "x": 2}])
    dataset = stoker.Dataset(tmp_path)
    assert load(dataset, "id").tolist() == [0, 1, 2, 3]
    assert [load(part, "x").tolist() for part in (dataset[:1], dataset[3:])] == [[1], [2]]
    with pytest.raises(stoker.DataError, match=r"/1: record 0 .*'x'.*float32 values here"):
        load(dataset[2:], "x")


def test_names_that_differ_in_case_between_files_are_one_column(tmp_path):
    write_records(tmp_path / "0", [{"Score": 1.0, "n": 1}])
    write_records(tmp_path / "1", [{"score": 2.0, "n": 2, "N": 3}])
    dataset = pickle.loads(pickle.dumps(stoker.Dataset(tmp_path)))
    assert load(dataset, "score").tolist() == [1, 2]
    batch = load(dataset, fill=0)
    assert {name: values.tolist() for name, values in batch.items()} == {
        "N": [0, 3],
        "Score": [1, 2],
        "n": [1, 2],
    }


@pytest.mark.parametrize("message", [field(7, b"other"), field(1, example({"a": 1}))])
def test_other_messages_are_not_empty_examples(tmp_path, message):
    write_records(tmp_path / "0", [example({}, {})])
    assert len(stoker.Dataset(tmp_path)) == 1
    write_records(tmp_path / "1", [message])
    with pytest.raises(stoker.DataError, match=r"/1: .*some other message"):
        stoker.Dataset(tmp_path)


def test_side_files_of_tensorflow_datasets_are_passed_over(tmp_path):
    for name in ("dataset_info.json", "features.json", "label.labels.txt"):
        (tmp_path / name).write_text("{}")
    path = write_records(tmp_path / "flowers-train.tfrecord-00000-of-00001", counted(3))
    assert stoker.Dataset(tmp_path).files == [str(path)]


def test_small_records_take_little_memory_to_index(tmp_path):
    (tmp_path / "a").write_bytes(frame({"id": 1}) * 4_000_000)
    script = """
        import sys, psutil, stoker
        before = psutil.Process().memory_info().rss
        dataset = stoker.Dataset(sys.argv[1])
        print(len(dataset), psutil.Process().memory_info().rss - before)
    """
    rows, growth = map(int, run_python(script, tmp_path).split())
    assert rows == 4_000_000
    assert growth < rows


def test_ctrl_c_interrupts_the_scan(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(frame({"id": 1}) * 100_000) * 2000)
    script = """
        import signal, sys, stoker
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            stoker.Dataset([sys.argv[1]] * 1000)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script, tmp_path / "a") == "interrupted"


TENSORFLOW_ORACLE = """
    import json, sys, tensorflow as tf

    def values(feature):
        kind = feature.WhichOneof("kind")
        found = getattr(feature, kind).value if kind else []
        return [value.hex() if kind == "bytes_list" else value for value in found]

    def parse(record):
        message = tf.train.SequenceExample.FromString(record)
        row = {name: values(feature) for name, feature in message.context.feature.items()}
        for name, steps in message.feature_lists.feature_list.items():
            row[name] = [values(step) for step in steps.feature]
        return row

    def read(path):
        records = tf.data.TFRecordDataset(path, "GZIP" if path.endswith(".gz") else "")
        return [parse(record) for record in records.as_numpy_iterator()]

    print(json.dumps({path: read(path) for path in sys.argv[1:]}))
"""


def test_other_writers_files_give_tensorflows_values(public_data):
    if not importlib.util.find_spec("tensorflow"):
        pytest.skip("TensorFlow is not installed")
    paths = [path for path in (public_data / "tfrecord").iterdir() if path.is_file()]
    paths.remove(lists_of_examples := public_data / "tfrecord/ranking_elwc.tfrecord")
    with pytest.raises(stoker.DataError, match="some other message"):
        stoker.Dataset(lists_of_examples)
    for path, rows in json.loads(run_python(TENSORFLOW_ORACLE, *paths)).items():
        dataset = stoker.Dataset(path)
        assert set(dataset.schema) == {name for row in rows for name in row}
        features = {name: stoker.Ragged(name) for name in dataset.schema}
        batch = to_numpy(stoker.Loader(dataset, len(rows), features).peek())
        for name, lists in batch.items():
            actual = json.loads(json.dumps(unnest(lists), default=bytes.hex))
            assert actual == [row.get(name, []) for row in rows], (path, name)
