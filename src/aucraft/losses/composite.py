"""The composite AUROC losses and AUC-M: the spread of each class, plus l of the gap between their means.

References: Zhu, Wu and Yang, "Benchmarking Deep AUROC Optimization", 2022, Algorithm 2; for AUC-M and its
min-max form, Yuan, Yan, Sonka and Yang, 2021.
"""

from typing import Any

from torch import Tensor, nn

from aucraft.errors import InputError
from aucraft.losses import surrogates
from aucraft.losses.arrays import Array, nonzero
from aucraft.losses.base import Loss
from aucraft.losses.batch import Batch
from aucraft.losses.limits import choice, number


class _Composite(Loss):
    _kind: type[surrogates.Surrogate]
    _factor = 1.0
    """l is this multiple of the surrogate."""
    _has_dual = False
    _dual = False

    running: Tensor
    """(3, tasks): the running means of the positives and of the negatives, and 1 once a batch set them."""
    learned_centers: nn.Parameter
    """(2, tasks): a and b."""
    alpha: nn.Parameter
    """(1, tasks): the dual variable, which only PESG sets to work."""

    def __init__(
        self, labels: Any, normalize: str, gamma: float, centers: str, margin: float = 1.0, scale: float = 1.0
    ) -> None:
        super().__init__(labels, normalize)
        self.margin, self.scale = number("margin", margin), number("scale", scale)
        self.gamma = number("gamma", gamma)
        self.centers = choice("centers", centers, ("tracked", "learned"))
        self._keep_per_task("running", 3)
        if centers == "learned":
            self._keep_per_task("learned_centers", 2, learned=True)
            if self._has_dual:
                self._keep_per_task("alpha", 1, learned=True)
                self.alpha.requires_grad_(False)

    def _primal_dual(self) -> tuple[Tensor, bool]:
        """Switch to the min-max form, for PESG. Gives alpha, and whether it must not be negative."""
        if not self._has_dual or self.centers != "learned":
            raise InputError('PESG needs the loss aucm, csq or csh, created with centers="learned".')
        self._dual = True
        return self.alpha.requires_grad_(True), self._kind is not surrogates.Square

    def _weight(self, batch: Batch) -> Array:
        """Per task: what its objective is multiplied by."""
        return 1.0

    def _saddle_weights(self, batch: Batch, weight: Array) -> tuple[Array, Array, Array]:
        """Per task, in the min-max form: the weight of a positive, of a negative, and of the constants."""
        return weight / nonzero(batch.n_pos), weight / nonzero(batch.n_neg), weight

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        xp, h = batch.xp, batch.h
        surrogate = self._kind(self.margin, self.scale)
        n_pos, n_neg = nonzero(batch.n_pos), nonzero(batch.n_neg)
        mean_pos, mean_neg = batch.dot(h, batch.pos) / n_pos, batch.dot(h, batch.neg) / n_neg
        off_pos, off_neg = (h - mean_pos) * batch.pos, (h - mean_neg) * batch.neg
        spread = batch.dot(off_pos, off_pos) / n_pos + batch.dot(off_neg, off_neg) / n_neg
        penalty, slope = surrogate(xp, mean_pos - mean_neg)
        weight = batch.share(batch.paired) * self._weight(batch)
        # At the batch's best centres, so that the value does not depend on the state.
        value = batch.overall(weight * (spread + self._factor * penalty))

        a, b = mean_pos, mean_neg
        each_pos, each_neg = weight / n_pos, weight / n_neg
        if self.training and self._dual:
            each_pos, each_neg, weight = self._saddle_weights(batch, weight)
            (alpha,) = batch.read(self.alpha)
            slope = -2 * alpha
            gap = each_pos * batch.n_pos * mean_pos - each_neg * batch.n_neg * mean_neg
            ascent = 2 * self._factor * (weight * (self.margin - alpha) - gap)
            batch.gradients.append((self.alpha, xp.stack([ascent])))
        elif self.training:
            a, b, seen = batch.read(self.running)
            rate = batch.paired * (1 - seen * (1 - self.gamma))
            a, b = (1 - rate) * a + rate * mean_pos, (1 - rate) * b + rate * mean_neg
            batch.write(self.running, xp.stack([a, b, seen + batch.paired * (1 - seen)]))
            slope = surrogate(xp, a - b)[1]  # the running gap d is the gap of the running means
        if self.training and self.centers == "learned":
            a, b = batch.read(self.learned_centers)
            pulls = [2 * each_pos * batch.n_pos * (a - mean_pos), 2 * each_neg * batch.n_neg * (b - mean_neg)]
            batch.gradients.append((self.learned_centers, xp.stack(pulls)))

        push = slope * (self._factor / 2)
        on_pos = (h - (a - push)) * (batch.pos * (2 * each_pos))
        return value, on_pos + (h - (b + push)) * (batch.neg * (2 * each_neg))


class _WithMargin(_Composite):
    def __init__(
        self,
        *,
        margin: float = 1.0,
        gamma: float = 0.9,
        centers: str = "tracked",
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize, gamma, centers, margin=margin)


class CompositeSquare(_WithMargin):
    """`csq`: Var+ + Var- + (margin - d)^2 / 2, with d the gap between the class means."""

    _kind, _factor, _has_dual = surrogates.Square, 0.5, True


class CompositeSquaredHinge(_WithMargin):
    """`csh`: Var+ + Var- + max(margin - d, 0)^2 / 2, with d the gap between the class means.

    >>> import torch
    >>> loss_fn = CompositeSquaredHinge(normalize="none")
    >>> loss_fn(torch.tensor([1.0, 0.0, 0.0]), torch.tensor([1, 1, 0]))  # 0.25 + 0 + 0.5^2 / 2
    tensor(0.3750)
    """

    _kind, _factor, _has_dual = surrogates.SquaredHinge, 0.5, True


class CompositeHinge(_WithMargin):
    """`ch`: Var+ + Var- + max(margin - d, 0), with d the gap between the class means."""

    _kind = surrogates.Hinge


class CompositeLogistic(_Composite):
    """`cl`: Var+ + Var- + log(1 + exp(-scale d)), with d the gap between the class means."""

    _kind = surrogates.Logistic

    def __init__(
        self,
        *,
        scale: float = 1.0,
        gamma: float = 0.9,
        centers: str = "tracked",
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize, gamma, centers, scale=scale)


class AUCMargin(_Composite):
    """`aucm`: p (1 - p) [Var+ + Var- + max(margin - d, 0)^2], with p `prevalence` or the batch's rate.

    Under a stock optimiser the dual variable is its best response to the running gap. Under
    `aucraft.optim.PESG` it takes ascent steps on the paper's min-max objective.
    """

    _kind, _has_dual = surrogates.SquaredHinge, True

    def __init__(
        self,
        *,
        margin: float = 1.0,
        gamma: float = 0.9,
        prevalence: float | None = None,
        centers: str = "tracked",
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize, gamma, centers, margin=margin)
        self.prevalence = None if prevalence is None else number("prevalence", prevalence)

    def _weight(self, batch: Batch) -> Array:
        p = self.prevalence or batch.n_pos / nonzero(batch.n_pos + batch.n_neg)
        return p * (1 - p)

    def _saddle_weights(self, batch: Batch, weight: Array) -> tuple[Array, Array, Array]:
        if self.prevalence is None:
            return super()._saddle_weights(batch, weight)
        # With p given, the objective is a plain mean over rows, which one class is enough for.
        p, count = self.prevalence, batch.n_pos + batch.n_neg
        share = batch.share(count)
        return share * (1 - p) / nonzero(count), share * p / nonzero(count), share * p * (1 - p)
