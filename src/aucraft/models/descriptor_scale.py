"""Molecule descriptors mapped to [0, 1] by their distribution over the training rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aucraft.batches import Inputs

DESCRIPTORS = 200
_KNOTS = 32
_MOST_ROWS = 50_000  # more would not move a knot


class DescriptorScale(nn.Module):
    """A piecewise-linear CDF for each column. Ties get their middle rank, and a missing value gets 0."""

    knots: Tensor
    levels: Tensor

    def __init__(self, columns: int = DESCRIPTORS) -> None:
        super().__init__()
        self.register_buffer("knots", torch.zeros(columns, _KNOTS))
        self.register_buffer("levels", torch.full((columns, _KNOTS), 0.5))

    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        batches: Any = map(inputs.batch, rows[:: len(rows) // _MOST_ROWS + 1].split(1024))
        self.fit(torch.cat([batch.descriptors for batch in batches]))

    def fit(self, values: Tensor) -> None:
        knots, levels = np.zeros(self.knots.shape), np.full(self.knots.shape, 0.5)
        for column, cells in enumerate(values.T.numpy()):
            known = np.sort(cells[~np.isnan(cells)])
            if not len(known):
                continue
            points = np.unique(known)
            if len(points) > _KNOTS:
                points = np.unique(known[np.linspace(0, len(known) - 1, _KNOTS).round().astype(int)])
            points = np.pad(points, (0, _KNOTS - len(points)), mode="edge")
            knots[column] = points
            levels[column] = (known.searchsorted(points) + known.searchsorted(points, "right")) / (
                2 * len(known)
            )
        self.knots.copy_(torch.from_numpy(knots))
        self.levels.copy_(torch.from_numpy(levels))

    def forward(self, values: Tensor) -> Tensor:
        columns = values.T.contiguous().to(self.knots.dtype)
        upper = torch.searchsorted(self.knots, columns, right=True).clamp_(1, _KNOTS - 1)
        lower = upper - 1
        start = self.knots.gather(1, lower)
        span = (self.knots.gather(1, upper) - start).clamp_min_(1e-30)
        share = ((columns - start) / span).clamp_(0, 1)
        return self.levels.gather(1, lower).lerp_(self.levels.gather(1, upper), share).nan_to_num_(0.0).T
