"""A column of SMILES, and the features that are computed from it as models ask for them."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from aucraft.config import Record
from aucraft.data.molecules import descriptors, fingerprints
from aucraft.data.molecules.featurise import featurise
from aucraft.data.molecules.parts import CHECKED, VERSION
from aucraft.data.molecules.ragged import Part, take
from aucraft.errors import InputError, suggest

if TYPE_CHECKING:
    from aucraft.batches import Inputs
    from aucraft.data.source import Source

BLOCKS = {**fingerprints.WIDTHS, "descriptors": len(descriptors.NAMES)}
"""The blocks of `MoleculeFeatures.matrix`, and their numbers of columns."""
DEFAULT_BLOCKS = ("morgan", "fcfp", "maccs", "descriptors")
"""The blocks that the MLP reads."""

_PARTS = {
    "gine": ("graphs",),
    "gine+descriptors": ("graphs", "descriptors"),
    "mpnn": ("graphs",),
    "ml-mpnn": ("graphs", "trees", "descriptors"),
    "mlp": DEFAULT_BLOCKS,
}
_Key = TypeVar("_Key", bound=Hashable)


class MoleculeReader(Record):
    """Reads one column of SMILES."""

    kind: Literal["molecules"] = "molecules"
    column: str
    version: int = VERSION
    """The featuriser that a model was trained with."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def describe(self) -> dict[str, str]:
        return {self.column: "molecules (SMILES)"}

    def read(self, source: "Source", *, cache: bool = True) -> "MoleculeFeatures":
        """Check every SMILES. With `cache=False`, the disk is neither read nor written."""
        if self.version != VERSION:
            remedy = "Upgrade aucraft." if self.version > VERSION else "Fit the model again."
            raise InputError(
                f"The model reads molecules with featuriser {self.version}, "
                f"but this aucraft has featuriser {VERSION}. {remedy}"
            )
        cells = source.frame[source.column(self.column)]
        pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
        return MoleculeFeatures(["" if missing else str(cell) for cell, missing in pairs], cache=cache)


class MoleculeFeatures:
    """The molecules of some rows. Each part is computed once per molecule, when it is first needed."""

    categorical: tuple[int, ...] = ()

    def __init__(self, smiles: Iterable[str], *, cache: bool = True) -> None:
        texts, text_of_row = _distinct(text.strip() for text in smiles)
        texts = texts or [""]  # a table without rows still has parts of the right shape
        checked = featurise([CHECKED], texts, cache=cache)[CHECKED]
        reasons = checked["error"].texts()
        self.errors = {row: reasons[text] for row, text in enumerate(text_of_row.tolist()) if reasons[text]}
        # Rejected rows share the molecule without atoms, so that no part needs a special case for them.
        self._smiles, molecule_of_text = _distinct(checked["smiles"].texts())
        self._molecules = molecule_of_text[text_of_row]
        self._cache = cache
        self._parts: dict[str, Part] = {}

    def __len__(self) -> int:
        return len(self._molecules)

    def parts(self, names: Sequence[str]) -> dict[str, Part]:
        """These parts, with a row per distinct molecule. Once computed, they are kept and pickled."""
        if lacking := [name for name in dict.fromkeys(names) if name not in self._parts]:
            self._parts |= featurise(lacking, self._smiles, cache=self._cache)
        return {name: self._parts[name] for name in names}

    def inputs(self, model: str) -> "Inputs":
        from aucraft.data.molecules.inputs import INPUTS

        if model not in _PARTS:
            raise InputError(
                f"The model {model!r} cannot read molecules. Use auto, gine, mpnn, ml-mpnn or mlp."
            )
        return INPUTS[model](self._molecules, self.parts(_PARTS[model]))

    def matrix(self, blocks: Sequence[str] = DEFAULT_BLOCKS, rows: Any = None) -> np.ndarray:
        """The blocks side by side, as raw counts and values, for all rows or those at the given positions."""
        for block in blocks:
            if block not in BLOCKS:
                raise InputError(f"There is no feature block {block!r}. {suggest(block, BLOCKS)}")
        molecules = self._molecules if rows is None else self._molecules[np.asarray(rows)]
        parts = self.parts(blocks)
        matrix = np.zeros((len(molecules), sum(BLOCKS[block] for block in blocks)), np.float32)
        start = 0
        for block in blocks:
            part, columns = take(parts[block], molecules), matrix[:, start : start + BLOCKS[block]]
            if block == "descriptors":
                columns[:] = part["values"].values
            else:
                columns[part["columns"].owners(), part["columns"].values] = part["counts"].values
            start += BLOCKS[block]
        return matrix

    def identities(self) -> np.ndarray:
        """An integer per row, shared by all spellings of one molecule."""
        return self._rejected_apart(self._molecules)

    def scaffolds(self) -> np.ndarray:
        """An integer per row, shared by molecules with one Murcko scaffold. Having no ring is one."""
        _, groups = _distinct(self.parts(["scaffolds"])["scaffolds"]["smiles"].texts())
        return self._rejected_apart(groups[self._molecules])

    def fingerprint(self) -> str:
        lines = [f"molecules {VERSION}", *(self._smiles[molecule] for molecule in self._molecules.tolist())]
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def _rejected_apart(self, groups: np.ndarray) -> np.ndarray:
        """The groups numbered by their first rows, with each rejected row in a group of its own."""
        return _distinct(~row if row in self.errors else group for row, group in enumerate(groups.tolist()))[
            1
        ]


def _distinct(values: Iterable[_Key]) -> tuple[list[_Key], np.ndarray]:
    """The distinct values in order of appearance, and the position of each value among them."""
    numbers: dict[_Key, int] = {}
    positions = np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int64)
    return list(numbers), positions
