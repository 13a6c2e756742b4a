"""Atoms and bonds as one integer each, and the papers' feature vectors that those integers stand for."""

from functools import cache
from typing import Any

import numpy as np

ATOM_FEATURES = 133
BOND_FEATURES = 14

# Each one-hot block has a last slot for all other values.
_ATOM_BLOCKS = (
    tuple(range(1, 101)),  # atomic number
    tuple(range(6)),  # degree, hydrogens included
    (-1, -2, 1, 2, 0),  # formal charge
    tuple(range(4)),  # chiral tag
    tuple(range(5)),  # hydrogens
    ("SP", "SP2", "SP3", "SP3D", "SP3D2"),
)
_BOND_TYPES = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_STEREO = tuple(range(6))
_MASSES = 1_000_000  # in thousandths of a dalton
_ATOM_SHAPE = (*(len(block) + 1 for block in _ATOM_BLOCKS), 2, _MASSES)
_BOND_SHAPE = (len(_BOND_TYPES) + 1, 2, 2, len(_STEREO) + 1)


def graph(molecule: Any) -> dict[str, np.ndarray]:
    """A code per atom, and (first atom, second atom, code) per bond."""
    atoms = [
        _atom_code(
            atom.GetAtomicNum(),
            atom.GetTotalDegree(),
            atom.GetFormalCharge(),
            atom.GetChiralTag(),
            atom.GetTotalNumHs(),
            atom.GetHybridization(),
            atom.GetIsAromatic(),
            atom.GetMass(),
        )
        for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    ]
    bonds = [
        (
            bond.GetBeginAtomIdx(),
            bond.GetEndAtomIdx(),
            _bond_code(bond.GetBondType(), bond.GetIsConjugated(), bond.IsInRing(), bond.GetStereo()),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    return {"atoms": np.array(atoms, np.int64), "bonds": np.array(bonds, np.int16).reshape(-1, 3)}


def atom_features(codes: np.ndarray) -> np.ndarray:
    *slots, aromatic, mass = np.unravel_index(codes, _ATOM_SHAPE)
    blocks = [np.eye(size)[slot] for size, slot in zip(_ATOM_SHAPE, slots, strict=False)]
    return np.column_stack([*blocks, aromatic, mass / 100_000]).astype(np.float32)


def bond_features(codes: np.ndarray) -> np.ndarray:
    kind, conjugated, in_ring, stereo = np.unravel_index(codes, _BOND_SHAPE)
    kinds = np.eye(_BOND_SHAPE[0])[kind, :-1]  # the papers have no slot for other types, such as dative
    columns = [np.zeros(len(codes)), kinds, conjugated, in_ring, np.eye(_BOND_SHAPE[-1])[stereo]]
    return np.column_stack(columns).astype(np.float32)


@cache
def _atom_code(
    element: int, degree: int, charge: int, tag: Any, hydrogens: int, hybrid: Any, aromatic: bool, mass: float
) -> int:
    slots = map(_slot, (element, degree, charge, int(tag), hydrogens, str(hybrid)), _ATOM_BLOCKS)
    return int(
        np.ravel_multi_index((*slots, int(aromatic), min(round(mass * 1000), _MASSES - 1)), _ATOM_SHAPE)
    )


@cache
def _bond_code(kind: Any, conjugated: bool, in_ring: bool, stereo: Any) -> int:
    slots = (_slot(str(kind), _BOND_TYPES), int(conjugated), int(in_ring), _slot(int(stereo), _STEREO))
    return int(np.ravel_multi_index(slots, _BOND_SHAPE))


def _slot(value: object, choices: tuple[object, ...]) -> int:
    return choices.index(value) if value in choices else len(choices)
