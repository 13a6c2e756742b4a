"""The pairwise AUROC losses: the mean of l(h_i - h_j) over positives i and negatives j.

Reference: Zhu, Wu and Yang, "Benchmarking Deep AUROC Optimization", 2022, Algorithm 1.
"""

from typing import Any

from aucraft.losses import surrogates
from aucraft.losses.arrays import Array, nonzero
from aucraft.losses.base import Loss
from aucraft.losses.batch import Batch
from aucraft.losses.limits import number
from aucraft.losses.pairs import all_pairs


class _Pairwise(Loss):
    _kind: type[surrogates.Surrogate]

    def __init__(self, labels: Any, normalize: str, margin: float = 1.0, scale: float = 1.0) -> None:
        super().__init__(labels, normalize)
        self.margin, self.scale = number("margin", margin), number("scale", scale)

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        pairs = all_pairs(batch, self._kind(self.margin, self.scale), self._path)
        sums, gradient = pairs.sums(batch.neg)
        weights = batch.mean_weights(nonzero(batch.n_neg))
        return batch.weighted(sums, weights), gradient(weights)


class _WithMargin(_Pairwise):
    def __init__(self, *, margin: float = 1.0, normalize: str = "sigmoid", labels: Any = None) -> None:
        super().__init__(labels, normalize, margin=margin)


class _WithScale(_Pairwise):
    def __init__(self, *, scale: float = 1.0, normalize: str = "sigmoid", labels: Any = None) -> None:
        super().__init__(labels, normalize, scale=scale)


class PairwiseSquare(_WithMargin):
    """`psq`: l(t) = (margin - t)^2."""

    _kind = surrogates.Square


class PairwiseSquaredHinge(_WithMargin):
    """`psh`: l(t) = max(margin - t, 0)^2.

    >>> import torch
    >>> loss_fn = PairwiseSquaredHinge(normalize="none")
    >>> loss_fn(torch.tensor([2.0, 0.5, 0.0]), torch.tensor([1, 1, 0]))  # (0 + 0.5^2) / 2
    tensor(0.1250)
    """

    _kind = surrogates.SquaredHinge


class PairwiseHinge(_WithMargin):
    """`ph`: l(t) = max(margin - t, 0)."""

    _kind = surrogates.Hinge


class PairwiseLogistic(_WithScale):
    """`pl`: l(t) = log(1 + exp(-scale t))."""

    _kind = surrogates.Logistic


class PairwiseSigmoid(_WithScale):
    """`psm`: l(t) = 1 / (1 + exp(scale t)). Symmetric, and so robust to label noise."""

    _kind = surrogates.Sigmoid


class PairwiseBarrierHinge(_Pairwise):
    """`pbh`: l(t) = max(-scale (margin + t) + margin, scale (t - margin), margin - t).

    Symmetric, and so robust to label noise, if scale is 1 or more.
    """

    _kind = surrogates.BarrierHinge

    def __init__(
        self, *, margin: float = 1.0, scale: float = 1.0, normalize: str = "sigmoid", labels: Any = None
    ) -> None:
        super().__init__(labels, normalize, margin, scale)
