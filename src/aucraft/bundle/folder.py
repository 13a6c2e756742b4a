"""Putting a model folder in place whole, and never at the cost of what was there."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from aucraft.errors import InputError
from aucraft.files import write_atomically

DESCRIPTION = "model.json"


def beside(folder: Path, suffix: str) -> Path:
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.{suffix}")


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse now whatever would stop the model from being written after training."""
    recover(folder)
    place = folder.resolve()
    if place == Path.cwd() or os.path.ismount(place):
        raise InputError(f"{folder} cannot be replaced as a whole. Give --out a new folder inside it.")
    if (place / DESCRIPTION).is_file():
        if not overwrite:
            raise InputError(f"{folder} already holds a model. Choose another --out, or add --overwrite.")
    elif place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise InputError(f"{folder} exists and is not a model folder. Choose another --out.")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryDirectory(dir=place.parent, prefix=f"{place.name}.checkpoint").cleanup()
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Choose another --out.") from None


def write_folder(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    """Write a draft beside `folder` and rename it. Other files in an old model's folder move to the new one."""
    check_destination(folder, overwrite)
    place, previous = folder.resolve(), beside(folder, "aucraft-previous")
    try:
        with tempfile.TemporaryDirectory(dir=place.parent, prefix=f".{place.name}.") as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            for name, content in files.items():
                write_atomically(draft / name, content)
            if place.exists():
                place.rename(previous)
            draft.rename(place)
    except OSError as error:
        raise InputError(
            f"{folder} could not be written: {error.strerror}. What was there is unharmed."
        ) from None
    finally:
        recover(folder)


def recover(folder: Path) -> None:
    """Finish or undo a replacement. A folder cannot be renamed over another, so a crash may fall between."""
    if not folder.resolve().name:
        return
    place, previous = folder.resolve(), beside(folder, "aucraft-previous")
    if not os.path.isdir(previous):  # noqa: PTH112 - unlike Path.is_dir, it takes a name that is too long
        return
    if not place.exists():
        previous.rename(place)
        return
    for entry in previous.iterdir():
        if not (place / entry.name).exists():
            entry.rename(place / entry.name)
    shutil.rmtree(previous)
