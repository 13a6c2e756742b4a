"""The pieces that the graph networks share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aucraft.batches import Level, Links


class _LinkedSum(torch.autograd.Function):
    """An embedding bag both ways. Its own backward pass would sort the indices on every call."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, links: Links) -> Tensor:
        ctx.links = links
        return torch.embedding_bag(values.detach().contiguous(), links.inputs, links.starts)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.embedding_bag(gradient.contiguous(), ctx.links.back_outputs, ctx.links.back_starts)[
            0
        ], None


def linked_sum(values: Tensor, links: Links) -> Tensor:
    """Gather and scatter-add in one pass, in a fixed order and in at least single precision."""
    summed: Tensor = _LinkedSum.apply(values.float() if values.element_size() < 4 else values, links)
    return summed


def mean(values: Tensor, level: Level) -> Tensor:
    """Each molecule's mean row, or zeros where it has none."""
    return linked_sum(values, level.totals) * level.shares


def drop(values: Tensor, rate: float, training: bool = True) -> Tensor:
    """Dropout. On a CPU the random numbers are most of its cost, so each one is cut into four."""
    if not (training and rate):
        return values
    if not values.is_cpu:
        return F.dropout(values, rate)
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    dropped = min(round(rate * 2**16), 2**16 - 1)  # of the values that 16 bits can take
    quarters = draws.view(torch.int16)[: values.numel()].view(values.shape).float()
    mask = quarters.add_(2**15 + 1 - dropped).clamp_(0, 1).mul_(2**16 / (2**16 - dropped))
    return values * mask.to(values.dtype)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm that uses its running statistics where a batch has too few rows to give its own."""

    def forward(self, values: Tensor) -> Tensor:
        training = self.training and len(values) > 1
        return F.batch_norm(values, self.running_mean, self.running_var, self.weight, self.bias, training)


class MLP(nn.Module):
    """Lin(drop(ReLU(Lin(drop(x))))), where x may be given as pieces that stand side by side."""

    def __init__(self, inputs: int, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.second = nn.Linear(width, outputs)
        self.dropout = dropout

    def forward(self, *pieces: Tensor | tuple[Tensor, Links]) -> Tensor:
        """A piece `(values, links)` stands for `linked_sum(values, links)`."""
        if self.training and self.dropout:
            joined = torch.cat([p if isinstance(p, Tensor) else linked_sum(*p) for p in pieces], dim=1)
            hidden = self.first(drop(joined, self.dropout)).relu_()
            return self.second(drop(hidden, self.dropout))
        if len(pieces) == 1 and isinstance(pieces[0], Tensor):
            return self.second(self.first(pieces[0]).relu_())

        # Multiplying before gathering is the same function on fewer rows, and nothing is joined.
        widths = [(p if isinstance(p, Tensor) else p[0]).shape[1] for p in pieces]
        terms = [
            F.linear(p, weight) if isinstance(p, Tensor) else linked_sum(F.linear(p[0], weight), p[1])
            for p, weight in zip(pieces, self.first.weight.split(widths, dim=1), strict=True)
        ]
        hidden = terms[0] + self.first.bias
        for term in terms[1:]:
            hidden += term
        return self.second(hidden.relu_())

    def by_kind(self, table: Tensor, kinds: Links) -> Tensor:
        """The output for rows picked from a table: once per kind, unless each row needs its own dropout."""
        return self((table, kinds)) if self.training and self.dropout else linked_sum(self(table), kinds)
