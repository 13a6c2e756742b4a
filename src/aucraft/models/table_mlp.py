"""A network for tables: piecewise-linear embeddings, then several MLPs that share their weights.

The embeddings follow Gorishniy et al. 2022, and the ensemble TabM (Gorishniy et al. 2025). Here the members
part only after the first layer, whose cost grows with the number of columns.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from aucraft.batches import Inputs, TableBatch
from aucraft.models.base import Network

_LARGEST = 1e37
_QUANTILE_CELLS = 5_000_000


class NumberEmbedding(nn.Module):
    """Each number as a vector that is linear between the column's quantiles, and flat beyond them.

    It starts as a multiple of the value's normal score, so outliers and units have no effect on it.
    """

    starts: Tensor
    widths: Tensor
    means: Tensor
    rises: Tensor

    def __init__(self, columns: int, bins: int, size: int) -> None:
        super().__init__()
        # A column with few distinct values leaves bins unused: they start above every value.
        self.register_buffer("starts", torch.full((columns, 1, bins), 2 * _LARGEST))
        self.register_buffer("widths", torch.ones(columns, 1, bins))
        self.register_buffer("means", torch.zeros(columns, 1, bins))
        self.register_buffer("rises", torch.zeros(columns, bins, 1))
        self.direction = nn.Parameter(torch.randn(columns, 1, size) * 0.5)
        self.bends = nn.Parameter(torch.zeros(columns, bins, size))
        self.missing = nn.Parameter(torch.zeros(columns, 1, size))

    @torch.no_grad()
    def fit(self, numbers: Tensor) -> None:
        bins = self.starts.shape[-1]
        # Half even and half normal: rare positives tend to sit in the tails.
        even = torch.linspace(0, 1, bins + 1, dtype=torch.float64)
        levels = (even + 2 * torch.special.ndtr(6 * even - 3)) / 3
        self.starts.fill_(2 * _LARGEST)
        for at, column in enumerate(numbers.T):
            values, counts = column[~column.isnan()].clamp(-_LARGEST, _LARGEST).unique(return_counts=True)
            if len(values) < 2:
                continue
            shares = counts.double() / counts.sum()
            knots = torch.arange(len(values))
            if len(values) > bins + 1:
                # Distinct values count as well as rows, or a column of mostly zeros would get two bins.
                knots = torch.searchsorted((shares / 2 + 0.5 / len(values)).cumsum(0), levels)
                knots[0], knots[-1] = 0, len(values) - 1
                knots = knots.unique()
            scores = torch.special.ndtri(shares.cumsum(0) - shares / 2).clamp(-3, 3)
            starts, widths = values[knots[:-1]], values[knots].diff().clamp_min(1e-37)
            used = slice(len(starts))
            self.starts[at, 0, used], self.widths[at, 0, used] = starts, widths
            self.means[at, 0, used] = shares @ ((values[:, None] - starts) / widths).clamp(0, 1).double()
            self.rises[at, used, 0] = scores[knots].diff()

    def forward(self, numbers: Tensor) -> Tensor:
        values = numbers.T.contiguous().unsqueeze(-1).to(self.starts.dtype)  # (columns, rows, 1)
        absent = values.isnan().to(values.dtype)
        filled = (values.clamp(-_LARGEST, _LARGEST) - self.starts).div_(self.widths).clamp_(0, 1)
        filled = filled.sub_(self.means).nan_to_num_(0)  # a missing value sits at the mean
        weights = torch.addcmul(self.bends, self.rises, self.direction)
        return torch.baddbmm(absent * self.missing, filled, weights).transpose(0, 1).flatten(1)


class CategoryEmbedding(nn.Module):
    """One table for all columns. A code that training never met counts as code 0, unknown."""

    offsets: Tensor
    met: Tensor

    def __init__(self, sizes: Sequence[int], size: int) -> None:
        super().__init__()
        offsets = list(accumulate(sizes, initial=0))[:-1]
        self.register_buffer("offsets", torch.tensor(offsets, dtype=torch.int64), persistent=False)
        self.register_buffer("met", torch.ones(sum(sizes), dtype=torch.bool))
        self.weight = nn.Parameter((torch.randn(sum(sizes), size) * 0.2).index_fill(0, self.offsets, 0))

    def forward(self, codes: Tensor) -> Tensor:
        places = codes + self.offsets
        places = torch.where(self.met[places], places, self.offsets)
        return self.weight.index_select(0, places.flatten()).view(
            len(codes), codes.shape[1] * self.weight.shape[1]
        )


class TableMLP(Network):
    """`members` MLPs with shared matrices and their own scales, biases and heads; 1 is a plain MLP."""

    head: nn.Linear

    def __init__(
        self,
        *,
        numbers: int,
        categories: Sequence[int],
        outputs: int = 1,
        width: int = 128,
        dropout: float = 0.1,
        members: int = 8,
        depth: int = 2,
        bins: int = 24,
        embedding: int = 8,
    ) -> None:
        super().__init__()
        self.outputs, self.members, self.dropout = outputs, members, dropout
        self.numbers = NumberEmbedding(numbers, bins, embedding)
        self.categories = CategoryEmbedding(categories, embedding)
        sizes = [(numbers + len(categories)) * embedding] + [width] * (depth - 1)
        self.layers = nn.ModuleList(nn.Linear(size, width, bias=False) for size in sizes)
        # Random signs make the members differ from the first step.
        signs = torch.randint(2, (depth, members, 1, width)) * 2.0 - 1
        self.scales = nn.Parameter(signs if members > 1 else signs.abs())
        self.biases = nn.Parameter(torch.empty(depth, members, 1, width).uniform_(-0.1, 0.1))
        self.head = nn.Linear(width, members * outputs)

    @torch.no_grad()
    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        columns = len(self.numbers.starts) + len(self.categories.offsets)
        most = max(_QUANTILE_CELLS // columns, 2000)
        sample: Any = inputs.batch(
            rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:most]]
        )
        self.numbers.fit(sample.numbers)
        met, offsets = self.categories.met.fill_(False), self.categories.offsets
        for block in rows.split(most) if len(offsets) else ():
            batch: Any = inputs.batch(block)
            met[batch.categories.to(offsets.device) + offsets] = True

    def heads(self, batch: object) -> Tensor:
        assert isinstance(batch, TableBatch)
        hidden = torch.cat([self.numbers(batch.numbers), self.categories(batch.categories)], dim=1)
        for layer, scale, bias in zip(self.layers, self.scales, self.biases, strict=True):
            hidden = torch.addcmul(bias, layer(hidden), scale).relu_()  # (members, rows, width)
            if self.training and self.dropout:
                # One mask serves all members: drawing it costs more than the layer itself.
                kept = torch.rand(hidden.shape[1:], device=hidden.device) >= self.dropout
                hidden = hidden * (kept.to(hidden.dtype) / (1 - self.dropout))
        weight = self.head.weight.view(self.members, self.outputs, -1).transpose(1, 2)
        return torch.baddbmm(self.head.bias.view(self.members, 1, -1), hidden, weight).permute(1, 2, 0)

    def forward(self, batch: TableBatch) -> Tensor:
        return self.heads(batch).mean(-1)
