"""From a column of SMILES to graphs, fingerprints and descriptors.

Worker processes import this package, so nothing here imports torch, pandas or RDKit before it needs them.
"""

from aucraft.data.molecules.reader import BLOCKS, DEFAULT_BLOCKS, MoleculeFeatures, MoleculeReader

__all__ = ["BLOCKS", "DEFAULT_BLOCKS", "MoleculeFeatures", "MoleculeReader"]
