"""MPNN (Gilmer et al., 2017), as the AUROC and SOAP papers use it: no GRU and no Set2Set."""

import torch
from torch import Tensor, nn

from aucraft.batches import MPNNBatch
from aucraft.models.base import Network
from aucraft.models.graph_layers import MLP, BatchNorm, drop, linked_sum, mean


class EdgeConvolution(nn.Module):
    """x_i <- Lin(x_i) + sum_j x_j M(e_ji), where M is an affine map from a bond to a matrix.

    Bonds come in few kinds, so M is evaluated once per kind. The three methods are this one function, each
    in the order that is cheapest at one depth.
    """

    def __init__(self, inputs: int, outputs: int, bond_features: int) -> None:
        super().__init__()
        self.root = nn.Linear(inputs, outputs)
        bound = bond_features**-0.5  # as nn.Linear draws; its transposed layout is slower at this shape
        self.bond_weight = nn.Parameter(torch.empty(bond_features, inputs * outputs).uniform_(-bound, bound))
        self.bond_bias = nn.Parameter(torch.empty(inputs * outputs).uniform_(-bound, bound))

    def matrices(self, batch: MPNNBatch) -> Tensor:
        """(bond kinds, inputs, outputs)"""
        flat = torch.addmm(self.bond_bias, batch.bond_table, self.bond_weight)
        return flat.unflatten(1, (self.root.in_features, self.root.out_features))

    def of_kinds(self, batch: MPNNBatch) -> Tensor:
        """The layer on the raw atoms, computed once per kind of atom."""
        table, ports, matrices = batch.atom_table, batch.ports, self.matrices(batch)
        products = torch.bmm(table.expand(len(matrices), -1, -1), matrices).flatten(0, 1)
        pairs = products.index_select(0, ports.pair_bonds * len(table) + ports.pair_atoms)
        return linked_sum(torch.cat([self.root(table), pairs]), ports.first)

    def forward(self, atoms: Tensor, batch: MPNNBatch) -> Tensor:
        """The layer on any atom states, with one product per kind of bond."""
        matrices = self.matrices(batch)
        if not batch.port_counts:
            return self.root(atoms) + matrices.sum()  # zero, but every parameter gets its gradient
        blocks = linked_sum(atoms, batch.ports.send).split(batch.port_counts)
        messages = torch.cat(
            [block @ matrix for block, matrix in zip(blocks, matrices.unbind(), strict=True)]
        )
        return self.root(atoms) + linked_sum(messages, batch.ports.receive)

    def pooled(self, atoms: Tensor, batch: MPNNBatch) -> Tensor:
        """Each molecule's mean of the layer's output. The layer is affine, so the mean can come first."""
        matrices, shares = self.matrices(batch).flatten(0, 1), batch.atoms.shares
        sent = linked_sum(atoms, batch.senders).view(len(shares), len(matrices)) * shares
        return self.root(mean(atoms, batch.atoms)) + sent @ matrices


class MPNN(Network):
    """Three edge convolutions, with size and batch normalisation between, then an MLP on the mean atom."""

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
        self.first = EdgeConvolution(atom_features, width, bond_features)
        self.first_norm = BatchNorm(width)
        self.second = EdgeConvolution(width, width, bond_features)
        self.second_norm = BatchNorm(width)
        self.third = EdgeConvolution(width, width, bond_features)
        self.dropout = dropout
        self.head = MLP(width, width, outputs, dropout)

    def forward(self, batch: MPNNBatch) -> Tensor:
        scales = batch.atoms.scales
        atoms = self.first_norm(self.first.of_kinds(batch) * scales).relu_()
        atoms = drop(atoms, self.dropout, self.training)
        atoms = self.second_norm(self.second(atoms, batch) * scales).relu_()
        return self.head(self.third.pooled(atoms, batch))
