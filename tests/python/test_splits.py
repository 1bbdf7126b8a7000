"""Folders that hold several splits, and labels that mean the same in each."""

import json
import pickle
import uuid

import fsspec
import pytest

import stoker
from records import write_records
from sources import rows_of, tile, write_files, write_tar
from stoker.cli import main

TREE = ["train/ant", "train/bee", "train/cow", "val/ant", "val/cow"]
CLASSES = ["ant", "bee", "cow"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def images(tmp_path):
    return lambda *folders: write_files(tmp_path, {f"{name}/0.png": tile(0) for name in folders})


def labels(source, **options):
    dataset = stoker.Dataset(source, **options)
    return dataset.classes, rows_of(dataset, "label")


@pytest.mark.parametrize(
    ("train", "other", "name"),
    [
        ("train/0.parquet", "test/0.parquet", "test"),
        ("data/train/a/0.parquet", "data/dev/0.parquet", "dev"),
        ("train.parquet", "valid.parquet", "valid"),
        ("clicks_train_0.parquet", "clicks_Test_0.parquet", "Test"),
        ("train.parquet/part-0", "val.parquet/part-0", "val"),
        ("2020/train/0.parquet", "2021/test/0.parquet", "test"),
        ("my_eval/train2017/0.parquet", "my_eval/val2017/0.parquet", "val2017"),
        ("split=train/0.parquet", "split=test/0.parquet", "test"),
        ("data/train-00000-of-00001.parquet", "data/test-00000-of-00001-5b1e.parquet", "test"),
        ("train-00000-of-00001.parquet", "imdb_more-00000-of-00001.parquet", "imdb_more"),
        ("train-00000-of-00001.parquet", "train_gen-00000-of-00001.parquet", "train_gen"),
        ("train/data-00000-of-00001.parquet", "test/data-00000-of-00001.parquet", "test"),
        ("1.0/a-train.tfrecord-00000-of-00001", "1.0/a-extra.tfrecord-00000-of-00001", "extra"),
        ("in-train-0000.tar", "in-validation-0000.tar", "validation"),
        ("train_ab_test.parquet", "val_ab_test.parquet", "val"),
        ("train_eval_v2/0.parquet", "test_eval_v2/0.parquet", "test_eval_v2"),
        ("ab_test-train-0.parquet", "ab_test-val-0.parquet", "val"),
        ("trainset.parquet", "testset.parquet", "test"),
        ("TrainData/0.parquet", "TestData/0.parquet", "TestData"),
        ("train/0.parquet", "testA/0.parquet", "testA"),
        ("train/0.parquet", "heldout/0.parquet", "heldout"),
        ("train/0.parquet", "unsupervised/0.parquet", "unsupervised"),
        ("split=train/0.parquet", "split=oot/0.parquet", "oot"),
        ("mode=train/0.parquet", "mode=test/0.parquet", "test"),
    ],
)
def test_splits_are_not_merged(write, tmp_path, train, other, name):
    for number, path in enumerate((tmp_path / "d" / train, tmp_path / "d" / other)):
        path.parent.mkdir(parents=True, exist_ok=True)
        if ".tfrecord" in train:
            write_records(path, [{"cls": number}])
        elif ".tar" in train:
            write_tar(path, [("0.cls", b"%d" % number)])
        else:
            write({"cls": [number]}, path)
    for source in ("d", "d/*", "d/**/*"):
        with pytest.raises(ValueError, match=f"holds the splits .*'{name}'.*split='all'"):
            stoker.Dataset(source)
    files = [f"d/{train}", f"d/{other}"]
    assert rows_of(files, "cls") == [0, 1]
    assert sorted(rows_of(stoker.Dataset("d", split="all"), "cls")) == [0, 1]
    for split, rows in {"train": [0], name: [1]}.items():
        assert rows_of(stoker.Dataset("d", split=split, cache="cache"), "cls") == rows


@pytest.mark.parametrize(
    "names",
    [
        ["train_0.parquet", "train_1.parquet", "more.parquet"],
        ["train_a/0.parquet", "train_b/0.parquet"],
        ["env=dev/0.parquet", "env=test/0.parquet"],
        ["stage=dev/0.parquet", "stage=test/0.parquet", "stage=prod/0.parquet"],
        ["mode=train/0.parquet", "mode=bus/0.parquet"],
        ["train/0.parquet", "train/eval_harness.parquet", "train/dev_tools.parquet"],
        ["latest.parquet", "constraint.parquet", "x3dev7.parquet", "interval.parquet"],
        ["en-00000-of-00001.parquet", "fr-00000-of-00001.parquet"],
        ["train/en-00000-of-00001.parquet", "train/fr-00000-of-00001.parquet"],
    ],
)
def test_other_names_are_not_splits(write, names):
    for name in names:
        write({"x": [1]}, f"d/{name}")
    assert len(stoker.Dataset("d")) == len(names)


@pytest.mark.parametrize(
    ("split", "wanted", "others"),
    [
        ("validation", ["a/validation", "b/val"], ["a/train", "b/train"]),
        ("val", ["val/0"], ["validation/0", "train/0"]),
        ("train", ["train/ab_test", "train/part-0"], []),
        ("train", ["train/ab_test", "train/part-0"], ["test/train-00000-of-00001"]),
        ("train", ["dev/train", "prod/train"], ["dev/users", "dev/test", "prod/test"]),
        ("train", ["train-part0/0", "train-part1/0"], ["test/0"]),
        ("train", ["train/0", "train_1/0"], ["train_masks/0", "test/0"]),
        ("train", ["train_feb", "train_jan"], ["test"]),
        ("train_1", ["train_1/0"], ["train_0/0"]),
        ("test.clean", ["test.clean/0"], ["test.other/0"]),
        ("test.clean", ["test.clean-00000-of-00001"], ["test.other-00000-of-00001"]),
        ("validation_matched", ["validation_matched"], ["validation_mismatched", "train"]),
    ],
)
def test_a_split_has_all_of_its_files_and_no_others(write, split, wanted, others):
    for number, name in enumerate([*wanted, *others]):
        write({"x": [number]}, f"d/{name}.parquet")
    assert rows_of(stoker.Dataset("d", split=split), "x") == list(range(len(wanted)))


@pytest.mark.parametrize(
    ("split", "names", "error"),
    [
        ("test", ["test.clean/0", "test.other/0"], "several .*'test.clean', 'test.other'"),
        ("train", ["train2014/0", "train2017/0"], "several .*'train2014', 'train2017'"),
        ("train", ["train/train", "train/val", "test/test"], "'val.parquet', .* another split"),
    ],
)
def test_a_split_that_is_in_doubt(write, split, names, error):
    for name in names:
        write({"x": [1]}, f"d/{name}.parquet")
    with pytest.raises(stoker.DataError, match=error):
        stoker.Dataset("d", split=split)


def test_links_do_not_take_rows_from_a_split(images, tmp_path):
    images("d/all/ant", "d/all/bee", "d/train/cow", "d/val/ant")
    links = {"train/ant": "../all/ant", "train/bee": "../all/bee", "val/cow": "../train/cow"}
    for name, target in {**links, "test": "val", "val/ant/loop": ".."}.items():
        (tmp_path / "d" / name).symlink_to(target)
    assert labels("d", split="train") == (CLASSES, [0, 1, 2])
    assert labels("d", split="val") == labels("d", split="test") == (CLASSES, [0, 2])
    (tmp_path / "shortcut").symlink_to("d/val")
    assert labels("shortcut") == (CLASSES, [0, 2])


def test_splits_of_images_beside_other_folders(images, tmp_path):
    images("a/train", "a/test", "a/masks", "b/train_images", "b/test_images", "b/example_images")
    for root in "ab":
        with pytest.raises(ValueError, match=r"holds the splits .*classes="):
            stoker.Dataset(root)
        train = stoker.Dataset(root, split="train")
        assert (len(train), train.classes) == (1, [])
    images("c/train2017", "c/val2017", "c/notes/panoptic_train2017", "c/notes/panoptic_val2017")
    with pytest.raises(ValueError, match="'panoptic_train2017', 'train2017'"):
        stoker.Dataset("c", split="train")
    assert stoker.Dataset("c", split="train2017").files == [f"{tmp_path}/c/train2017/0.png"]


@pytest.mark.parametrize(
    ("train", "val"),
    [("train_mini", "val"), ("s_train/s_train", "s_test/s_test"), ("train/images", "val/images")],
)
def test_the_tree_for_training_is_found(images, train, val):
    images(*(f"{train}/{name}" for name in CLASSES), f"{val}/ant", f"{val}/cow")
    assert labels(val) == (CLASSES, [0, 2])


def test_classes_that_differ_in_case(images):
    images("d/train/Ant", "d/train/Cat", "d/train/Dog", "d/test/cat", "d/test/dog")
    for split in ("test", "all"):
        with pytest.raises(stoker.DataError, match="'cat' is not in"):
            stoker.Dataset("d", split=split)


def test_one_folder_that_only_holds_the_images_is_no_class(images, tmp_path):
    images("train/ant", "train/bee", "test/unknown", "val/bee", "food/images/a", "food/images/b")
    images("pets/images")
    write_files(tmp_path, {"food/meta/train.txt": b"a/0", "pets/boxes/0.xml": b"<a/>"})
    for source in ("test", "test/unknown", "food", "pets"):
        assert "label" not in stoker.Dataset(source).schema
    assert labels("val") == (["ant", "bee"], [1])


def test_classes_that_may_lie_at_two_depths(images):
    images("a/train/ant/s1", "a/train/bee/s2", "b/ant/train/s1", "b/bee/train/s2", "b/ant/test/s1")
    for source, split in ((["a/train/ant", "a/train/bee"], None), ("b", "train")):
        with pytest.raises(stoker.DataError, match=r"the classes may be .*classes="):
            stoker.Dataset(source, split=split)
        assert labels(source, split=split, classes=["bee", "ant"])[1] == [1, 0]
    assert labels("b", split="train", classes=["s1", "s2"])[1] == [0, 1]


def test_all_also_joins_the_splits_inside_a_shard(tmp_path):
    write_tar(tmp_path / "0.tar", [("train/0.cls", b"0"), ("test/1.cls", b"1")])
    assert rows_of(stoker.Dataset("0.tar", split="all", cache="cache"), "cls") == [0, 1]
    with pytest.raises(ValueError, match="split='all'"):
        stoker.Dataset("0.tar", cache="cache")
    with pytest.raises(ValueError, match=r"not their members.*shards of its own"):
        stoker.Dataset("0.tar", split="train")
    for name in ("train", "test"):
        write_tar(tmp_path / f"{name}.tar", [(f"{name}/0.cls", b"%d" % len(name))])
    assert rows_of(["train.tar", "test.tar"], "cls") == [5, 4]


def test_choosing_a_split(write, capsys):
    for number, name in enumerate(["d/train/0", "d/val/0", "d/answers", "dev/more/0"]):
        write({"x": [number]}, f"{name}.parquet")
    assert rows_of("d/{val,train}", "x") == rows_of(["d/val", "d/train"], "x") == [1, 0]
    for source in ("d", "d/val", ["d/train/0.parquet", "d/val/0.parquet"]):
        assert rows_of(stoker.Dataset(source, split="validation"), "x") == [1]
    assert rows_of(stoker.Dataset(["d", "dev/more"], split="train"), "x") == [0, 3]
    with pytest.raises(ValueError, match="no split 'test'; it has 'train', 'val'"):
        stoker.Dataset("d", split="test")
    with pytest.raises(ValueError, match="no split 'train', nor any other"):
        stoker.Dataset("dev/more", split="train")
    assert main(["inspect", "d", "--split", "val", "--json", "--device=cpu"]) == 0
    scope = {"stoker": stoker}
    exec(json.loads(capsys.readouterr().out)["features"], scope)
    assert rows_of(scope["dataset"], "x") == [1]


def test_splits_are_not_classes_and_share_their_labels(images, tmp_path):
    images(*(f"d/set/{name}" for name in TREE))
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").put(str(tmp_path / "d"), url, recursive=True)
    for root in ("d", "d/set", url):
        with pytest.raises(ValueError, match="holds the splits 'train', 'val'"):
            stoker.Dataset(root)
        assert labels(root, split="val") == (CLASSES, [0, 2])
        assert labels(root, split="all") == (CLASSES, [0, 1, 2, 0, 2])
    for val in ("d/set/val", f"{url}/set/val"):
        files = [f"{val}/ant/0.png", f"{val}/cow/0.png"]
        for source in (val, f"{val}/*/*.png", f"{val}/{{ant,cow}}", files):
            assert labels(source) == (CLASSES, [0, 2])
    assert labels(["d/set/train/cow/0.png"]) == (CLASSES, [2])


def test_a_class_may_be_called_train(images):
    images("a/bus", "a/train/old", "a/train/new", "a/test_tube", "b/bus", "b/test", "b/train")
    images("e/bullet_train", "e/cat", "e/test_tube")
    assert labels("e")[1] == [0, 1, 2]
    assert labels("a") == (["bus", "test_tube", "train"], [0, 1, 2, 2])
    assert labels("b", classes=["bus", "test", "train"])[1] == [0, 1, 2]
    assert labels("b/test") == (["test"], [0])
    images("c/train/bus", "c/train/train", "c/val/train")
    assert labels("c", split="val") == labels("c/val") == (["bus", "train"], [1])
    images("d/test", "d/train")
    with pytest.raises(ValueError, match=r"holds the splits .*classes="):
        stoker.Dataset("d")
    assert labels("d", classes=["train", "test"]) == (["train", "test"], [1, 0])


def test_other_places_for_splits(images):
    images("a/cat/train", "a/cat/test", "a/dog/train", "b/train/cat", "b/train/dog")
    assert labels("a", split="train") == labels("b") == (["cat", "dog"], [0, 1])
    images("c/seg_train/_other", "c/seg_train/sea", "c/seg_test/sea", "c/seg_pred")
    assert labels("c", split="test") == (["_other", "sea"], [1])
    with pytest.raises(stoker.DataError, match=r"seg_pred/0\.png: .*no label"):
        stoker.Dataset("c", split="all")


def test_a_split_with_a_class_that_training_lacks(images):
    images(*TREE, "test/ant", "test/ape", "test/cow", "dev/yak", "dev/zebu")
    with pytest.raises(stoker.DataError, match=r"'ape' is not in .*train.*classes="):
        stoker.Dataset("test")
    assert labels("test", classes=[*CLASSES, "ape"])[1] == [0, 3, 2]
    assert labels("dev") == (["yak", "zebu"], [0, 1])
    images(*(f"eval/{name}" for name in (*CLASSES, "yak")))
    assert labels("eval") == ([*CLASSES, "yak"], [0, 1, 2, 3])


@pytest.mark.parametrize(
    "source", ["test", "wrapped", ["deep/ant/images/0.png", "deep/bee/images/0.png"]]
)
def test_images_whose_classes_do_not_show_have_no_label(images, source):
    images(*TREE, "test", "wrapped/a/ant", "wrapped/a/bee", "deep/ant/images", "deep/bee/images")
    dataset = pickle.loads(pickle.dumps(stoker.Dataset(source)))
    assert (dataset.classes, set(rows_of(dataset, "image"))) == ([], {tile(0)})
    with pytest.raises(ValueError, match=r"no 'label'.*classes="):
        rows_of(dataset, "label")
    if source != "test":
        assert labels(source, classes=["bee", "ant"])[1] == [1, 0]


def test_given_classes(images, write):
    images(*TREE)
    dataset = pickle.loads(pickle.dumps(stoker.Dataset("val", classes=["cow", "yak", "ant"])))
    assert labels(dataset) == (["cow", "yak", "ant"], [2, 0])
    with pytest.raises(stoker.DataError, match=r"cow/0\.png: its class, 'cow', is not in classes="):
        stoker.Dataset("val", classes=["ant", "val"])
    with pytest.raises(ValueError, match="'ant' twice"):
        stoker.Dataset("val", classes=["ant", "cow", "ant"])
    with pytest.raises(ValueError, match="for an image tree"):
        stoker.Dataset(write({"x": [1]}), classes=CLASSES)


def test_a_cache_follows_the_classes(images):
    images(*TREE)
    assert labels("val", cache="cache")[1] == [0, 2]
    images("train/bat")
    assert labels("val", cache="cache")[1] == [0, 3]
    assert labels("val", cache="cache", classes=["cow", "ant"])[1] == [1, 0]
