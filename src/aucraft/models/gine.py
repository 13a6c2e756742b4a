"""GINE (Hu et al., 2020), as the AUROC and SOAP papers use it."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aucraft.batches import GINEBatch, Inputs
from aucraft.models.base import Network
from aucraft.models.descriptor_scale import DESCRIPTORS, DescriptorScale
from aucraft.models.graph_layers import MLP, drop, linked_sum, mean


class GINE(Network):
    """Three layers of x_i <- Lin((1 + eps) x_i + sum_j ReLU(x_j + e_ji)), then an MLP on the mean atom.

    With `descriptors`, which the papers' network lacks, that MLP also reads the molecule's descriptors.
    """

    def __init__(
        self,
        *,
        outputs: int = 1,
        width: int = 32,
        dropout: float = 0.0,
        atom_features: int = 133,
        bond_features: int = 14,
        descriptors: bool = False,
    ) -> None:
        super().__init__()
        self.first_bonds = nn.Linear(bond_features, atom_features)
        self.later_bonds = nn.Linear(atom_features, width)
        self.layers = nn.ModuleList(nn.Linear(size, width) for size in (atom_features, width, width))
        self.eps = nn.Parameter(torch.zeros(3))
        self.dropout = dropout
        self.scale = DescriptorScale() if descriptors else None
        self.head = MLP(width + DESCRIPTORS * descriptors, width, outputs, dropout)

    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        if self.scale is not None:
            self.scale.prepare(inputs, rows)

    def forward(self, batch: GINEBatch) -> Tensor:
        first, second, third = cast(list[nn.Linear], self.layers)
        own = (1 + self.eps).unbind()
        ports, table = batch.ports, batch.atom_table

        # The first layer's Lin is applied to the few distinct terms of its sum, not to every atom.
        bonds = self.first_bonds(batch.bond_table)
        pairs = (table.index_select(0, ports.pair_atoms) + bonds.index_select(0, ports.pair_bonds)).relu_()
        selves = first(own[0] * table)
        atoms = linked_sum(torch.cat([selves, F.linear(pairs, first.weight)]), ports.first).relu()
        atoms = drop(atoms, self.dropout, self.training)

        port_bonds = linked_sum(self.later_bonds(bonds), batch.port_bonds)

        def gathered(atoms: Tensor, weight: Tensor) -> Tensor:
            messages = (linked_sum(atoms, ports.send) + port_bonds).relu_()
            return torch.addcmul(linked_sum(messages, ports.receive), atoms, weight)

        atoms = second(gathered(atoms, own[1])).relu_()
        molecules = third(mean(gathered(atoms, own[2]), batch.atoms))  # the mean commutes with Lin
        if self.scale is not None:
            molecules = torch.cat([molecules, self.scale(batch.descriptors) - 0.5], dim=1)
        return self.head(molecules)
