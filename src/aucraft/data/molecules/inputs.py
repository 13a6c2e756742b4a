"""Molecules packed once, and cut into each network's batches by array indexing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aucraft.batches import (
    FingerprintBatch,
    GINEBatch,
    Inputs,
    Level,
    Links,
    MPNNBatch,
    MultiLevelBatch,
    Ports,
)
from aucraft.data.molecules import descriptors, fingerprints
from aucraft.data.molecules.graphs import ATOM_FEATURES, BOND_FEATURES, atom_features, bond_features
from aucraft.data.molecules.junction import CLUSTER_TYPES
from aucraft.data.molecules.ragged import Part, Ragged, take


class _Graphs(NamedTuple):
    """Some molecules as one graph. Each bond is two directed edges; kinds are numbered within the batch."""

    atom_table: Tensor
    bond_table: Tensor
    atoms: Ragged  # the kind of each atom, by molecule
    edge_counts: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    edge_kinds: np.ndarray


class _Packed:
    def __init__(self, molecules: np.ndarray, parts: dict[str, Part]) -> None:
        self._molecules = molecules
        self._descriptors = parts["descriptors"]["values"].values if "descriptors" in parts else None

    def _of(self, rows: Tensor) -> np.ndarray:
        return self._molecules[rows.cpu().numpy()]

    def _described(self, molecules: np.ndarray) -> Any:
        return None if self._descriptors is None else torch.from_numpy(self._descriptors[molecules])


class _PackedGraphs(_Packed):
    """Atoms and bonds come in few kinds, so each is stored as a row number in a small table of features."""

    def __init__(self, molecules: np.ndarray, parts: dict[str, Part]) -> None:
        super().__init__(molecules, parts)
        atoms, bonds = parts["graphs"]["atoms"], parts["graphs"]["bonds"]
        atom_codes, bond_codes = np.unique(atoms.values), np.unique(bonds.values[:, 2])
        self._atom_table, self._bond_table = atom_features(atom_codes), bond_features(bond_codes)
        self._atoms = Ragged(atom_codes.searchsorted(atoms.values), atoms.counts)
        edges = np.stack([bonds.values, bonds.values[:, [1, 0, 2]]], axis=1).reshape(-1, 3)
        edges[:, 2] = bond_codes.searchsorted(edges[:, 2])
        self._edges = Ragged(edges, 2 * bonds.counts)

    @property
    def sizes(self) -> dict[str, Any]:
        return {"atom_features": ATOM_FEATURES, "bond_features": BOND_FEATURES}

    def _graphs(self, molecules: np.ndarray) -> _Graphs:
        atoms, edges = self._atoms.take(molecules), self._edges.take(molecules)
        atom_rows, atom_kinds = _compact(atoms.values, len(self._atom_table))
        bond_rows, edge_kinds = _compact(edges.values[:, 2].astype(np.int64), len(self._bond_table))
        first_atoms = atoms.starts.repeat(edges.counts)
        return _Graphs(
            atom_table=torch.from_numpy(self._atom_table[atom_rows]),
            bond_table=torch.from_numpy(self._bond_table[bond_rows]),
            atoms=Ragged(atom_kinds, atoms.counts),
            edge_counts=edges.counts,
            sources=first_atoms + edges.values[:, 0],
            targets=first_atoms + edges.values[:, 1],
            edge_kinds=edge_kinds,
        )


class GINEInputs(_PackedGraphs):
    network = "gine"

    @property
    def sizes(self) -> dict[str, Any]:
        return {**super().sizes, "descriptors": self._descriptors is not None}

    def batch(self, rows: Tensor) -> GINEBatch:
        molecules = self._of(rows)
        graphs = self._graphs(molecules)
        ports, port_kinds = _ports(graphs)
        return GINEBatch(
            atom_table=graphs.atom_table,
            bond_table=graphs.bond_table,
            atoms=_level(graphs.atoms.counts),
            ports=ports,
            port_bonds=Links.picking(port_kinds, len(graphs.bond_table)),
            descriptors=self._described(molecules),
        )


class MPNNInputs(_PackedGraphs):
    network = "mpnn"

    def batch(self, rows: Tensor) -> MPNNBatch:
        graphs = self._graphs(self._of(rows))
        ports, port_kinds = _ports(graphs)
        kinds = len(graphs.bond_table)
        cells = (np.arange(len(rows)) * kinds).repeat(graphs.edge_counts) + graphs.edge_kinds
        return MPNNBatch(
            atom_table=graphs.atom_table,
            bond_table=graphs.bond_table,
            atoms=_level(graphs.atoms.counts),
            ports=ports,
            port_counts=np.bincount(port_kinds, minlength=kinds).tolist(),
            senders=Links.between(cells, graphs.sources, len(rows) * kinds, len(graphs.atoms.values)),
        )


class MultiLevelInputs(_PackedGraphs):
    network = "ml-mpnn"

    def __init__(self, molecules: np.ndarray, parts: dict[str, Part]) -> None:
        super().__init__(molecules, parts)
        self._trees = parts["trees"]

    def batch(self, rows: Tensor) -> MultiLevelBatch:
        molecules = self._of(rows)
        graphs, trees = self._graphs(molecules), take(self._trees, molecules)
        types, members, branches = trees["types"], trees["members"], trees["branches"]
        atoms, clusters = len(graphs.atoms.values), len(types.values)
        member_atoms = members.values[:, 0] + graphs.atoms.starts.repeat(members.counts)
        member_clusters = members.values[:, 1] + types.starts.repeat(members.counts)
        ends = branches.values + types.starts.repeat(branches.counts)[:, None]
        return MultiLevelBatch(
            atom_table=graphs.atom_table,
            bond_table=graphs.bond_table,
            atoms=_level(graphs.atoms.counts),
            edges=_level(graphs.edge_counts),
            clusters=_level(types.counts),
            atom_kinds=Links.picking(graphs.atoms.values, len(graphs.atom_table)),
            edge_kinds=Links.picking(graphs.edge_kinds, len(graphs.bond_table)),
            cluster_types=Links.picking(types.values.astype(np.int64), CLUSTER_TYPES),
            sources=Links.picking(graphs.sources, atoms),
            targets=Links.picking(graphs.targets, atoms),
            neighbours=Links.between(graphs.targets, graphs.sources, atoms, atoms),
            members=Links.between(member_clusters, member_atoms, clusters, atoms),
            branches=Links.between(ends.ravel(), ends[:, ::-1].ravel(), clusters, clusters),
            descriptors=self._described(molecules),
        )


class FingerprintInputs(_Packed):
    network = "fingerprint-mlp"

    def __init__(self, molecules: np.ndarray, parts: dict[str, Part]) -> None:
        super().__init__(molecules, parts)
        owners, entries, self._width = [], [], 0
        for block in (block for block in fingerprints.WIDTHS if block in parts):
            columns, counts = parts[block]["columns"], parts[block]["counts"]
            owners.append(columns.owners())
            entries.append(np.column_stack([columns.values + self._width, counts.values]))
            self._width += fingerprints.WIDTHS[block]
        owner = np.concatenate(owners)
        self._entries = Ragged(
            np.concatenate(entries)[owner.argsort(kind="stable")],
            np.bincount(owner, minlength=len(columns.counts)),
        )

    @property
    def sizes(self) -> dict[str, Any]:
        return {"fingerprints": self._width, "descriptors": len(descriptors.NAMES)}

    def batch(self, rows: Tensor) -> FingerprintBatch:
        molecules = self._of(rows)
        entries = self._entries.take(molecules)
        columns = entries.values[:, 0].astype(np.int64)
        return FingerprintBatch(
            columns=torch.from_numpy(columns),
            counts=torch.from_numpy(entries.values[:, 1].astype(np.float32)),
            starts=torch.from_numpy(entries.starts),
            descriptors=self._described(molecules),
        )


INPUTS: dict[str, Callable[[np.ndarray, dict[str, Part]], Inputs]] = {
    "gine": GINEInputs,
    "gine+descriptors": GINEInputs,
    "mpnn": MPNNInputs,
    "ml-mpnn": MultiLevelInputs,
    "mlp": FingerprintInputs,
}


def _compact(values: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(values, return_inverse=True)` without its sort, for integers below a small bound."""
    present = np.zeros(bound, bool)
    present[values] = True
    distinct = present.nonzero()[0]
    numbers = np.empty(bound, np.int64)
    numbers[distinct] = np.arange(len(distinct))
    return distinct, numbers[values]


def _level(counts: np.ndarray) -> Level:
    shares = 1 / np.maximum(counts, 1).astype(np.float32)
    return Level(
        totals=Links.runs(counts),
        shares=torch.from_numpy(shares[:, None]),
        scales=torch.from_numpy(np.sqrt(shares).repeat(counts)[:, None]),
    )


def _ports(graphs: _Graphs) -> tuple[Ports, np.ndarray]:
    """The distinct messages of a batch, and the bond kind of each port."""
    kinds = graphs.atoms.values
    atoms, atom_kinds, bond_kinds = len(kinds), len(graphs.atom_table), len(graphs.bond_table)
    ports, port_of_edge = _compact(graphs.edge_kinds * atoms + graphs.sources, bond_kinds * atoms)
    pairs, pair_of_edge = _compact(
        graphs.edge_kinds * atom_kinds + kinds[graphs.sources], bond_kinds * atom_kinds
    )
    port_kinds, port_atoms = np.divmod(ports, max(atoms, 1))
    pair_bonds, pair_atoms = np.divmod(pairs, max(atom_kinds, 1))
    first = Links.between(
        np.concatenate([np.arange(atoms), graphs.targets]),
        np.concatenate([kinds, atom_kinds + pair_of_edge]),
        atoms,
        atom_kinds + len(pairs),
    )
    return Ports(
        pair_atoms=torch.from_numpy(pair_atoms),
        pair_bonds=torch.from_numpy(pair_bonds),
        first=first,
        send=Links.picking(port_atoms, atoms),
        receive=Links.between(graphs.targets, port_of_edge, atoms, len(ports)),
    ), port_kinds
