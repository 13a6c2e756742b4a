"""SMILES as users write them."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import Descriptors, MACCSkeys, rdFingerprintGenerator

from aucraft.data.molecules import BLOCKS, MoleculeFeatures, MoleculeReader, descriptors, reader
from aucraft.data.source import Source
from aucraft.errors import InputError
from tests.molecules.examples import SMILES, read

REFUSED = {
    "empty": ("", "empty"),
    "blank": ("  ", "empty"),
    "none": (None, "empty"),
    "nan": (np.nan, "empty"),
    "word": ("aspirin", "cannot parse"),
    "number": (12.5, "cannot parse"),
    "open ring": ("C1CC", "cannot parse"),
    "valence": ("C(C)(C)(C)(C)C", "valence"),
    "aromatic": ("c1cccc1", "kekulize"),
    "inner space": ("CC O", "space"),
    "two lines": ("CC\nO", r"'\n'"),
    "Cyrillic O": ("CC\u041e", r"'\u041e'"),
    "long": ("C" * 1_000_000, "1,000,000 characters; the limit is 10,000"),
    "atoms": ("C" * 1001, "1,001 atoms; the limit is 1,000"),
    "rings": ("C1CC1" * 101, "101 rings; the limit is 100"),
    "neighbours": ("[Fe]" + "(C)" * 101, "101 neighbours; the limit is 100"),
}


@pytest.mark.parametrize(("cell", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_bad_cell_keeps_its_place_and_gets_a_reason(cell, reason, capfd):
    features = read(pd.Series(["CCO", cell, "CCN", cell], dtype=object))
    assert len(features) == 4
    assert list(features.errors) == [1, 3]
    assert reason in features.errors[1]
    assert features.identities().tolist() == [0, 1, 2, 3]
    assert features.scaffolds().tolist() == [0, 1, 0, 2]
    np.testing.assert_array_equal(features.matrix()[[0, 2]], read(["CCO", "CCN"]).matrix())
    assert capfd.readouterr() == ("", "")


def test_molecules_at_the_limits_are_read():
    assert not read(["C" * 1000, "C1CC1" * 100, "[Fe]" + "(C)" * 100]).errors


@pytest.mark.parametrize("cells", [[], ["?", ""]])
def test_a_table_without_a_usable_row(cells):
    features = read(cells)
    assert features.matrix().shape == (len(cells), 3439)
    assert len(features.scaffolds()) == len(features.errors) == len(cells)
    assert features.inputs("ml-mpnn").network == "ml-mpnn"


@pytest.mark.parametrize(
    "spellings",
    [
        ["CCO", "OCC", " C(O)C\t", "\xa0CCO", "[H]OC([H])([H])C", "[CH3:1][CH2:2]O", "CCO |$a;b;c$|"],
        ["Oc1ccccc1", "C1=CC=CC=C1O"],
        ["[Na+].[Cl-]", "[Cl-].[Na+]"],
        ["C/C=C/C", "C\\C=C\\C"],
        ["CC(C)O", "[CH3:1][C@H]([CH3:2])O"],
    ],
)
def test_spellings_of_one_molecule_are_one_example(spellings):
    features = read(spellings)
    assert not features.errors
    assert set(features.identities()) == {0}
    assert len({read([spelling]).fingerprint() for spelling in spellings}) == 1


@given(st.integers(1, 10**6))
def test_any_atom_order_gives_the_same_molecules(seed):
    shuffled = [
        Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(text), 1, randomSeed=seed)[0] for text in SMILES
    ]
    identities = MoleculeFeatures(SMILES + shuffled, cache=False).identities()
    assert identities.tolist() == 2 * list(range(len(SMILES)))  # mirror images stay apart


@given(st.text("CNOcn()[]=#@+-.12%:/\\H* |", max_size=12))
def test_any_text_is_read_or_refused(text):
    features = MoleculeFeatures([text], cache=False)
    assert features.errors or features.matrix(["morgan"]).sum() > 0


def test_scaffolds_ignore_side_chains_and_chirality():
    decalins = ["C1CC[C@H]2CCCC[C@H]2C1", "C1CC[C@H]2CCCC[C@@H]2C1"]
    features = read(["Cc1ccccc1", "CCO", "c1ccccc1CCN", "c1ccncc1", "CCCC", *decalins])
    assert features.scaffolds().tolist() == [0, 1, 0, 2, 1, 3, 3]


def test_the_fingerprint_follows_the_molecules_and_their_order():
    tables = [["CCO", "CCN"], ["CCN", "CCO"], ["CCO", "CCN", "CCN"], ["CCO", ""], ["CCO"]]
    assert len({read(cells).fingerprint() for cells in tables}) == len(tables)


def test_matrix_blocks_are_rdkits():
    features, molecules = read(SMILES), [Chem.MolFromSmiles(Chem.CanonSmiles(text)) for text in SMILES]
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    expected = {
        "morgan": [morgan.GetCountFingerprintAsNumPy(molecule) for molecule in molecules],
        "maccs": [list(MACCSkeys.GenMACCSKeys(molecule)) for molecule in molecules],
    }
    for block, values in expected.items():
        np.testing.assert_array_equal(features.matrix([block]), values)
    described = features.matrix(["descriptors"])
    assert len(set(descriptors.NAMES)) == described.shape[1] == 200
    assert not np.isinf(described).any()
    assert not np.isnan(described[:12]).any()
    for name in ("MolWt", "TPSA", "MolLogP", "fr_ether"):
        values = [getattr(Descriptors, name)(molecule) for molecule in molecules]
        np.testing.assert_allclose(described[:, descriptors.NAMES.index(name)], values, rtol=1e-6, atol=1e-9)


def test_fcfp_sees_roles_and_atom_pairs_count_pairs():
    features = read(["Clc1ccccc1", "Brc1ccccc1"])
    np.testing.assert_array_equal(*features.matrix(["fcfp"]))
    assert not np.array_equal(*features.matrix(["morgan"]))
    assert features.matrix(["atom-pairs"]).sum(axis=1).tolist() == [7 * 6 / 2] * 2


def test_matrix_takes_blocks_and_rows_in_the_order_asked():
    features, blocks = read(SMILES), list(BLOCKS)[::-1]
    matrix = features.matrix(blocks, rows=[5, 0, 5])
    assert matrix.dtype == np.float32
    np.testing.assert_array_equal(
        matrix, np.hstack([features.matrix([block]) for block in blocks])[[5, 0, 5]]
    )


def test_descriptors_that_fail_or_overflow(monkeypatch):
    functions = [lambda _: 1 / 0, lambda _: np.inf, lambda _: 1e300, lambda _: 2.0]
    monkeypatch.setattr(descriptors, "_functions", lambda: functions)
    values = descriptors.descriptors(Chem.MolFromSmiles("C"))["values"]
    np.testing.assert_allclose(values[0, :4], [np.nan, np.nan, 1e12, 2])


def test_features_are_pickled_with_their_parts(monkeypatch):
    features = read(SMILES)
    matrix = features.matrix(["morgan"])
    monkeypatch.delattr(reader, "featurise")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(features)).matrix(["morgan"]), matrix)


def test_the_reader_is_a_record():
    stored = MoleculeReader(column="mol").model_dump(mode="json")
    assert stored == {"kind": "molecules", "column": "mol", "version": 1}
    assert MoleculeReader.parse(stored).columns == ("mol",)
    assert MoleculeReader.parse(stored).describe() == {"mol": "molecules (SMILES)"}


def test_mistakes_name_their_remedy(monkeypatch):
    source = Source("new.csv", pd.DataFrame({"smile": ["C"]}))
    with pytest.raises(InputError, match=r"new\.csv has no column 'smiles'\. Did you mean 'smile'"):
        MoleculeReader(column="smiles").read(source)
    with pytest.raises(InputError, match="Upgrade aucraft"):
        MoleculeReader(column="smile", version=2).read(source)
    with pytest.raises(InputError, match="'resnet20' cannot read molecules"):
        read(["C"]).inputs("resnet20")
    with pytest.raises(InputError, match="Did you mean 'morgan'"):
        read(["C"]).matrix(["morgen"])
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(InputError, match=r"pip install .*\[molecules\]"):
        read(["C"])
