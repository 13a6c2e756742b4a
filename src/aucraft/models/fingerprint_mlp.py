"""An MLP on a molecule's fingerprints and descriptors."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aucraft.batches import FingerprintBatch, Inputs
from aucraft.models.base import Network
from aucraft.models.descriptor_scale import DESCRIPTORS, DescriptorScale
from aucraft.models.graph_layers import MLP, drop


class FingerprintMLP(Network):
    """Two hidden layers on log(1 + count) of each fingerprint column and the normalised descriptors.

    Few columns of a fingerprint are set, so the first layer sums those rows of its weight alone.
    """

    def __init__(
        self,
        *,
        fingerprints: int,
        descriptors: int = DESCRIPTORS,
        outputs: int = 1,
        width: int = 128,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        bound = fingerprints**-0.5  # as nn.Linear draws
        self.fingerprints = nn.Parameter(torch.empty(fingerprints, width).uniform_(-bound, bound))
        self.scale = DescriptorScale(descriptors)
        self.descriptors = nn.Linear(descriptors, width)
        self.dropout = dropout
        self.head = MLP(width, width, outputs, dropout)

    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        self.scale.prepare(inputs, rows)

    def forward(self, batch: FingerprintBatch) -> Tensor:
        weights = drop(batch.counts.log1p(), self.dropout, self.training).to(self.fingerprints.dtype)
        hidden = F.embedding_bag(
            batch.columns, self.fingerprints, batch.starts, mode="sum", per_sample_weights=weights
        )
        return self.head((hidden + self.descriptors(self.scale(batch.descriptors) - 0.5)).relu_())
