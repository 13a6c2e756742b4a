"""From one cell of an image column to the picture that a person would see."""

import hashlib
import io
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 100_000_000
MAX_FILE_BYTES = 2**30
# A fixed list, because Pillow hands some other formats (EPS) to outside programs.
_FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "JPEG2000": (".jp2", ".j2k"),
}
SUFFIXES = tuple(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
FORMATS_IN_WORDS = "PNG, JPEG, TIFF, BMP, GIF, WebP, AVIF, PNM or JPEG 2000"
_TOO_LARGE = f"has more than the limit of {MAX_PIXELS:,} pixels. Shrink it or cut it into tiles."

Content = Path | bytes | np.ndarray


class UnreadableError(Exception):
    """Why an image cannot be used, worded to follow its name."""


def looks_like_images(cells: pd.Series) -> bool:
    """Whether most of a column's first filled cells are image paths, bytes or arrays."""
    filled = [cell for cell in map(_unwrap, cells.dropna().head(1000)) if cell is not None][:25]
    with quiet_pillow():
        return 2 * sum(map(_looks_like_image, filled)) > len(filled)


def _looks_like_image(cell: object) -> bool:
    if isinstance(cell, bytes):
        try:
            with _opened(cell):
                return True
        except UnreadableError:
            return False
    if isinstance(cell, np.ndarray):
        return cell.ndim >= 2
    return isinstance(cell, str) and cell.strip().lower().endswith(SUFFIXES)


def _unwrap(cell: object) -> object:
    """A cell as text, bytes or an array where it is one of those, and None where it is empty."""
    if isinstance(cell, Mapping):
        return _unwrap(cell.get("bytes") or cell.get("path"))
    if isinstance(cell, bytearray | memoryview):
        return bytes(cell)
    if isinstance(cell, str | os.PathLike):
        return str(cell) if str(cell).strip() else None
    return None if pd.isna(cell) is True else cell


def name_of(cell: object, folder: Path) -> str:
    """What a message calls this image."""
    if isinstance(cell, Mapping) and cell.get("bytes") and isinstance(cell.get("path"), str):
        return cell["path"]
    cell = _unwrap(cell)
    return str(folder / cell) if isinstance(cell, str) else "The image"


def locate(cell: object, folder: Path) -> Content:
    """The file, bytes or array that a cell stands for."""
    cell = _unwrap(cell)
    if cell is None:
        raise UnreadableError("is missing: its cell is empty. Fill it in or remove the row.")
    if isinstance(cell, bytes | np.ndarray):
        return cell
    if not isinstance(cell, str):
        raise UnreadableError(f"is a value of type {type(cell).__name__}. Give a path, bytes or an array.")
    # The second spelling is for tables typed by hand or saved on Windows.
    for path in (folder / cell, folder / cell.strip().replace("\\", "/")):
        with _explained():
            if path.is_file():
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise UnreadableError(f"is over the limit of {MAX_FILE_BYTES >> 30} GiB. Shrink it.")
                return path
    raise UnreadableError("is not a file. Check the path, which starts from the table's folder.")


def digest(content: Content) -> bytes:
    """A hash of the undecoded content."""
    if isinstance(content, Path):
        with _explained(), content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    if isinstance(content, np.ndarray):
        content = f"{content.dtype.str}{content.shape}".encode() + content.tobytes()
    return hashlib.sha256(content).digest()


def survey(content: Content) -> tuple[int, float | None]:
    """An image's number of pixels and, if it has more than 8 bits a channel, its brightest value."""
    if isinstance(content, np.ndarray):
        values = _channels_last(content)
        deep = values.dtype not in (np.uint8, np.bool_)
        return values.shape[0] * values.shape[1], float(values.max()) if deep else None
    with _opened(content) as image:
        return image.width * image.height, float(np.asarray(image).max()) if _is_deep(image) else None


def decode(content: Content, size: int, white: float | None = None) -> np.ndarray:
    """The image as (size, size, 3) uint8. `white` is the value of white where pixels have over 8 bits."""
    if isinstance(content, np.ndarray):
        values = _to_8_bits(_channels_last(content), white)
        return values if values.shape == (size, size, 3) else _square(Image.fromarray(values), size)
    with _opened(content) as image:
        image.draft(None, (3 * size, 3 * size))  # a large JPEG can skip the detail that resizing would drop
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if _is_deep(image):
            return _square(Image.fromarray(_to_8_bits(np.asarray(image), white)), size)
        return _square(image, size)


@contextmanager
def quiet_pillow() -> Iterator[None]:
    """Silence Pillow's remarks on metadata and size. Enter it outside the threads, which share it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (UnreadableError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise UnreadableError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise UnreadableError(f"is damaged or not an image. Save it as {FORMATS_IN_WORDS}.") from None
    except PermissionError:
        raise UnreadableError("may not be read. Check its permissions.") from None
    except Exception as error:  # the decoders raise many types on damaged data
        raise UnreadableError(f"is truncated or damaged ({error}). Replace or remove it.") from None


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


@contextmanager
def _opened(content: Path | bytes) -> Iterator[Image.Image]:
    """An image of which only the header has been read."""
    file = content if isinstance(content, Path) else io.BytesIO(content)
    with _explained(), Image.open(file, formats=_formats()) as image:
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableError(_TOO_LARGE)
        yield image


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _channels_last(values: np.ndarray) -> np.ndarray:
    """An array as (height, width) or (height, width, 2 to 4 channels)."""
    shape = values.shape
    if values.ndim == 3 and shape[0] <= 4 < shape[2]:
        values = np.moveaxis(values, 0, 2)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    flat = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not flat or not values.size or values.dtype.kind not in "buif":
        raise UnreadableError(
            f"is an array of {values.dtype} with shape {shape}. "
            "Give numbers of shape (height, width) or (height, width, up to 4 channels)."
        )
    if values.shape[0] * values.shape[1] > MAX_PIXELS:
        raise UnreadableError(_TOO_LARGE)
    return values


def _to_8_bits(values: np.ndarray, white: float | None) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.bool_:
        return values.astype(np.uint8) * np.uint8(255)
    white = white or (1.0 if values.dtype.kind == "f" else 65535.0)
    low, high = float(values.min()), float(values.max())
    # The slack admits rounding. Clipping any further would silently show the network another picture.
    if not -0.01 * white <= low <= high <= 1.01 * white:
        raise UnreadableError(
            f"has values from {low:g} to {high:g}, where black is 0 and white is {white:g}. "
            "Rescale it to that range, or save it with 8 bits."
        )
    return (values.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)


def _square(image: Image.Image, size: int) -> np.ndarray:
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        image = _printed(image)
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if image.size != (size, size):
        image = image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3.0)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _printed(image: Image.Image) -> Image.Image:
    """CMYK in the colours of its own inks, which are far from the plain complement of RGB."""
    from PIL import ImageCms

    try:
        inks = io.BytesIO(image.info["icc_profile"])
        return (
            ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        )
    except ImageCms.PyCMSError:
        return image  # viewers, too, ignore a profile that they cannot use
