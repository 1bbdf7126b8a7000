"""Tar shards, whose samples are rows and whose extensions are columns."""

import gzip
import tarfile

import pytest

import stoker
from sources import rows_of, tile, tiles_of, write_files, write_tar


def samples(numbers, folder=""):
    for i in numbers:
        yield from [(f"{folder}{i}.png", tile(i)), (f"{folder}{i}.cls", b"%d" % i)]


def entry(name, kind):
    info = tarfile.TarInfo(name)
    info.type = kind
    return info, b""


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_column_for_each_extension(tmp_path, device, mode):
    members = [
        entry("./v1.0", tarfile.DIRTYPE),
        ("./v1.0/a.PNG", tile(1)),
        ("./v1.0/._a.PNG", b"resource fork"),
        ("./v1.0/a.cls", b" -7\r\n"),
        ("./v1.0/a.meta.json", b"{}"),
        ("README", b"no extension"),
        ("other/a.meta.json", b""),
        ("other/a.png", tile(2)),
        ("__meta__/a.txt", b"reserved"),
    ]
    write_tar(tmp_path / "0", members, mode)
    write_tar(tmp_path / "1", samples([3]))
    dataset = stoker.Dataset(tmp_path)
    assert (dataset.format, dataset.image_columns) == ("webdataset", ["png"])
    assert dataset.schema == {"cls": "int64", "meta.json": "binary", "png": "binary"}
    assert tiles_of(dataset, "png", device=device) == [1, 2, 3]
    features = (stoker.Column("cls", fill=0), "meta.json", stoker.Present("meta.json"))
    assert rows_of(dataset, features, device=device) == (
        [-7, 0, 3],
        [b"{}", b"", b""],
        [True, True, False],
    )
    with pytest.raises(stoker.DataError, match=r"/0: record 1 .*column 'cls'.*fill"):
        rows_of(dataset, "cls", device=device)


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names(tmp_path, format):
    # Only the folders tell these samples apart.
    folders = [f"{'é' * 60}{i}/" for i in range(3)]
    members = [member for folder in folders for member in samples([5], folder)]
    path = write_tar(tmp_path / "shard", members, format=format, pax_headers={"comment": "all"})
    assert rows_of(path, ("cls", "png"), shuffle=True) == ([5] * 3, [tile(5)] * 3)


def test_empty_and_joined_archives(tmp_path):
    write_tar(tmp_path / "shards/0", [])
    write_tar(tmp_path / "shards/1", [], "w:gz")
    parts = [write_tar(tmp_path / "part", samples([i])).read_bytes() for i in range(4)]
    (tmp_path / "shards/2").write_bytes(parts[0] + parts[1])
    (tmp_path / "shards/3").write_bytes(gzip.compress(parts[2]) + gzip.compress(parts[3]))
    assert rows_of(tmp_path / "shards", "cls") == [0, 1, 2, 3]


@pytest.mark.filterwarnings("error")
def test_the_padding_that_writers_add(tmp_path):
    good = write_tar(tmp_path / "part", samples([0, 1])).read_bytes()
    padded = {
        "records": good.ljust(1 << 20, b"\0"),
        "piped": gzip.compress(good).ljust(10_240, b"\0"),
    }
    assert rows_of(write_files(tmp_path / "shards", padded), "cls") == [0, 1, 0, 1]


def test_each_hole_that_could_be_padding_is_warned_about(tmp_path):
    good = write_tar(tmp_path / "shard", samples(range(100))).read_bytes()
    holed = good[:20_480] + bytes(81_920) + good[102_400:]
    with pytest.warns(UserWarning, match="81920 bytes of zeros .*samples are missing") as caught:
        assert len(stoker.Dataset(write_files(tmp_path / "holed", {"0": holed, "1": holed}))) == 120
    assert len(caught) == 2


@pytest.mark.filterwarnings("error")
def test_members_that_lie_apart_are_warned_about(tmp_path):
    assert rows_of(write_tar(tmp_path / "again", samples([0, 1, 0])), "cls") == [0, 1, 0]
    path = write_tar(tmp_path / "unsorted", sorted(samples([0, 1]), key=lambda m: m[0][2:]))
    with pytest.warns(UserWarning, match=r"unsorted: member '0\.png' lies apart.*--sort=name"):
        stoker.Dataset(path)


@pytest.mark.parametrize("format", [None, "webdataset"])
def test_tables_beside_the_shards(tmp_path, write, format):
    write({"key": ["0"]}, "0.parquet")
    write_tar(tmp_path / "0.tar", samples([0]))
    with pytest.raises(stoker.DataError, match=r"another format.*'\*\.tar'"):
        stoker.Dataset(tmp_path, format=format)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda good: good[:4200], "at byte 4096: .*cut off"),
        (lambda good: good[:4700], "cut off"),
        (lambda good: good[:4096], "at byte 4096: .*cut off"),
        (lambda good: b"", "cut off"),
        (lambda good: good[:2048] + b"x" + good[2049:], "at byte 2048: .*checksum"),
        (lambda good: bytes(len(good)), "nothing but zeros"),
        (lambda good: good[:4096] + bytes(1_024_000), "at byte 4096: .*download did not finish"),
        (lambda good: gzip.compress(good) + bytes(9) + gzip.compress(good), "zeros between"),
        (lambda good: gzip.compress(good)[:-30], "cut off"),
        (lambda good: gzip.compress(good)[:-8] + bytes(8), "once decompressed"),
    ],
)
def test_a_damaged_shard(tmp_path, damage, cause):
    good = write_tar(tmp_path / "0.tar", samples(range(9))).read_bytes()
    (tmp_path / "1.tar").write_bytes(damage(good))
    with pytest.raises(stoker.DataError, match=rf"1\.tar: .*{cause}"):
        stoker.Dataset(tmp_path)


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (("0.png", b""), r"'0\.png' comes twice"),
        (entry("1.png", tarfile.SYMTYPE), "--dereference"),
        (entry("1.png", tarfile.LNKTYPE), "--hard-dereference"),
    ],
)
def test_members_that_cannot_be_read(tmp_path, member, cause):
    with pytest.raises(stoker.DataError, match=cause):
        stoker.Dataset(write_tar(tmp_path / "shard", [*samples([0]), member]))


@pytest.mark.parametrize("text", [b"", b"cat", b"1.5", b"1 2", b"9" * 20])
def test_a_class_that_is_no_integer(tmp_path, text):
    path = write_tar(tmp_path / "shard", [*samples([0]), ("1.cls", text)])
    with pytest.raises(stoker.DataError, match=r"record 1 at byte 2048: column 'cls'.*integer"):
        rows_of(path, "cls")


def test_a_missing_image_is_an_error_or_skipped(tmp_path, device):
    path = write_tar(tmp_path / "shard", [*samples([0]), ("1.cls", b"1")])
    with pytest.raises(stoker.DataError, match=r"record 1 .*column 'png'"):
        tiles_of(path, "png", device=device)
    with pytest.warns(UserWarning, match="record 1"):
        assert tiles_of(path, "png", on_error="skip", device=device) == [0, 0]


def test_a_shard_that_is_written_again(tmp_path):
    dataset = stoker.Dataset(write_tar(tmp_path / "shard", samples([0, 1])))
    write_tar(tmp_path / "shard", samples([1, 0]))
    with pytest.raises(stoker.DataError, match="changed"):
        rows_of(dataset, "cls")


@pytest.mark.parametrize("name", ["clip_image1.tar", "compressed.tar", "sample.tgz"])
def test_other_writers_shards(public_data, device, name):
    path = public_data / "webdataset" / name
    expected = {}
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            extension, data = member.name.split(".", 1)[1], archive.extractfile(member).read()
            expected.setdefault(extension, []).append(int(data) if extension == "cls" else data)
    columns = stoker.Dataset(path).schema
    assert {name: rows_of(path, name, device=device) for name in columns} == expected
