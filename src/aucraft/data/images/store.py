"""Decoded images, in memory or in a cache file that is mapped rather than loaded."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from aucraft import console
from aucraft.errors import InputError
from aucraft.files import cache_folder, replacing, write_atomically

# Raise it when the files change, or when decoding gives other pixels.
VERSION = 1
_DAY = 86_400

Decoded = Iterable[np.ndarray | str]
"""Each row's pixels, or the reason why it has none."""


@dataclass
class Store:
    pixels: np.ndarray  # (rows, size, size, 3) uint8; black where there is a reason
    reasons: dict[int, str]
    hashes: np.ndarray  # (rows,) of 16 bytes

    def fingerprint(self) -> str:
        layout = f"{self.pixels.shape}{sorted(self.reasons)}".encode()
        return hashlib.sha256(layout + self.hashes.tobytes()).hexdigest()


def in_memory(decoded: Decoded, shape: tuple[int, ...]) -> Store:
    pixels, reasons = np.zeros(shape, np.uint8), {}
    for row, image in enumerate(decoded):
        if isinstance(image, str):
            reasons[row] = image
        else:
            pixels[row] = image
    return _hashed(pixels, reasons)


def on_disk(key: str, decode: Callable[[], Decoded], shape: tuple[int, ...]) -> Store:
    """The cache entry for `key`, built first if it is absent or damaged."""
    try:
        path = cache_folder("images") / f"{key}.pixels"
        with FileLock(path.with_suffix(".lock")):  # parallel runs on one data set decode it once
            return _load(path, shape) or _build(path, decode(), shape)
    except OSError as error:
        raise InputError(
            f"The cache of decoded images ({np.prod(shape) / 2**20:,.0f} MiB) cannot be written: {error}. "
            "Free some space, set AUCRAFT_CACHE to another folder, or lower --image-size."
        ) from error


def _hashed(pixels: np.ndarray, reasons: dict[int, str]) -> Store:
    hashes = np.array([hashlib.sha256(image).digest()[:16] for image in pixels], dtype="S16")
    return Store(pixels, reasons, hashes)


def _mapped(path: Path, shape: tuple[int, ...], reasons: dict[int, str]) -> Store:
    # As a plain array it pickles by value, and so reaches workers that cannot see this disk.
    return _hashed(np.asarray(np.memmap(path, np.uint8, mode="r", shape=shape)), reasons)


def _load(path: Path, shape: tuple[int, ...]) -> Store | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(path.with_suffix(".json").read_bytes())
        store = _mapped(path, shape, dict(record["reasons"]))
        if store.fingerprint() == record["fingerprint"]:
            path.with_suffix(".json").touch()
            return store
    if path.exists():
        console.note("The cache of decoded images is damaged, so it is being rebuilt.")
    return None


def _build(path: Path, decoded: Decoded, shape: tuple[int, ...]) -> Store:
    _prune(path.parent)
    reasons, black = {}, np.zeros(shape[1:], np.uint8)
    # Written, not mapped: a full disk then raises an error instead of killing the process.
    with replacing(path) as draft, draft.open("wb") as file:
        for row, image in enumerate(decoded):
            if isinstance(image, str):
                reasons[row] = image
            file.write((black if isinstance(image, str) else image).tobytes())
    store = _mapped(path, shape, reasons)
    record = {"fingerprint": store.fingerprint(), "reasons": list(reasons.items())}
    write_atomically(path.with_suffix(".json"), json.dumps(record))
    return store


def _prune(folder: Path) -> None:
    """Drop entries unused for a month, and the drafts of killed runs. One changed image makes a new entry."""
    now = time.time()
    for path in folder.glob("*.pixels"):
        record = path.with_suffix(".json")
        dated, days = (record, 30) if record.exists() else (path, 1)
        with suppress(OSError):
            if now - dated.stat().st_mtime > days * _DAY:
                path.unlink()
                record.unlink(missing_ok=True)
