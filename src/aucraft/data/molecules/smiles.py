"""Checking a SMILES, and the one spelling of its molecule that all features are taken from."""

from typing import Any

from aucraft.errors import InputError

MAX_LENGTH = 10_000
MAX_ATOMS = 1_000
MAX_RINGS = 100
MAX_NEIGHBOURS = 100


def canonical(text: str) -> str:
    """The canonical SMILES, or an InputError whose message is the reason that there is none.

    Chiral tags, bond stereo, ring perception and ties in the junction tree all depend on the order of
    the atoms. Reading every molecule back from this spelling gives it one order.
    """
    from rdkit import Chem

    if not text:
        raise InputError("the SMILES is empty")
    if len(text) > MAX_LENGTH:
        raise InputError(f"the SMILES has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    if not (text.isascii() and text.isprintable()):  # RDKit would read up to it, and ignore the rest
        stray = next(letter for letter in text if not (letter.isascii() and letter.isprintable()))
        raise InputError(f"invalid SMILES: it holds the character {stray!a}")
    if len(text) > 200:  # a ring or a neighbour takes two characters, so a shorter text is within the limits
        _check_size(_parse(text, sanitize=False))
    molecule = _parse(text, remove_hydrogens=True)
    if molecule is None or not molecule.GetNumAtoms():
        raise InputError(f"invalid SMILES: {_fault(text)}")
    if ":" in text or "|" in text:  # atom-map numbers are labels, not chemistry
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
        molecule = _parse(Chem.MolToSmiles(molecule), remove_hydrogens=True) or molecule
    smiles: str = Chem.MolToSmiles(molecule)
    if smiles != text and molecule_of(smiles) is None:
        raise InputError("invalid SMILES: RDKit cannot read back its own spelling of this molecule")
    return smiles


def molecule_of(smiles: str) -> Any:
    """The RDKit molecule of a canonical SMILES."""
    return _parse(smiles)


def scaffold(molecule: Any) -> str:
    """The Murcko scaffold without chirality. It is empty for a molecule without rings."""
    from rdkit import Chem
    from rdkit.Chem.Scaffolds import MurckoScaffold

    try:
        return str(MurckoScaffold.MurckoScaffoldSmiles(mol=molecule, includeChirality=False))
    except (ValueError, RuntimeError):  # pruning left an impossible valence, as in some metal complexes
        return str(Chem.MolToSmiles(molecule, isomericSmiles=False))


def _parse(text: str, *, sanitize: bool = True, remove_hydrogens: bool = False) -> Any:
    from rdkit import Chem

    options = Chem.SmilesParserParams()
    options.sanitize = sanitize
    options.removeHs = remove_hydrogens
    options.parseName = False  # or "CC O" would be ethane, by the name of O
    try:
        return Chem.MolFromSmiles(text, options)
    except (ValueError, RuntimeError):
        return None


def _check_size(sketch: Any) -> None:
    """Refuse a huge molecule before ring perception, which is the slow step."""
    from rdkit import Chem

    if sketch is None:
        return
    atoms = sketch.GetNumAtoms()
    if atoms > MAX_ATOMS:
        raise InputError(f"the molecule has {atoms:,} atoms; the limit is {MAX_ATOMS:,}")
    rings = sketch.GetNumBonds() - atoms + len(Chem.GetMolFrags(sketch))
    if rings > MAX_RINGS:
        raise InputError(f"the molecule has {rings:,} rings; the limit is {MAX_RINGS:,}")
    neighbours = max((sketch.GetAtomWithIdx(atom).GetDegree() for atom in range(atoms)), default=0)
    if neighbours > MAX_NEIGHBOURS:
        raise InputError(f"an atom has {neighbours:,} neighbours; the limit is {MAX_NEIGHBOURS:,}")


def _fault(text: str) -> str:
    from rdkit import Chem

    sketch = _parse(text, sanitize=False)
    if sketch is None:
        return "it holds a space" if " " in text else "RDKit cannot parse it"
    problems = Chem.DetectChemistryProblems(sketch)
    return " ".join(problems[0].Message().split())[:200] if problems else "RDKit rejects it"
