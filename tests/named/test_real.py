"""The real files, against Table 3 of the benchmark paper and the sets' own published sizes."""

import pooch
import pytest

from aucraft.data.named import NAMED, open_named
from tests.named.files import census


@pytest.fixture
def real(real_data):
    def opened(name):
        if not NAMED[name].supplied():
            pytest.skip(f"{name} is not under AUCRAFT_DATA")
        source = open_named(name)
        assert source.notes == []
        return source

    return opened


@pytest.mark.parametrize(
    ("name", "target", "train", "test"),
    [
        ("muv", None, (13_172, 27), (1_562, 3)),
        ("tox21", "NR-AR", (6_687, 277), (752, 33)),
        ("tox21", "NR-AhR", (6_022, 704), (669, 81)),
        ("cifar10", None, (27_777, 2_777), (10_000, 5_000)),
    ],
)
def test_table_3(real, name, target, train, test):
    ours, valid, tested = census(real(name), target)
    assert ((ours[0] + valid[0], ours[1] + valid[1]), tested) == (train, test)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("hiv", [(33_530, 1_272), (4_191, 85), (4_192, 130)]),  # Table 3 joins the first two: 37,721
        ("hiv-ogb", [(32_901, 1_232), (4_113, 81), (4_113, 130)]),
        ("cifar10-soap", [(20_400, 400), (5_100, 100), (10_000, 5_000)]),
        ("breastmnist", [(546, 147), (78, 21), (156, 42)]),
    ],
)
def test_published_parts(real, name, parts):
    assert census(real(name)) == parts


@pytest.mark.parametrize(
    ("name", "task", "total"), [("toxcast", 0, 91), ("toxcast", 1, 29), ("aicures", 0, 48)]
)
def test_published_positives(real, name, task, total):
    assert sum(positives for _, positives in census(real(name), NAMED[name].targets[task])) == total


@pytest.mark.parametrize("name", ["hiv", "muv", "tox21", "toxcast", "breastmnist"])
def test_checksums_are_those_of_the_real_files(real_data, name):
    download, found = NAMED[name].download, NAMED[name].supplied()
    if not found or not (found[1] / download.file).exists():
        pytest.skip(f"{download.file} is not under AUCRAFT_DATA")
    assert f"md5:{pooch.file_hash(found[1] / download.file, 'md5')}" == download.checksum
