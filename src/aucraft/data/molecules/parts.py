"""The parts that can be computed for a molecule. Worker processes run `compute`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aucraft.data.molecules.descriptors import descriptors
from aucraft.data.molecules.fingerprints import fingerprint
from aucraft.data.molecules.graphs import graph
from aucraft.data.molecules.junction import junction_tree
from aucraft.data.molecules.ragged import Part, Ragged, from_text
from aucraft.data.molecules.smiles import canonical, molecule_of, scaffold
from aucraft.errors import InputError

VERSION = 1
"""Of the featuriser. Saved models and the cache carry it, so it rises whenever any part's values change."""

CHECKED = "checked"
"""The part that is made from the user's own text. All others are made from the canonical SMILES in it."""


class Recipe(NamedTuple):
    make: Callable[[Any], dict[str, np.ndarray]]
    cost: int  # roughly, in units of parsing one SMILES; it decides whether workers are worth starting


def _check(text: str) -> dict[str, np.ndarray]:
    try:
        return {"smiles": from_text(canonical(text)), "error": from_text("")}
    except InputError as error:
        return {"smiles": from_text(""), "error": from_text(str(error))}


RECIPES = {
    CHECKED: Recipe(_check, 2),
    "scaffolds": Recipe(lambda molecule: {"smiles": from_text(scaffold(molecule))}, 1),
    "graphs": Recipe(graph, 1),
    "trees": Recipe(junction_tree, 1),
    "morgan": Recipe(partial(fingerprint, "morgan"), 1),
    "fcfp": Recipe(partial(fingerprint, "fcfp"), 2),
    "maccs": Recipe(partial(fingerprint, "maccs"), 7),
    "atom-pairs": Recipe(partial(fingerprint, "atom-pairs"), 1),
    "descriptors": Recipe(descriptors, 14),
}


def compute(names: Sequence[str], texts: Sequence[str]) -> dict[str, Part]:
    """The named parts of at least one molecule, each of which is parsed once."""
    from rdkit import Chem, rdBase

    rows: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in names}
    with rdBase.BlockLogs():
        for text in texts:
            molecule = None if CHECKED in names else molecule_of(text)
            for name in names:
                # RDKit leaves results on the molecule. A copy keeps each part independent of the others.
                rows[name].append(RECIPES[name].make(text if name == CHECKED else Chem.Mol(molecule)))
    return {
        name: {column: Ragged.of([row[column] for row in made]) for column in made[0]}
        for name, made in rows.items()
    }
