"""Readers of the official file layouts. Each gives every row, with `split` where the release has one.

A reader takes the folder and the layout's files, and raises ValueError or KeyError on files that do not fit.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from aucraft.data.images.folders import folder_source
from aucraft.data.images.npz import image_cells, npz_source
from aucraft.data.named.recipes import stratified_share

Files = tuple[str, ...]

_PET_TEST_ROWS = 5_000
_DAMAGED_PETS = ("Cat/666.jpg", "Dog/11702.jpg")  # in the official archive
# What an uncertain finding (-1) counts as, after Yuan et al. 2020. A blank counts as 0.
_UNCERTAIN = {"Cardiomegaly": 0, "Edema": 1, "Consolidation": 0, "Atelectasis": 1, "Pleural Effusion": 0}


def _csv(folder: Path, files: Files) -> pd.DataFrame:
    frame = pd.read_csv(folder / files[0], low_memory=False, keep_default_na=False, na_values=[""])
    # Blanks have made floats of the labels.
    floats = frame.select_dtypes("float")
    labels = floats.columns[(floats.isin([0, 1]) | floats.isna()).all()]
    frame = frame.astype(dict.fromkeys(labels, "Int8")).copy()
    frame.index += 2  # the row that a spreadsheet shows it on
    return frame


def _ogb(folder: Path, files: Files) -> pd.DataFrame:
    frame = _csv(folder, files)
    split = np.full(len(frame), None)
    for part, file in zip(("train", "valid", "test"), files[1:], strict=True):
        split[pd.read_csv(folder / file, header=None)[0].to_numpy()] = part
    return frame.assign(split=split)


def _images(images: np.ndarray, labels: np.ndarray, split: str) -> pd.DataFrame:
    return pd.DataFrame({"image": image_cells(images), "label": labels.astype(np.int64), "split": split})


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    frame = pd.concat(parts, ignore_index=True)
    frame.index += 1
    return frame


def _records(path: Path, size: int) -> np.ndarray:
    values = np.fromfile(path, np.uint8)
    if not len(values) or len(values) % size:
        raise ValueError(f"{path.name} is not a whole number of {size:,}-byte records")
    return values.reshape(-1, size)


def _cifar(folder: Path, files: Files, label_bytes: int) -> pd.DataFrame:
    parts = []
    for file in files:
        records = _records(folder / file, label_bytes + 3 * 32 * 32)
        images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        labels = records[:, label_bytes - 1]  # CIFAR-100 gives the coarse label first
        parts.append(_images(images, labels, "test" if file.startswith("test") else "train"))
    return _joined(parts)


def _stl10(folder: Path, files: Files) -> pd.DataFrame:
    parts = []
    for split in ("train", "test"):
        # Its planes are stored column by column, and its labels count from 1.
        planes = _records(folder / f"{split}_X.bin", 3 * 96 * 96).reshape(-1, 3, 96, 96)
        labels = _records(folder / f"{split}_y.bin", 1)[:, 0] - 1
        parts.append(_images(planes.transpose(0, 3, 2, 1), labels, split))
    return _joined(parts)


def _parquet(folder: Path, files: Files) -> pd.DataFrame:
    parts = []
    for split, pattern in zip(("train", "test"), files, strict=True):
        for file in sorted(folder.glob(pattern)):
            frame = pd.read_parquet(file).rename(columns={"img": "image", "fine_label": "label"})
            parts.append(frame[["image", "label"]].assign(split=split))
    return _joined(parts)


def _pet_arrays(folder: Path, files: Files) -> pd.DataFrame:
    images, labels = (np.asarray(np.load(folder / file, mmap_mode="r", allow_pickle=False)) for file in files)
    if len(images) <= _PET_TEST_ROWS:
        raise ValueError(f"{files[0]} has no images beside the {_PET_TEST_ROWS:,} of the test set")
    train, test = slice(-_PET_TEST_ROWS), slice(-_PET_TEST_ROWS, None)
    labels = labels.reshape(len(images))
    return _joined(
        [_images(images[train], labels[train], "train"), _images(images[test], labels[test], "test")]
    )


def _pet_photographs(folder: Path, files: Files) -> pd.DataFrame:
    frame = folder_source(folder).frame
    frame = frame[frame["label"].isin(["Cat", "Dog"]) & ~frame["image"].isin(_DAMAGED_PETS)]
    labels = (frame["label"] == "Dog").to_numpy(np.int64)
    return frame.assign(label=labels, split=np.where(stratified_share(labels, 5), "test", "train"))


def _isic(folder: Path, files: Files) -> pd.DataFrame:
    frame = _csv(folder, files)
    return frame.assign(image=f"{files[1]}/" + frame["image_name"] + ".jpg")


def _chexpert(folder: Path, files: Files) -> pd.DataFrame:
    # The official validation set is the papers' test set.
    frame = _joined(
        [
            _csv(folder, (file,)).assign(split=split)
            for file, split in zip(files, ("train", "test"), strict=False)
        ]
    )
    frame = frame[frame["Frontal/Lateral"] == "Frontal"]
    findings = {
        name: frame[name].fillna(0).replace(-1, value).astype(np.int8) for name, value in _UNCERTAIN.items()
    }
    # Paths start with the folder's original name, which a copy need not keep.
    image = frame["Path"].str.replace(r"^CheXpert[^/]*/", "", regex=True)
    patient = image.str.extract(r"(patient\d+)", expand=False)
    return pd.DataFrame({"image": image, "patient": patient, **findings, "split": frame["split"]})


READERS: dict[str, Callable[[Path, Files], pd.DataFrame]] = {
    "csv": _csv,
    "ogb": _ogb,
    "npz": lambda folder, files: npz_source(folder / files[0]).frame,
    "parquet": _parquet,
    "cifar10": partial(_cifar, label_bytes=1),
    "cifar100": partial(_cifar, label_bytes=2),
    "stl10": _stl10,
    "pet-arrays": _pet_arrays,
    "pet-photographs": _pet_photographs,
    "isic": _isic,
    "chexpert": _chexpert,
}
