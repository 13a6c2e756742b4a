import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aucraft.config import ReadOptions
from aucraft.data.images import folder_source, infer_reader, looks_like_images, npz, npz_source
from aucraft.data.tables import read_table
from aucraft.errors import InputError
from tests.images.pictures import encoded, noise, write


def rows(source):
    return [tuple(row) for row in source.frame.to_numpy()]


def pixels(source):
    features = infer_reader(source, "image", None).read(source, cache=False)
    assert features.errors == {}
    return features.pixels


def test_class_folders_are_read_in_order_without_their_litter(tmp_path):
    write(tmp_path, "ill/visit 2/b.PNG", "well/a.png", "well/c.jpeg")
    litter = [
        "well/.DS_Store",
        "well/._a.png",
        "well/Thumbs.db",
        ".trash/x.png",
        "__MACOSX/ill/x.png",
        "cover.png",
    ]
    write(tmp_path, *litter)
    source = folder_source(tmp_path)
    assert rows(source) == [("ill/visit 2/b.PNG", "ill"), ("well/a.png", "well"), ("well/c.jpeg", "well")]
    assert source.defaults == {"image": "image", "target": ("label",)}
    assert ".trash" in source.notes[0] and "and 3 more" in source.notes[0]
    np.testing.assert_array_equal(pixels(source), [noise(0), noise(1), noise(2)])


@pytest.mark.parametrize("top", ["", "unzipped/scans/"])
def test_split_folders_give_a_split(tmp_path, top):
    write(tmp_path, *(top + name for name in ("Train/0/a.png", "Train/1/a.png", "val/1/a.png", "test/a.png")))
    write(tmp_path, top + "old/0/a.png", top + "val/cover.png")
    source = folder_source(tmp_path)
    assert [row[1:] for row in rows(source)] == [
        ("0", "train"),
        ("1", "train"),
        (None, "test"),
        ("1", "valid"),
    ]
    assert source.defaults["split_column"] == "split"


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["bus/a.png", "train/steam/a.png"], ["bus", "train"]),
        (["test/a.png", "train/a.png"], ["test", "train"]),
        (["train/ill/a.png", "train/well/a.png"], ["ill", "well"]),
        (["ill/a.png", "ill/b.png"], ["ill", "ill"]),
        (["be\u0301nin/a.png", "malin/a.png"], ["b\xe9nin", "malin"]),
    ],
)
def test_folders_that_are_classes(tmp_path, names, labels):
    write(tmp_path, *names)
    source = folder_source(tmp_path)
    assert list(source.frame) == ["image", "label"] and list(source.frame["label"]) == labels


def test_a_flat_folder_has_no_label(tmp_path):
    write(tmp_path, "b.png", "a.png", "late/c.png")
    source = folder_source(tmp_path)
    assert rows(source) == [("a.png",), ("b.png",), ("late/c.png",)]
    assert (source.defaults, source.notes) == ({"image": "image"}, [])


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, "data/ill/a.png", "elsewhere/a.png")
    (tmp_path / "data/well").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/ill/again").symlink_to(tmp_path / "data")
    assert rows(folder_source(tmp_path / "data")) == [("ill/a.png", "ill"), ("well/a.png", "well")]


def test_a_folder_without_images_is_refused(tmp_path):
    write(tmp_path, "ill/scan.dcm")
    with pytest.raises(InputError, match=r"no images.*PNG"):
        folder_source(tmp_path)
    with pytest.raises(InputError, match="Check the path"):
        folder_source(tmp_path / "absent")


@pytest.mark.parametrize("form", ["paths", "bytes", "struct"])
def test_tables_give_the_same_pixels(tmp_path, form):
    names, files = ["0.png", "1.png"], [encoded(noise(0)), encoded(noise(1))]
    if form == "paths":
        write(tmp_path, *names)
        (path := tmp_path / "scans.csv").write_text("image,label\n0.png,0\n1.png,1\n")
    else:
        structs = [{"bytes": file, "path": name} for file, name in zip(files, names, strict=True)]
        table = pa.table({"image": files if form == "bytes" else structs, "label": [0, 1]})
        pq.write_table(table, path := tmp_path / "scans.parquet")
    source = read_table(path, ReadOptions(), expect=["label"])
    assert looks_like_images(source.frame["image"])
    np.testing.assert_array_equal(pixels(source), [noise(0), noise(1)])


@pytest.mark.parametrize("mapped", [False, True])
def test_medmnist_files(tmp_path, monkeypatch, mapped):
    if mapped:
        monkeypatch.setattr(npz, "_IN_MEMORY_BYTES", 0)
    images, labels = noise(0, (6, 16, 16)), np.array([[0], [1], [1], [0], [1], [0]], np.uint8)
    parts = {"test": slice(5, 6), "train": slice(3), "val": slice(3, 5)}
    arrays = {f"{part}_images": images[at] for part, at in parts.items()}
    np.savez_compressed(
        tmp_path / "a.npz", **arrays, **{f"{part}_labels": labels[at] for part, at in parts.items()}
    )
    source = npz_source(tmp_path / "a.npz")
    assert list(source.frame["split"]) == ["train"] * 3 + ["valid"] * 2 + ["test"]
    assert list(source.frame["label"]) == [0, 1, 1, 0, 1, 0]
    assert source.defaults == {"image": "image", "target": ("label",), "split_column": "split"}
    np.testing.assert_array_equal(pixels(source)[..., 0], images)


def test_npz_with_several_tasks_or_none(tmp_path):
    np.savez(tmp_path / "a.npz", images=noise(0, (2, 16, 16, 3)), labels=[[0, 1, 1], [1, 0, 1]])
    source = npz_source(tmp_path / "a.npz")
    assert source.defaults == {"image": "image", "target": ("label_0", "label_1", "label_2")}
    assert list(source.frame["label_1"]) == [1, 0]
    np.savez(tmp_path / "b.npz", images=noise(0, (2, 16, 16)))
    assert list(npz_source(tmp_path / "b.npz").frame) == ["image"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros(3)}, r"\['x'\].*train_images"),
        ({"images": np.array([{}, {}])}, "never unpickled"),
        ({"images": np.zeros((2, 9, 9, 9))}, "slices"),
        ({"images": np.zeros((2, 9, 9)), "labels": np.zeros(3)}, "one row of labels per image"),
        (
            {f"{part}_images": np.zeros((2, 9, 9)) for part in ("train", "val")}
            | {"train_labels": np.zeros((2, 2)), "val_labels": np.zeros(2)},
            "number of columns",
        ),
    ],
)
def test_other_npz_files_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        npz_source(tmp_path / "a.npz")


def test_a_cut_or_swollen_npz_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, images=np.zeros((100, 100, 100), np.uint8))
    monkeypatch.setattr(npz, "_IN_MEMORY_BYTES", 1000)
    with pytest.raises(InputError, match="would expand"):
        npz_source(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"a\.npz is damaged"):
        npz_source(path)
