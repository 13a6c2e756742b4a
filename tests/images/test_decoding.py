import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aucraft.data.images import ImageReader, infer_reader, looks_like_images
from aucraft.errors import InputError
from tests.images.pictures import claiming, encoded, noise, source_of

RGB = noise()
GREY = noise(1, (16, 16))
GREY_AS_RGB = np.dstack([GREY] * 3)


def read(*cells, size=16, **source):
    return ImageReader(column="image", size=size).read(source_of(cells, **source), cache=False)


def seen(cell, size=16):
    features = read(cell, size=size)
    assert features.errors == {}
    return features.pixels[0]


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "PPM", "JPEG2000"])
def test_lossless_formats_give_their_pixels(format):
    np.testing.assert_array_equal(seen(encoded(RGB, format)), RGB)


@pytest.mark.parametrize(
    "cell",
    [
        encoded(GREY),
        encoded(GREY, "GIF"),
        encoded(GREY.astype(np.uint16) * 257),
        encoded(GREY.astype(np.uint16) * 257, "TIFF"),
        encoded(GREY.astype(np.uint16) * 257, "PPM"),
        encoded(Image.frombytes("I;16B", (16, 16), (GREY.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
        encoded(GREY.astype(np.float32) / 255, "TIFF"),
        encoded(np.dstack([GREY, np.full_like(GREY, 255)])),
        GREY,
        GREY[..., None],
        GREY[None],
        GREY / 255,
        GREY.astype(np.uint16) * 257,
    ],
    ids=lambda cell: type(cell).__name__,
)
def test_every_way_to_store_grey_looks_the_same(cell):
    np.testing.assert_array_equal(seen(cell), GREY_AS_RGB)


def test_one_bit_images_are_black_and_white():
    for cell in (GREY > 127, encoded(GREY > 127)):
        np.testing.assert_array_equal(seen(cell), 255 * (GREY_AS_RGB > 127))


def test_a_palette_gives_its_colours_and_its_transparent_entry_is_white():
    palette = noise(2, (256, 3))
    image = Image.frombytes("P", (16, 16), GREY.tobytes())
    image.putpalette(palette.tobytes())
    np.testing.assert_array_equal(seen(encoded(image)), palette[GREY])
    palette[GREY[0, 0]] = 255
    np.testing.assert_array_equal(seen(encoded(image, transparency=int(GREY[0, 0]))), palette[GREY])


def test_alpha_is_laid_on_white():
    alpha = GREY_AS_RGB / 255
    for cell in (encoded(np.dstack([RGB, GREY])), np.dstack([RGB, GREY])):
        np.testing.assert_allclose(seen(cell), alpha * RGB + (1 - alpha) * 255, atol=1)


@pytest.mark.parametrize("options", [{}, {"icc_profile": b"no profile"}])
@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_not_inverted(format, options):
    magenta_and_yellow = Image.new("CMYK", (16, 16), (0, 255, 255, 0))
    np.testing.assert_allclose(
        seen(encoded(magenta_and_yellow, format, **options))[8, 8], (255, 0, 0), atol=3
    )


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "store"),
    [(2, np.fliplr), (3, lambda x: np.rot90(x, 2)), (6, np.rot90), (8, lambda x: np.rot90(x, 3))],
)
def test_exif_rotation_is_applied_once(format, orientation, store):
    upright = np.kron(noise(3, (2, 4)), np.ones((8, 8), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = orientation
    turned = seen(encoded(store(upright), format, exif=exif))
    np.testing.assert_allclose(turned.astype(int), seen(upright), atol=3 if format == "JPEG" else 0)


@given(st.integers(16, 700), st.integers(16, 700), st.sampled_from(["PNG", "JPEG"]))
def test_any_size_keeps_the_whole_picture(width, height, format):
    corners = noise(4, (2, 2))
    picture = Image.fromarray(corners).resize((width, height), Image.Resampling.NEAREST)
    np.testing.assert_allclose(seen(encoded(picture, format))[::15, ::15, 0].astype(int), corners, atol=10)


def test_fine_detail_is_averaged_and_not_sampled():
    stripes = np.tile(np.array([0, 255], np.uint8), (64, 32))
    np.testing.assert_allclose(seen(encoded(stripes))[:, 2:-2], 127.5, atol=2)


def test_every_kind_of_cell_reads_alike(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.png").write_bytes(png := encoded(RGB))
    cells = [
        "sub/a.png", " sub\\a.png ", tmp_path / "sub" / "a.png", png, bytearray(png), RGB, RGB.transpose(2, 0, 1),
        {"bytes": png, "path": "elsewhere.png"}, {"bytes": None, "path": "sub/a.png"},
    ]  # fmt: skip
    features = read(*cells, folder=tmp_path)
    assert features.errors == {}
    assert (features.pixels == RGB).all()
    assert all(looks_like_images(source_of([None, cell]).frame["image"]) for cell in cells)


@pytest.mark.parametrize(
    "cells", [["cat", "dog"], [1.5], [None], [b"bytes"], [np.zeros(9)], ["a.png", "b", "c"]]
)
def test_other_columns_do_not_look_like_images(cells):
    assert not looks_like_images(source_of(cells).frame["image"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (encoded(RGB)[:400], "truncated"),
        (encoded(noise(0, (64, 64, 3)), "JPEG")[:1500], "truncated"),
        (b"", "not an image"),
        (b"<html>Not found</html>", "not an image"),
        (encoded(RGB, "EPS"), "not an image"),
        (claiming(11_000, 11_000), "100,000,000 pixels"),
        (claiming(60_000, 60_000), "100,000,000 pixels"),
        (encoded(GREY.astype(np.int32) - 1000, "TIFF"), "values from -"),
        (None, "not a file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_keeps_its_row(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    features = read(RGB, "bad.png", GREY, folder=tmp_path)
    assert list(features.errors) == [1]
    assert str(tmp_path / "bad.png") in features.errors[1] and reason in features.errors[1]
    np.testing.assert_array_equal(features.pixels[2], GREY_AS_RGB)


def test_cells_that_hold_no_image_are_errors():
    cells = [None, np.nan, pd.NA, " ", 7, [1, 2], "a\0b", "x" * 5000, ".", {"bytes": None, "path": None}]
    cells += [
        np.zeros(5),
        np.zeros((9, 9, 9)),
        np.full((9, 9), np.nan),
        np.full((9, 9), "a"),
        np.zeros((0, 9)),
    ]
    assert list(read(*cells).errors) == list(range(len(cells)))


@given(st.sampled_from(["PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP"]), st.floats(0, 0.9))
def test_a_cut_file_is_an_error_wherever_it_is_cut(format, share):
    whole = encoded(noise(0, (48, 48, 3)), format)
    assert list(read(whole[: int(share * len(whole))]).errors) == [0]


@pytest.mark.parametrize(("sides", "size"), [([28], 28), ([20, 32, 32, 500], 32), ([300], 224), ([3], 8)])
def test_the_default_size_is_typical(sides, size):
    source = source_of([b"stray", *(encoded(np.zeros((side, side), np.uint8)) for side in sides)])
    assert infer_reader(source, "Image", None).size == size
    assert infer_reader(source, "image", 40).describe() == {"image": "image, resized to 40 x 40"}


@pytest.mark.parametrize(
    ("white", "dtype"), [(4095, np.uint16), (65535, np.uint16), (255, int), (255, float), (1, float)]
)
def test_one_range_serves_a_column_of_deep_images(white, dtype):
    source = source_of([(image * (white / 255)).astype(dtype) for image in (GREY, GREY // 32)])
    reader = infer_reader(source, "image", None)
    assert ImageReader.model_validate_json(reader.model_dump_json()).white == white
    pixels = reader.read(source, cache=False).pixels
    np.testing.assert_array_equal(pixels[..., 0], [GREY, GREY // 32])


def test_a_column_without_one_readable_image_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"scans.csv.*Row 2: .*a\.png is not a file"):
        infer_reader(source_of(["a.png", "b.png"], tmp_path), "image", None)
    with pytest.raises(InputError, match="is empty"):
        infer_reader(source_of([None]), "image", None)
