import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucraft.config import FitOptions
from aucraft.data.images import ImageReader
from aucraft.data.named import NAMED, open_named
from aucraft.data.named.layouts import READERS
from aucraft.data.named.recipes import RECIPES, stratified_share
from aucraft.errors import InputError
from tests.images.pictures import encoded, noise
from tests.named.files import census, cifar10_files, cifar_records, put


def first_image(source):
    source.frame = source.frame.head(1)
    features = ImageReader(column="image", size=source.defaults["image_size"]).read(source, cache=False)
    assert features.errors == {}
    return features.pixels[0]


def test_the_catalogue_is_consistent():
    for entry in NAMED.values():
        assert entry.recipe in RECIPES and all(layout.reader in READERS for layout in entry.layouts)
        assert FitOptions.parse({**entry.defaults, "target": entry.targets}).target == entry.targets
        assert bool(entry.download) != bool(entry.obtain)


def test_listing_imports_nothing_heavy(data):
    code = "import sys, aucraft.data.named as n; [e.status() for e in n.NAMED.values()]; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pandas", "numpy", "pooch"} & set(modules.split())


@given(st.lists(st.integers(0, 3), max_size=200), st.integers(2, 10))
def test_a_stratified_share_takes_from_every_stratum(strata, one_in):
    strata = np.array(strata, int)
    chosen = stratified_share(strata, one_in)
    assert (np.bincount(strata[chosen], minlength=4) == np.bincount(strata, minlength=4) // one_in).all()


def test_cifar10_by_both_recipes(data):
    assert NAMED["cifar10"].status() == "downloadable"
    put(data, cifar10_files())
    assert NAMED["cifar10"].status() == "found"
    source = open_named("cifar10")
    assert census(source) == [(400 + 44, 44), (100 + 11, 11), (200, 100)]  # 500 // 9 = 55 positives
    assert source.frame["split"].equals(open_named("cifar10").frame["split"])
    assert "1,200 rows" in source.notes[0]
    np.testing.assert_array_equal(first_image(source), noise(0, (32, 32, 3)))

    soap = open_named("cifar10-soap")
    assert census(soap) == [(408, 8), (102, 2), (200, 100)]
    assert list(np.bincount(soap.frame.query("split != 'test'")["label"])) == [100] * 5 + [2] * 5


def test_cifar100_uses_the_fine_labels(data):
    train, test = (cifar_records(labels, coarse=b"\x13") for labels in ([49, 50, 99] * 150, range(100)))
    put(data / "images" / "cifar-100-binary", {"train.bin": train, "test.bin": test})
    source = open_named("cifar100")
    assert census(source) == [(240 + 27, 27), (60 + 6, 6), (100, 50)]
    assert census(open_named("cifar100-soap")) == [(120 + 5, 5), (30 + 1, 1), (100, 50)]
    np.testing.assert_array_equal(first_image(source), noise(0, (32, 32, 3)))


def test_cifar_as_hugging_face_parquet(data):
    cell = {"bytes": encoded(noise(0, (32, 32, 3))), "path": None}
    frame = pd.DataFrame({"img": [cell] * 100, "fine_label": range(100), "coarse_label": 0})
    put(
        data / "cifar100",
        {f"{part}-00000-of-00001.parquet": frame.to_parquet() for part in ("train", "test")},
    )
    source = open_named("cifar100")
    assert census(source) == [(44, 4), (11, 1), (100, 50)]
    np.testing.assert_array_equal(first_image(source), noise(0, (32, 32, 3)))


def test_stl10_is_column_major_and_counts_from_one(data):
    picture = noise(0, (96, 96, 3))
    record = b"".join(picture[..., channel].tobytes(order="F") for channel in range(3))
    for part, repeats in (("train", 10), ("test", 1)):
        labels = bytes(range(1, 11)) * repeats
        put(data / "stl10_binary", {f"{part}_X.bin": record * len(labels), f"{part}_y.bin": labels})
    source = open_named("stl10")
    assert census(source) == [(44, 4), (11, 1), (10, 5)]
    assert list(source.frame["label"][-10:]) == list(range(10))
    np.testing.assert_array_equal(first_image(source), picture)


def test_cat_vs_dog_arrays_end_in_their_test_set(data):
    (folder := data / "cat_vs_dog").mkdir()
    np.save(folder / "cat_vs_dog_data.npy", np.full((5100, 4, 4, 3), 9, np.uint8))
    np.save(folder / "cat_vs_dog_label.npy", np.arange(5100)[:, None] % 2)
    source = open_named("cat-vs-dog")
    assert census(source) == [(44, 4), (11, 1), (5000, 2500)]
    assert source.frame.query("split == 'test'").index[0] == 101
    assert (first_image(source) == 9).all()


def test_cat_vs_dog_photographs_leave_out_the_damaged_ones(data):
    jpeg = encoded(np.full((9, 9), 128, np.uint8), "JPEG")
    files = {f"{pet}/{number}.jpg": jpeg for pet in ("Cat", "Dog") for number in range(100)}
    put(data / "PetImages", files | {"Cat/666.jpg": b"", "Dog/Thumbs.db": b"x"})
    source = open_named("cat-vs-dog")
    assert census(source) == [(64 + 7, 7), (16 + 1, 1), (40, 20)]
    assert source.frame.query("label == 0")["image"].str.startswith("Cat/").all()
    assert (first_image(source) == 128).all()


@pytest.mark.parametrize(
    ("table", "images"), [("ISIC_2020_Training_GroundTruth.csv", "train"), ("train.csv", "jpeg/train")]
)
def test_melanoma_has_the_papers_sizes(data, table, images):
    frame = pd.DataFrame({"image_name": [f"ISIC_{row:07}" for row in range(33_126)], "patient_id": "IP_1"})
    frame["target"] = (frame.index < 584).astype(int)
    jpeg = encoded(np.full((9, 9), 128, np.uint8), "JPEG")
    put(data / "melanoma", {table: frame.to_csv(index=False), f"{images}/ISIC_0000000.jpg": jpeg})
    source = open_named("melanoma")
    assert census(source) == [(26_502, 468), (3_312, 58), (3_312, 58)]
    assert source.notes == []
    assert (first_image(source) == 128).all()


def test_chexpert_policy_views_and_patients(data):
    findings = NAMED["chexpert"].targets
    header = f"Path,Frontal/Lateral,No Finding,{','.join(findings)}\n"

    def rows(part, patients):
        return header + "".join(
            f"CheXpert-v1.0-small/{part}/patient{patient:05}/study{study}/view1.jpg,{view},,"
            + ",".join([("1.0", "0.0", "-1.0", "")[patient % 4]] * 5)
            + "\n"
            for patient in patients
            for study, view in ((1, "Frontal"), (2, "Frontal"), (3, "Lateral"))
        )

    jpeg = encoded(np.full((9, 9), 128, np.uint8), "JPEG")
    files = {"train.csv": rows("train", range(40)), "valid.csv": rows("valid", (40, 41))}
    put(data / "chexpert", files | {"train/patient00000/study1/view1.jpg": jpeg, "valid/x.jpg": jpeg})
    source = open_named("chexpert")
    by_patient = source.frame.groupby("patient")
    assert by_patient.first()[list(findings)].head(4).to_numpy().tolist() == [
        [1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0]
    ]  # fmt: skip
    assert (by_patient["split"].nunique() == 1).all()
    assert census(source, "Edema") == [(72, 36), (8, 4), (4, 2)]
    assert source.defaults["flips"] is False
    assert (first_image(source) == 128).all()


def test_ogb_in_its_own_layout(data):
    files = {"mapping/mol": "HIV_active,smiles,mol_id\n0,C,a\n1,CC,b\n0,CO,c\n1,CN,d\n"}
    files |= {"split/scaffold/train": "3\n0\n", "split/scaffold/valid": "2\n", "split/scaffold/test": "1\n"}
    put(
        data / "ogbg_molhiv", {f"{name}.csv.gz": gzip.compress(text.encode()) for name, text in files.items()}
    )
    assert list(open_named("hiv-ogb").frame["split"]) == ["train", "test", "valid", "train"]


def test_hiv_splits_by_scaffold_and_keeps_rejected_rows(data):
    pytest.importorskip("rdkit")
    molecules = ["C1CC1", "not a molecule", *("C" * length + "c1ccccc1" for length in range(8))]
    put(data, {"HIV.csv": "smiles,HIV_active\n" + "".join(f"{smiles},0\n" for smiles in molecules)})
    assert list(open_named("hiv").frame["split"]) == ["test", "valid", *["train"] * 8]


@pytest.mark.parametrize(("name", "valid", "test"), [("aicures", 1, 0), ("aicures-9", 0, 9)])
def test_aicures_folds(data, name, valid, test):
    put(
        data, {"aicures_pseudomonas.csv": "smiles,activity,fold\n" + "".join(f"C,0,{k}\n" for k in range(10))}
    )
    split = open_named(name).frame.set_index("fold")["split"]
    assert split[split != "train"].to_dict() == {valid: "valid", test: "test"}


@pytest.mark.parametrize("name", ["melanoma", "chexpert", "aicures", "hiv-ogb"])
def test_a_set_that_cannot_be_downloaded_says_where_its_files_go(data, name):
    assert NAMED[name].status() == "must be supplied"
    with pytest.raises(InputError) as refusal:
        open_named(name)
    assert str(data) in str(refusal.value) and NAMED[name].layouts[0].files[0] in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        (
            "cifar10",
            cifar10_files(1) | {"cifar-10-batches-bin/test_batch.bin": b"cut"},
            "test_batch.bin is not",
        ),
        ("tox21", {"tox21.csv.gz": gzip.compress(b"smiles\n" * 999)[:30]}, "tox21.csv.gz"),
        ("aicures", {"aicures_pseudomonas.csv": "smiles,activity\nC,1\n"}, "missing: 'fold'"),
        ("tox12", {}, "Did you mean 'tox21'"),
    ],
)
def test_wrong_files_and_names_are_explained(data, name, files, message):
    put(data, files)
    with pytest.raises(InputError, match=message):
        open_named(name)
