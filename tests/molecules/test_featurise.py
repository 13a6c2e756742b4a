"""Each part is computed once: lazily, in workers, and never again while the cache is sound."""

import subprocess
import sys

import numpy as np
import pytest

from aucraft.data.molecules import cache, featurise, parts
from tests.molecules.examples import SMILES, read


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AUCRAFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def computed(folder, monkeypatch):
    """Every (part, text) that gets computed."""
    log = []

    def compute(names, texts):
        log.extend((name, text) for name in names for text in texts)
        return parts.compute(names, texts)

    monkeypatch.setattr(featurise, "compute", compute)
    return log


def test_only_what_a_model_needs_is_computed_and_only_once(computed):
    features = read(["CCO", "OCC", "CCO "], cache=False)
    features.inputs("gine")
    features.inputs("mpnn")
    assert computed == [("checked", "CCO"), ("checked", "OCC"), ("graphs", "CCO")]


def test_other_files_with_the_same_molecules_hit_the_cache(computed, monkeypatch):
    monkeypatch.setattr(featurise, "_TASK", 3)
    monkeypatch.setattr(featurise, "_SHARD", 7)
    read([*SMILES, "bad"]).matrix(["morgan", "descriptors"])
    computed.clear()
    cells = ["bad", *SMILES[::-2], "CCCCBr"]
    features = read(cells)
    matrix = features.matrix(["morgan", "descriptors"])
    assert computed == [("checked", "CCCCBr"), ("morgan", "CCCCBr"), ("descriptors", "CCCCBr")]
    fresh = read(cells, cache=False)
    assert features.errors == fresh.errors
    np.testing.assert_array_equal(matrix, fresh.matrix(["morgan", "descriptors"]))


def test_overlapping_shards_give_each_molecule_once(folder):
    for texts in (["C", "N"], ["N", "O"]):  # as two processes would write them side by side
        cache.save("morgan", cache.keys_of(texts), parts.compute(["morgan"], texts)["morgan"])
    cells = ["O", "N", "C"]
    np.testing.assert_array_equal(read(cells).matrix(["morgan"]), read(cells, cache=False).matrix(["morgan"]))


def test_a_key_that_ends_in_zero_bytes_is_found(folder):
    keys = np.frombuffer(b"a" * 14 + b"\0\0" + b"a" * 15 + b"\0", "S16")
    cache.save("morgan", keys, parts.compute(["morgan"], ["C", "N"])["morgan"])
    [(positions, _)] = cache.load("morgan", keys[::-1])
    assert positions.tolist() == [1, 0]


@pytest.mark.parametrize("target", ["aucraft.data.molecules.cache.VERSION", "rdkit.__version__"])
def test_another_featuriser_or_rdkit_has_its_own_cache(computed, monkeypatch, target):
    read(["C"])
    monkeypatch.setattr(target, "other")
    read(["C"])
    assert computed == [("checked", "C")] * 2


def flipped(content, share):
    place = int(share * (len(content) - 1))
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-9],
    "zeros": lambda content: bytes(len(content)),
    "length": lambda content: flipped(content, 0),
    "header": lambda content: content.replace(b"keys", b"kegs"),
    "type": lambda content: content.replace(b"U8", b"I8"),
    "middle": lambda content: flipped(content, 0.5),
    "end": lambda content: flipped(content, 1),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_is_rebuilt(folder, damage):
    expected = read(SMILES).matrix(["morgan"])
    sound = {path: path.read_bytes() for path in folder.rglob("*.safetensors")}
    assert len(sound) == 2
    for path, content in sound.items():
        path.write_bytes(damage(content))
    np.testing.assert_array_equal(read(SMILES).matrix(["morgan"]), expected)
    assert {path: path.read_bytes() for path in folder.rglob("*.safetensors")} == sound


def test_an_unwritable_cache_is_no_error(folder):
    folder.write_text("a file where the folder should be")
    assert read(["CCO"]).matrix(["morgan"]).sum() == 6


def test_without_the_cache_nothing_is_written(folder):
    read(SMILES, cache=False).inputs("ml-mpnn")
    assert not folder.exists()


def test_workers_give_what_one_process_gives(monkeypatch):
    names = [name for name in parts.RECIPES if name != parts.CHECKED]
    expected = featurise.featurise(names, SMILES, cache=False)
    started, executor = [], featurise.loky.ProcessPoolExecutor
    monkeypatch.setattr(featurise.loky, "cpu_count", lambda: 2)
    monkeypatch.setattr(
        featurise.loky, "ProcessPoolExecutor", lambda n, **rest: started.append(n) or executor(n, **rest)
    )
    monkeypatch.setattr(featurise, "_WORK_PER_WORKER", 1)
    monkeypatch.setattr(featurise, "_TASK", 5)
    for name, part in featurise.featurise(names, SMILES, cache=False).items():
        for column, ragged in part.items():
            np.testing.assert_array_equal(ragged.values, expected[name][column].values)
            np.testing.assert_array_equal(ragged.counts, expected[name][column].counts)
    assert started == [2]


def test_workers_import_nothing_heavy():
    script = """
import sys
from aucraft.data.molecules import parts
assert "rdkit" not in sys.modules
parts.compute([name for name in parts.RECIPES if name != parts.CHECKED], ["CCO"])
print(sorted({"torch", "pandas", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
