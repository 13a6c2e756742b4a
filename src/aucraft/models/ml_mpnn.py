"""ML-MPNN (Wang et al., 2022): messages among edges, atoms, junction-tree clusters and the molecule."""

from typing import NamedTuple

from torch import Tensor, nn

from aucraft.batches import Inputs, MultiLevelBatch
from aucraft.models.base import Network
from aucraft.models.descriptor_scale import DESCRIPTORS, DescriptorScale
from aucraft.models.graph_layers import MLP, BatchNorm, linked_sum, mean


class States(NamedTuple):
    edges: Tensor
    atoms: Tensor
    clusters: Tensor
    molecules: Tensor


class Normalisation(nn.Module):
    """Size normalisation below the molecule level, then batch norm on every level."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.edges, self.atoms, self.clusters, self.molecules = (BatchNorm(width) for _ in range(4))

    def forward(self, states: States, batch: MultiLevelBatch) -> States:
        return States(
            self.edges(states.edges * batch.edges.scales),
            self.atoms(states.atoms * batch.atoms.scales),
            self.clusters(states.clusters * batch.clusters.scales),
            self.molecules(states.molecules),
        )


class Layer(nn.Module):
    """One sweep upwards: each level reads the new states of the level below, and the molecule's old one."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()

        def mlp(pieces: int) -> MLP:
            return MLP(pieces * width, width, width, dropout)

        self.edge = mlp(4)
        self.atom_inbox, self.atom = mlp(2), mlp(3)
        self.cluster_members, self.cluster_inbox, self.cluster = mlp(1), mlp(1), mlp(4)
        self.molecule = mlp(4)

    def forward(self, old: States, batch: MultiLevelBatch) -> States:
        edges = self.edge(
            (old.atoms, batch.sources),
            (old.atoms, batch.targets),
            old.edges,
            (old.molecules, batch.edges.totals.reversed()),
        )
        inbox = self.atom_inbox((old.atoms, batch.neighbours), linked_sum(edges, batch.targets.reversed()))
        atoms = self.atom(old.atoms, inbox, (old.molecules, batch.atoms.totals.reversed()))
        clusters = self.cluster(
            self.cluster_members(linked_sum(atoms, batch.members)),
            old.clusters,
            self.cluster_inbox(linked_sum(old.clusters, batch.branches)),
            (old.molecules, batch.clusters.totals.reversed()),
        )
        molecules = self.molecule(
            old.molecules, mean(atoms, batch.atoms), mean(edges, batch.edges), mean(clusters, batch.clusters)
        )
        return States(edges, atoms, clusters, molecules)


class MultiLevelMPNN(Network):
    """Three layers, then an MLP on the molecule's state and its descriptors.

    As in the papers' model, the last normalisation has batch norms for edges, atoms and clusters whose
    outputs nothing reads. They count among the parameters, and never get a gradient.
    """

    def __init__(
        self,
        *,
        outputs: int = 1,
        width: int = 32,
        dropout: float = 0.0,
        atom_features: int = 133,
        bond_features: int = 14,
    ) -> None:
        super().__init__()
        self.edge = MLP(bond_features, width, width, dropout)
        self.atom = MLP(atom_features, width, width, dropout)
        self.cluster = nn.Embedding(4, width)
        self.molecule = MLP(bond_features, width, width, dropout)
        self.layers = nn.ModuleList(Layer(width, dropout) for _ in range(3))
        self.norms = nn.ModuleList(Normalisation(width) for _ in range(3))
        self.last_norm = Normalisation(width)
        self.scale = DescriptorScale()
        self.head = MLP(width + DESCRIPTORS, width, outputs, dropout)

    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        self.scale.prepare(inputs, rows)

    def forward(self, batch: MultiLevelBatch) -> Tensor:
        states = States(
            self.edge.by_kind(batch.bond_table, batch.edge_kinds),
            self.atom.by_kind(batch.atom_table, batch.atom_kinds),
            linked_sum(self.cluster.weight, batch.cluster_types),
            self.molecule(mean(linked_sum(batch.bond_table, batch.edge_kinds), batch.edges)),
        )
        for norm, layer in zip(self.norms, self.layers, strict=True):
            states = layer(norm(states, batch), batch)
        return self.head(self.last_norm.molecules(states.molecules), self.scale(batch.descriptors))
