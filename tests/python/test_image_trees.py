"""Image files in a folder for each class."""

import pickle

import pytest

import stoker
from records import jpeg
from sources import rows_of, tile, tiles_of, write_files


def write_tiles(root, *names):
    return write_files(root, {name: tile(i) for i, name in enumerate(names)})


def test_labels_follow_the_sorted_folder_names(tmp_path, device):
    write_tiles(tmp_path, "10/a.png", "9/a.png", "Zebra/a.PNG", "ant/deep/a.png", "ant/no-suffix")
    dataset = stoker.Dataset(tmp_path)
    assert (dataset.format, dataset.classes) == ("images", ["10", "9", "Zebra", "ant"])
    assert dataset.schema == {"image": "binary", "label": "int64"}
    assert dataset.image_columns == ["image"]
    assert tiles_of(dataset, device=device) == [1, 0, 2, 3, 4]
    assert rows_of(dataset, "label", device=device) == [1, 0, 2, 3, 3]
    assert rows_of(dataset[1:3], "image", device=device) == [tile(0), tile(2)]
    assert dataset[1:3].classes == dataset.classes


def test_classes_given_as_sources_are_refused(tmp_path):
    write_tiles(tmp_path, "n1/images/a.png", "n2/images/a.png")
    with pytest.raises(stoker.DataError, match=r"would be of the class 'images'.*n1 is itself"):
        stoker.Dataset([tmp_path / "n1", tmp_path / "n2"])
    dataset = stoker.Dataset([tmp_path / "n1", tmp_path / "n2"], classes=["n1", "n2"])
    assert rows_of(dataset, "label") == [0, 1]


def test_other_files_are_passed_over(tmp_path):
    others = ["README.txt", "a/0.xml", "a/._1.png", "a/Thumbs.db", "__MACOSX/a/._1.png", ".git/x"]
    write_files(write_tiles(tmp_path, "a/1.png", "b/1.png"), dict.fromkeys(others, b"\0other"))
    assert (stoker.Dataset(tmp_path).classes, tiles_of(tmp_path)) == (["a", "b"], [0, 1])


@pytest.mark.parametrize("others", [{}, {"README": b"text"}, {"a/1.png": tile(9)}])
def test_images_may_start_with_an_underscore(tmp_path, others):
    write_files(write_tiles(tmp_path, "_background_/1.png", "a/_DSC1.png"), others)
    dataset = stoker.Dataset(tmp_path)
    assert dataset.classes == ["_background_", "a"]
    assert {0, 1} <= set(tiles_of(dataset))


def test_a_class_with_no_image_keeps_its_label(tmp_path):
    write_tiles(tmp_path, "a/1.png", "c/1.png")
    (tmp_path / "b").mkdir()
    for source in (tmp_path, tmp_path / "*/*.png"):
        dataset = pickle.loads(pickle.dumps(stoker.Dataset(source)))
        assert (dataset.classes, rows_of(dataset, "label")) == (["a", "b", "c"], [0, 2])


def test_several_trees_and_lists_of_files(tmp_path):
    write_tiles(tmp_path, "x/cat/1.png", "x/dog/1.png", "y/ant/1.png", "y/dog/1.png")
    assert rows_of([tmp_path / "x", tmp_path / "y"], "label") == [1, 2, 0, 2]
    assert rows_of(sorted(tmp_path.rglob("*.png")), "label") == [1, 2, 0, 2]
    assert stoker.Dataset(tmp_path / "x/dog").classes == ["dog"]


def test_an_image_beside_the_classes_has_no_label(tmp_path):
    write_tiles(tmp_path, "a/1.png", "preview.png")
    with pytest.raises(stoker.DataError, match=r"preview\.png: .*beside the class.*/\*/\*"):
        stoker.Dataset(tmp_path)
    assert tiles_of(tmp_path / "*/*") == [0]


def test_a_table_among_images_is_not_passed_over_unasked(tmp_path, write):
    write_tiles(tmp_path, "a/1.png")
    write({"x": [1]}, "metadata.parquet")
    with pytest.raises(stoker.DataError, match=r"metadata\.parquet: .*format='images'"):
        stoker.Dataset(tmp_path)
    assert len(stoker.Dataset(tmp_path, format="images")) == 1
    with pytest.raises(FileNotFoundError, match="no image"):
        stoker.Dataset(tmp_path / "metadata.parquet", format="images")


@pytest.mark.parametrize("data", [b"", b"<html>404</html>", jpeg(40, 40)[:300]], ids=len)
def test_a_broken_image_is_named_or_skipped(tmp_path, device, data):
    write_files(write_tiles(tmp_path, "a/1.png", "b/1.png"), {"a/0.jpg": data})
    with pytest.raises(stoker.DataError, match=r"a/0\.jpg: column 'image'"):
        tiles_of(tmp_path, device=device)
    features = (stoker.Image("image", size=4), stoker.RowIndex())
    with pytest.warns(UserWarning, match=r"a/0\.jpg"):
        assert rows_of(tmp_path, features, on_error="skip", device=device)[1] == [-1, 1, 2]


def test_changes_are_noticed(tmp_path):
    dataset = stoker.Dataset(write_tiles(tmp_path, "b/1.png", "c/1.png"))
    pickled = pickle.dumps(dataset)
    (tmp_path / "a").mkdir()
    assert pickle.loads(pickled).classes == ["b", "c"]
    write_files(tmp_path, {"c/1.png": jpeg(4, 6)})
    with pytest.raises(stoker.DataError, match="changed"):
        pickle.loads(pickled)
    with pytest.raises(stoker.DataError, match=r"c/1\.png: the file has changed"):
        tiles_of(dataset)
    (tmp_path / "b/1.png").unlink()
    with pytest.raises(FileNotFoundError, match=r"b/1\.png"):
        tiles_of(dataset[:1])
