"""A folder of images as rows: flat, in class folders, or in class folders under train, valid and test."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from aucraft.data.images.decode import FORMATS_IN_WORDS, SUFFIXES
from aucraft.data.source import Source, fold
from aucraft.errors import InputError

_SPLITS = {
    "train": "train", "training": "train", "val": "valid", "valid": "valid", "validation": "valid",
    "test": "test", "testing": "test",
}  # fmt: skip
# Thumbnails and resource forks that archivers and file servers leave beside the images.
_HIDDEN_FOLDERS = ("__MACOSX", "@eaDir")

Parts = tuple[str, ...]


def folder_source(path: Path) -> Source:
    """Columns `image`, `label` where there are class folders, and `split` where there are split folders."""
    path = Path(path)
    images: list[Parts] = []
    skipped: list[Parts] = []
    for parts, is_image in _walk(path, (), frozenset()):
        (images if is_image else skipped).append(parts)
    if not images:
        raise InputError(
            f"{path} holds no images. Put {FORMATS_IN_WORDS} files in one folder per class, or name a table."
        )

    top = _wrappers(images)
    split_folders = {parts[top] for parts in images if len(parts) > top + 1 and fold(parts[top]) in _SPLITS}
    has_splits = len(split_folders) > 1 and any(
        len(parts) > top + 2 and parts[top] in split_folders for parts in images
    )
    depth = top + has_splits  # where a path names its class
    has_labels = has_splits or 2 * sum(len(parts) > depth + 1 for parts in images) > len(images)
    if has_labels:
        # A split folder without class folders is an unlabelled test set, whose rows `predict` still needs.
        labelled = {parts[:depth] for parts in images if len(parts) > depth + 1}
        stray = {
            parts
            for parts in images
            if (has_splits and parts[top] not in split_folders)
            or (len(parts) <= depth + 1 and parts[:depth] in labelled)
        }
        skipped += sorted(stray)
        images = [parts for parts in images if parts not in stray]

    columns: dict[str, list] = {"image": ["/".join(parts) for parts in images]}
    defaults: dict[str, object] = {"image": "image"}
    if has_labels:
        # macOS spells accents apart from their letters, unlike a label typed after --positive.
        columns["label"] = [
            unicodedata.normalize("NFC", parts[depth]) if len(parts) > depth + 1 else None for parts in images
        ]
        defaults["target"] = ("label",)
    if has_splits:
        columns["split"] = [_SPLITS[fold(parts[top])] for parts in images]
        defaults["split_column"] = "split"
    frame = pd.DataFrame(columns, index=pd.RangeIndex(1, len(images) + 1), dtype=object)
    return Source(str(path), frame, folder=path, defaults=defaults, notes=_notes(skipped))


def _walk(folder: Path, parts: Parts, above: frozenset[Path]) -> Iterator[tuple[Parts, bool]]:
    """Every entry in sorted order, and whether it is an image. Links are followed, but not in circles."""
    real = folder.resolve()
    if real in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            here = (*parts, entry.name)
            if entry.name.startswith(".") or entry.name in _HIDDEN_FOLDERS:
                yield here, False
            elif entry.is_dir():
                yield from _walk(folder / entry.name, here, above | {real})
            else:
                yield here, entry.name.lower().endswith(SUFFIXES)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path and its permissions.") from None


def _wrappers(images: list[Parts]) -> int:
    """How many lone folders, as unzipping leaves them, lie above the level where the folders part ways."""
    shared = 0
    while all(len(parts) > shared + 1 and parts[shared] == images[0][shared] for parts in images):
        shared += 1
    below = {parts[shared] for parts in images if len(parts) > shared + 1}
    return shared if len(below) > 1 else 0


def _notes(skipped: list[Parts]) -> list[str]:
    if not skipped:
        return []
    names = ", ".join("/".join(parts) for parts in skipped[:3])
    more = f" and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
    return [f"Skipped as hidden, not an image, or outside the class folders: {names}{more}."]
