"""MedMNIST-style .npz files as rows. Nothing in them is unpickled."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from aucraft.data.source import Source
from aucraft.errors import InputError
from aucraft.files import cache_folder

_PREFIXES = {"train_": "train", "val_": "valid", "valid_": "valid", "test_": "test"}
_IN_MEMORY_BYTES = 2**28
MAX_EXPANSION = 200


def npz_source(path: Path) -> Source:
    """Columns `image`, `label` (or `label_0`, `label_1`... for several tasks) and `split`."""
    path = Path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
            prefixes = [prefix for prefix in _PREFIXES if f"{prefix}images" in names]
            if not prefixes and "images" not in names:
                raise InputError(
                    f"{path} holds the arrays {names[:12]}. Name them train_images and train_labels, "
                    "likewise for val and test, or just images and labels."
                )
            parts = [_part(path, archive, prefix) for prefix in prefixes or [""]]
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or not an .npz file ({error}). Save or fetch it again."
        ) from None

    tasks = {tuple(name for name in part if name.startswith("label")) for part in parts} - {()}
    if len(tasks) > 1:
        raise InputError(f"{path}: the label arrays differ in their number of columns. Make them agree.")
    frame = pd.concat(parts)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    defaults: dict[str, object] = {"image": "image"}
    if tasks:
        defaults["target"] = tasks.pop()
    if len(parts) > 1:
        defaults["split_column"] = "split"
    return Source(str(path), frame, folder=path.parent, defaults=defaults)


def image_cells(images: np.ndarray) -> np.ndarray:
    """A column whose cells are views of the images along the first axis."""
    return np.fromiter(images, dtype=object, count=len(images))


def _part(path: Path, archive: zipfile.ZipFile, prefix: str) -> pd.DataFrame:
    images = _array(path, archive, f"{prefix}images")
    if images.ndim != 3 and not (images.ndim == 4 and min(images.shape[1], images.shape[3]) <= 4):
        raise InputError(
            f"{path}: {prefix}images has shape {images.shape}. Give (images, height, width) or "
            "(images, height, width, channels); volumes have to be cut into slices first."
        )
    columns: dict[str, object] = {"image": image_cells(images)}
    if f"{prefix}labels.npy" in archive.namelist():
        labels = _array(path, archive, f"{prefix}labels")
        if labels.ndim not in (1, 2) or len(labels) != len(images):
            raise InputError(
                f"{path}: {prefix}labels has shape {labels.shape}, but there are {len(images):,} images. "
                "Give one row of labels per image."
            )
        labels = labels.astype(str if labels.dtype.kind == "S" else labels.dtype.newbyteorder("="))
        tasks = np.atleast_2d(labels.T)
        columns |= {"label" if len(tasks) == 1 else f"label_{at}": task for at, task in enumerate(tasks)}
    if prefix:
        columns["split"] = _PREFIXES[prefix]
    return pd.DataFrame(columns)


def _array(path: Path, archive: zipfile.ZipFile, name: str) -> np.ndarray:
    member = archive.getinfo(f"{name}.npy")
    large = member.file_size > _IN_MEMORY_BYTES
    if large and member.file_size > MAX_EXPANSION * member.compress_size:
        raise InputError(
            f"{path}: {name} would expand to {member.file_size / 2**20:,.0f} MiB, more than {MAX_EXPANSION} "
            "times its stored size. If that is meant, save it uncompressed, with numpy.savez."
        )
    try:
        with archive.open(member) as file:
            if not large:
                return np.lib.format.read_array(file, allow_pickle=False)
            # Mapped from a scratch file, so that it may be larger than memory. The map outlives the name.
            with tempfile.TemporaryDirectory(
                dir=cache_folder("images"), ignore_cleanup_errors=True
            ) as scratch:
                unpacked = Path(scratch, "array.npy")
                with unpacked.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                return np.asarray(np.load(unpacked, mmap_mode="r", allow_pickle=False))
    except (ValueError, MemoryError):
        raise InputError(
            f"{path}: {name} is damaged or holds Python objects, which are never unpickled. "
            "Save it as a plain array of numbers."
        ) from None
    except OSError as error:
        raise InputError(
            f"{path}: {name} cannot be unpacked: {error}. "
            "Free some space, or set AUCRAFT_CACHE to another folder."
        ) from None
