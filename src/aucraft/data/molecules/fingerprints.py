"""Fingerprints, as the columns that are not zero and their counts."""

from functools import cache
from typing import Any

import numpy as np

WIDTHS = {"morgan": 2048, "fcfp": 1024, "maccs": 167, "atom-pairs": 1024}


def fingerprint(block: str, molecule: Any) -> dict[str, np.ndarray]:
    if block == "maccs":
        from rdkit.Chem import rdMolDescriptors

        columns = np.array(rdMolDescriptors.GetMACCSKeysFingerprint(molecule).GetOnBits())
        counts = np.ones(len(columns))
    else:
        dense = _generator(block).GetCountFingerprintAsNumPy(molecule)
        columns = dense.nonzero()[0]
        counts = dense[columns].clip(max=np.iinfo(np.uint16).max)
    return {"columns": columns.astype(np.uint16), "counts": counts.astype(np.uint16)}


@cache
def _generator(block: str) -> Any:
    from rdkit.Chem import rdFingerprintGenerator as generators

    if block == "atom-pairs":
        return generators.GetAtomPairGenerator(fpSize=WIDTHS[block])
    roles = generators.GetMorganFeatureAtomInvGen() if block == "fcfp" else None
    return generators.GetMorganGenerator(radius=2, fpSize=WIDTHS[block], atomInvariantsGenerator=roles)
