"""Molecules that between them have every kind of atom, bond and cluster, and ways to feed them to networks."""

import pandas as pd
import torch

from aucraft import models
from aucraft.data.molecules import MoleculeReader
from aucraft.data.source import Source

MODELS = ["gine", "gine+descriptors", "mpnn", "ml-mpnn", "mlp"]
WITHOUT_BONDS = ["C", "[Na+].[Cl-]", "[He]", "O.O.[Zn+2]"]
SMILES = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1c(=O)c2c(ncn2C)n(C)c1=O",
    "C[C@H](N)C(=O)O",
    "C[C@@H](N)C(=O)O",
    "C/C=C/C(=O)N",
    "C/C=C\\C(=O)N",
    "CC(C)(C)C#N",
    "CN1CC[C@]23c4c5ccc(O)c4O[C@H]2[C@@H](O)C=C[C@H]3[C@H]1C5",  # morphine: bridged
    "C1C2CC3CC1CC(C2)C3",  # adamantane
    "C12C3C4C1C5C2C3C45",  # cubane
    "c1cc2ccc3cccc4ccc(c1)c2c34",  # pyrene: three rings at one atom
    "C1CCC2(CC1)OCCO2",
    "C[C@H]1CC[C@@H](O)CC1",
    "CC(=O)[O-].[Na+]",
    "[13CH3][N+](=O)[O-]",
    "[2H]C([2H])([2H])S(=O)(=O)F",
    "[NH3]->[Pt](<-[NH3])(Cl)Cl",
    "FS(F)(F)(F)(F)F",
    "*c1ccc[se]1",
    "[Fe+3].CCO",
    *WITHOUT_BONDS,
]


def read(cells, **options):
    source = Source("molecules.csv", pd.DataFrame({"SMILES": cells}))
    return MoleculeReader(column="smiles").read(source, **options)


def prepared(inputs, rows, **arguments):
    torch.manual_seed(0)
    network = models.build(
        inputs.network, **{"outputs": 1, "width": 16, "dropout": 0.0, **inputs.sizes, **arguments}
    )
    network.prepare(inputs, torch.as_tensor(rows))
    return network
