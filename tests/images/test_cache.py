import errno
import os
import pickle
import shutil
import time

import numpy as np
import pytest
import torch

from aucraft.data.images import ImageReader, reader, store
from aucraft.errors import InputError
from tests.images.pictures import encoded, noise, source_of, write

READER = ImageReader(column="image", size=16)
NAMES = ["a.png", "b.png", "c.png"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AUCRAFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "images"


@pytest.fixture
def source(tmp_path):
    write(tmp_path / "data", *NAMES)
    (tmp_path / "data" / "bad.png").write_bytes(b"text")
    return source_of([*NAMES, "bad.png"], tmp_path / "data")


def test_a_moved_copy_is_not_decoded_again(source, tmp_path, monkeypatch):
    first = READER.read(source)
    source.folder = shutil.copytree(source.folder, tmp_path / "copy")
    monkeypatch.setattr(reader, "decode", lambda *_, **__: pytest.fail("decoded again"))
    second = READER.read(source)
    assert second.fingerprint() == first.fingerprint()
    assert str(tmp_path / "copy" / "bad.png") in second.errors[3]
    assert isinstance(second.pixels.base, np.memmap)


def test_memory_and_disk_agree_over_many_windows(cache):
    images = noise(0, (2100, 16, 16, 3))
    source = source_of(list(images))
    in_memory = READER.read(source, cache=False)
    assert not cache.exists()
    on_disk = READER.read(source)
    assert np.array_equal(in_memory.pixels, images) and np.array_equal(on_disk.pixels, images)
    assert in_memory.fingerprint() == on_disk.fingerprint()


def test_a_change_is_noticed_even_with_the_same_size_and_date(source):
    path = source.folder / "a.png"
    path.write_bytes(encoded(noise(7), "BMP"))
    before, stat = READER.read(source), path.stat()
    path.write_bytes(encoded(noise(8), "BMP"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = READER.read(source)
    np.testing.assert_array_equal(after.pixels[0], noise(8))
    assert after.fingerprint() != before.fingerprint()
    assert READER.replace(size=8).read(source).pixels.shape == (4, 8, 8, 3)


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("pixels", lambda data: data[:100]),
        ("pixels", lambda data: b""),
        ("pixels", lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:]),
        ("pixels", None),
        ("json", lambda data: data[:20]),
        ("json", lambda data: b"[]"),
        ("json", lambda data: data.replace(b"[[3,", b"[[2,")),
        ("json", None),
    ],
)
def test_a_damaged_cache_is_rebuilt(source, cache, suffix, damage):
    READER.read(source)
    (path,) = cache.glob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    features = READER.read(source)
    np.testing.assert_array_equal(features.pixels[:3], [noise(0), noise(1), noise(2)])
    assert list(features.errors) == [3]


def test_a_full_disk_is_explained_and_leaves_nothing(source, cache, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"No space left.*AUCRAFT_CACHE"):
        READER.read(source)
    assert not list(cache.glob("*.pixels"))


def test_only_stale_entries_and_drafts_are_pruned(cache):
    cache.mkdir(parents=True)
    ages = {
        "old.pixels": 40,
        "old.json": 40,
        "used.pixels": 40,
        "used.json": 5,
        ".dead.pixels": 2,
        ".live.pixels": 0,
    }
    for name, days in ages.items():
        (cache / name).touch()
        os.utime(cache / name, (time.time() - days * 86_400,) * 2)
    store.on_disk("new", lambda: [noise()], (1, 16, 16, 3))
    assert {name for name in ages if (cache / name).exists()} == {"used.pixels", "used.json", ".live.pixels"}


def test_a_pickle_carries_the_pixels(source, cache):
    sent = pickle.dumps(READER.read(source))
    shutil.rmtree(cache)
    shutil.rmtree(source.folder)
    np.testing.assert_array_equal(pickle.loads(sent).pixels[1], noise(1))


def test_identical_images_share_an_identity_and_unreadable_ones_do_not():
    black = np.zeros((16, 16), np.uint8)
    cells = [encoded(noise()), noise(1), encoded(noise(), "BMP"), b"bad", b"bad", black]
    identities = READER.read(source_of(cells)).identities()
    assert identities[0] == identities[2]
    assert len(set(identities)) == 5


def test_batches_are_channels_last_bytes_in_the_order_asked(source):
    features = READER.read(source)
    inputs = features.inputs("resnet20")
    batch = inputs.batch(torch.tensor([2, 0, 2]))
    assert (inputs.network, inputs.sizes, batch.dtype) == ("resnet20", {"image_size": 16}, torch.uint8)
    assert batch.is_contiguous(memory_format=torch.channels_last)
    np.testing.assert_array_equal(batch.permute(0, 2, 3, 1), [noise(2), noise(0), noise(2)])
    with pytest.raises(InputError, match="resnet20"):
        features.inputs("gine")


def test_no_rows_are_no_trouble():
    features = READER.read(source_of([]))
    assert (len(features), features.errors, len(features.identities())) == (0, {}, 0)
