"""Small pictures, and the ways to store them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from aucraft.data.source import Source


def noise(seed=0, shape=(16, 16, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format, **options)
    return buffer.getvalue()


def write(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(noise(seed)))


def source_of(cells, folder=Path()):
    column = np.fromiter(cells, dtype=object, count=len(cells))
    return Source("scans.csv", pd.DataFrame({"image": column}, index=range(2, len(cells) + 2)), folder=folder)


def claiming(width, height):
    """A small PNG whose header gives this size."""
    png = encoded(noise())
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
