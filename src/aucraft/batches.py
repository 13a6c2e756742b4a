"""The tensors that pass from packed data to a network."""

from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor


@dataclass
class Batch:
    """A few named tensors that move between devices together."""

    def to(self, device: torch.device) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {
            name: value.to(device) for name, value in values.items() if isinstance(value, Tensor | Batch)
        }
        return replace(self, **moved)


class Inputs(Protocol):
    """Every row of a data set, packed once in the form that one network reads."""

    @property
    def network(self) -> str:
        """The name in `aucraft.models` of the network that reads these batches."""

    @property
    def sizes(self) -> dict[str, Any]:
        """The arguments of that network which depend on the data, as plain JSON values."""

    def batch(self, rows: Tensor) -> Batch | Tensor:
        """These rows, in this order, on the CPU. A row may repeat."""


@dataclass
class TableBatch(Batch):
    numbers: Tensor  # (rows, numeric columns) float32, unscaled; NaN is missing
    categories: Tensor  # (rows, categorical columns) int64; 0 is missing or unknown


@dataclass
class FingerprintBatch(Batch):
    columns: Tensor  # the fingerprint columns that are not zero, row after row
    counts: Tensor  # float32, beside `columns`
    starts: Tensor  # (rows,) where each row begins in those two
    descriptors: Tensor  # (rows, descriptors) float32, unscaled; NaN is missing


@dataclass
class Links(Batch):
    """A sparse matrix of ones, by which each output row is the sum of some input rows.

    It is held by output and again by input, so that the gradient is the same kind of sum as the value.
    """

    inputs: Tensor  # the inputs of output 0, then those of output 1...
    starts: Tensor  # where each output begins in `inputs`
    back_outputs: Tensor  # the outputs of input 0, then those of input 1...
    back_starts: Tensor

    @staticmethod
    def between(outputs: np.ndarray, inputs: np.ndarray, output_count: int, input_count: int) -> "Links":
        """Input `inputs[k]` is added to output `outputs[k]`."""
        order, starts = _grouped(outputs, output_count)
        back_order, back_starts = _grouped(inputs, input_count)
        return Links(*map(torch.from_numpy, (inputs[order], starts, outputs[back_order], back_starts)))

    @staticmethod
    def picking(inputs: np.ndarray, input_count: int) -> "Links":
        """Output k is input `inputs[k]`."""
        return Links(*map(torch.from_numpy, (inputs, np.arange(len(inputs)), *_grouped(inputs, input_count))))

    @staticmethod
    def runs(counts: np.ndarray) -> "Links":
        """Output k is the sum of the next `counts[k]` inputs."""
        owners = np.arange(len(counts)).repeat(counts)
        each = np.arange(len(owners))
        return Links(*map(torch.from_numpy, (each, counts.cumsum() - counts, owners, each)))

    def reversed(self) -> "Links":
        return Links(self.back_outputs, self.back_starts, self.inputs, self.starts)


def _grouped(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The order that puts equal groups together, and where each group then starts."""
    sizes = np.bincount(groups, minlength=count)
    keys = groups.astype(np.uint16) if count <= 2**16 else groups  # NumPy has a radix sort for 16 bits
    return keys.argsort(kind="stable"), sizes.cumsum() - sizes


@dataclass
class Level(Batch):
    """How the atoms, edges or clusters of a batch fall into molecules."""

    totals: Links  # molecules <- rows
    shares: Tensor  # (molecules, 1): 1 / the number of rows
    scales: Tensor  # (rows, 1): 1 / sqrt(the number of rows in the row's molecule)


@dataclass
class Ports(Batch):
    """The distinct messages of a batch, for networks whose message depends on its sender and bond alone.

    A *port* is an atom with one of its kinds of bond; ports are ordered by that kind. Before the first
    layer atoms of one kind are equal, so a *pair* of an atom kind and a bond kind is enough.
    """

    pair_atoms: Tensor  # (pairs,) rows of the atom table
    pair_bonds: Tensor  # (pairs,) rows of the bond table
    first: (
        Links  # atoms <- the atom table followed by the pairs: an atom's own kind, and all that it receives
    )
    send: Links  # ports <- atoms
    receive: Links  # atoms <- ports


@dataclass
class GraphBatch(Batch):
    """Molecules as one graph, with two directed edges a bond. The tables hold each kind's features once."""

    atom_table: Tensor  # (atom kinds, atom features)
    bond_table: Tensor  # (bond kinds, bond features)
    atoms: Level


@dataclass
class GINEBatch(GraphBatch):
    ports: Ports
    port_bonds: Links  # ports <- the bond table
    descriptors: Tensor | None


@dataclass
class MPNNBatch(GraphBatch):
    ports: Ports
    port_counts: list[int]  # ports of each bond kind
    senders: Links  # (molecule, bond kind) cells <- the atom at the start of each such edge


@dataclass
class MultiLevelBatch(GraphBatch):
    edges: Level
    clusters: Level
    atom_kinds: Links  # atoms <- the atom table
    edge_kinds: Links  # edges <- the bond table
    cluster_types: Links  # clusters <- the four types
    sources: Links  # edges <- atoms
    targets: Links  # edges <- atoms
    neighbours: Links  # atoms <- atoms
    members: Links  # clusters <- atoms
    branches: Links  # clusters <- their neighbours in the junction tree
    descriptors: Tensor
