"""The reader that a model folder stores for an image column, and the features that it gives."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from aucraft import console
from aucraft.config import Positive, Record
from aucraft.data.images import store
from aucraft.data.images.decode import (
    Content,
    UnreadableError,
    decode,
    digest,
    locate,
    name_of,
    quiet_pillow,
    survey,
)
from aucraft.data.source import Source
from aucraft.errors import InputError

NETWORKS = ("resnet20", "resnet18", "resnet34", "densenet121")
_SMALLEST, _LARGEST_DEFAULT = 8, 224
_SURVEYED = 200
_WHITES = (1.0, 255.0, 4095.0, 65535.0)

T = TypeVar("T")


@dataclass
class ImageInputs:
    network: str
    pixels: np.ndarray

    @property
    def sizes(self) -> dict[str, Any]:
        return {"image_size": self.pixels.shape[1]}

    def batch(self, rows: Tensor) -> Tensor:
        """(rows, 3, size, size) uint8, channels-last in memory."""
        return torch.from_numpy(self.pixels.take(rows.numpy(), axis=0)).permute(0, 3, 1, 2)


@dataclass
class ImageFeatures:
    store: store.Store
    errors: dict[int, str]

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def pixels(self) -> np.ndarray:
        """(rows, size, size, 3) uint8."""
        return self.store.pixels

    def inputs(self, model: str) -> ImageInputs:
        if model not in NETWORKS:
            raise InputError(f"--model {model} does not read images. Choose one of {', '.join(NETWORKS)}.")
        return ImageInputs(model, self.pixels)

    def matrix(self) -> np.ndarray:
        return np.empty((len(self), 0), np.float32)

    def identities(self) -> np.ndarray:
        codes = pd.factorize(self.store.hashes.astype(object))[0]
        codes[list(self.errors)] = len(self) + np.arange(len(self.errors))
        return codes

    def fingerprint(self) -> str:
        return self.store.fingerprint()


class ImageReader(Record):
    kind: Literal["images"] = "images"
    column: str
    size: Annotated[int, Field(ge=_SMALLEST, le=2048)]
    """Side of the square that every image is resized to."""
    white: Positive | None = None
    """The value of white in images with over 8 bits a channel. Default: 65,535, or 1 for floats."""

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def describe(self) -> dict[str, str]:
        white = f", with white at {self.white:g}" if self.white else ""
        return {self.column: f"image, resized to {self.size} x {self.size}{white}"}

    def read(self, source: Source, *, cache: bool = True) -> ImageFeatures:
        """Decode every row: into the disk cache, or with `cache=False` into memory."""
        cells = source.frame[source.column(self.column)].tolist()
        shape = (len(cells), self.size, self.size, 3)
        to_pixels = partial(decode, size=self.size, white=self.white)
        ahead = min(1024, 2**26 // (3 * self.size**2))
        if cache and cells:
            key = hashlib.sha256(f"{store.VERSION} {self.size} {self.white}".encode())
            for part in _each(digest, cells, source.folder, 1024, "Checking images"):
                key.update(part.encode() if isinstance(part, str) else part)
            decoded = partial(_each, to_pixels, cells, source.folder, ahead, "Decoding images")
            kept = store.on_disk(key.hexdigest()[:32], decoded, shape)
        else:
            kept = store.in_memory(_each(to_pixels, cells, source.folder, ahead), shape)
        errors = {row: f"{name_of(cells[row], source.folder)} {why}" for row, why in kept.reasons.items()}
        return ImageFeatures(kept, errors)


def infer_reader(source: Source, column: str, size: int | None = None) -> ImageReader:
    """A reader fitted to a sample of the images: their typical size, and their range if over 8 bits."""
    column = source.column(column)
    filled = source.frame[column].dropna()
    if filled.empty:
        raise InputError(
            f"{source.name}: column {column!r} is empty. Name the column of images with --image."
        )
    cells = filled.iloc[np.unique(np.linspace(0, len(filled) - 1, _SURVEYED).astype(int))].tolist()
    results = list(_each(survey, cells, source.folder, _SURVEYED))
    seen = [result for result in results if not isinstance(result, str)]
    if not seen:
        raise InputError(
            f"{source.name}: none of the {len(cells)} images tried in column {column!r} can be read. "
            f"Row {filled.index[0]}: {name_of(cells[0], source.folder)} {results[0]}"
        )
    if size is None:
        typical = round(float(np.median([area for area, _ in seen])) ** 0.5)
        size = min(max(typical, _SMALLEST), _LARGEST_DEFAULT)
    # Scanners store 12 bits in 16, which would leave 16 grey levels. One range serves the whole column,
    # since stretching each image alone would erase real differences in brightness.
    peaks = [peak for _, peak in seen if peak is not None]
    white = None
    if len(peaks) == len(seen):
        brightest = max((peak for peak in peaks if np.isfinite(peak)), default=0.0)
        white = next((level for level in _WHITES if brightest <= 1.01 * level), None)
    return ImageReader.parse({"column": column, "size": size, "white": white})


def _each(
    work: Callable[[Content], T], cells: Sequence[object], folder: Path, ahead: int, title: str | None = None
) -> Iterator[T | str]:
    """In order, `work` on each cell or the reason why it failed. Threads run at most `ahead` cells ahead."""

    def attempt(cell: object) -> T | str:
        try:
            return work(locate(cell, folder))
        except UnreadableError as error:
            return str(error)

    threads = min(8, os.cpu_count() or 1)
    piece = min(max(ahead // (4 * threads), 1), 32)  # a task per thumbnail would cost more than decoding it
    bar = console.progress(title, len(cells)) if title else nullcontext(lambda count: None)
    with quiet_pillow(), bar as advance, ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(cells), ahead):
            window = cells[start : start + ahead]
            pieces = (window[at : at + piece] for at in range(0, len(window), piece))
            for results in pool.map(lambda some: [attempt(cell) for cell in some], pieces):
                advance(len(results))
                yield from results
