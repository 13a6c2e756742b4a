"""Losses for average precision: SOAP, and the baselines that it was published beside."""

from typing import Any

from torch import Tensor

from aucraft.errors import InputError
from aucraft.losses.arrays import Array, nonzero
from aucraft.losses.base import Loss
from aucraft.losses.batch import Batch
from aucraft.losses.limits import choice, number
from aucraft.losses.memory import RememberingLoss
from aucraft.losses.pairs import all_pairs
from aucraft.losses.surrogates import SURROGATES, Sigmoid


class SOAP(RememberingLoss):
    """`soap`: 1 - the mean over positives of g1 / g2, the surrogate precision at each one's score.

    g1_i = mean_j y_j l(h_i - h_j) and g2_i = mean_j l(h_i - h_j). The gradient uses running estimates of both
    for each positive, which need `labels` here and `index` in each call.

    Args:
        surrogate: l, as "psh" (with `margin`), "pl" or "psm" (with `scale`).
        gamma: The weight of the newest batch in the running estimates.
        floor: The least that the running estimate of g2 may be.
        prevalence: Reweight the batch to this positive rate. By default it counts as it comes.

    >>> import torch
    >>> SOAP(normalize="none")(torch.tensor([0.0, 0.0]), torch.tensor([1, 0]))  # a tie has precision 1/2
    tensor(0.5000)

    Reference: Qi, Luo, Xu, Ji and Yang, NeurIPS 2021.
    """

    _width = 2  # u1 and u2; a visited positive has u2 > 0, since it is paired with itself

    def __init__(
        self,
        *,
        surrogate: str = "psh",
        margin: float = 1.0,
        scale: float = 1.0,
        gamma: float = 0.9,
        floor: float = 1e-8,
        prevalence: float | None = None,
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize)
        self.surrogate = choice("surrogate", surrogate, ("psh", "pl", "psm"))
        self.margin, self.scale = number("margin", margin), number("scale", scale)
        self.gamma, self.floor = number("gamma", gamma), number("floor", floor)
        self.prevalence = None if prevalence is None else number("prevalence", prevalence)
        if surrogate == "psh" and not margin:
            raise InputError("SOAP's margin must be above 0, or the top positive's precision is 0/0.")

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        xp, p = batch.xp, self.prevalence
        if p is None:
            each_pos = each_neg = 1 / nonzero(batch.n_pos + batch.n_neg)
        else:
            each_pos, each_neg = p / nonzero(batch.n_pos), (1 - p) / nonzero(batch.n_neg)
        pairs = all_pairs(batch, SURROGATES[self.surrogate](self.margin, self.scale), self._path)
        g1, wrong, gradient = pairs.class_sums(batch.pos * each_pos, batch.neg * each_neg)
        g2 = batch.padded(g1 + wrong, 1.0)
        weights = batch.mean_weights()
        value = batch.weighted(wrong / g2, weights)

        u1, u2 = g1, g2
        if (visit := self._recall(batch)) is not None:
            old1, old2 = visit.old[0], visit.old[1]
            kept = xp.sign(old2) * (1 - self.gamma)
            rate = 1.0 - kept
            u1, u2 = kept * old1 + rate * visit.mean(g1), kept * old2 + rate * visit.mean(g2)
        u2 = xp.at_least(u2, self.floor)
        if visit is not None:
            visit.store(u1, u2)
        weights = weights / u2
        pull = weights * (u1 / u2)
        return value, gradient(pull - weights, pull)


class SmoothAP(Loss):
    """`smoothap`: 1 - average precision, with each comparison softened to sigmoid((h_j - h_i) / tau).

    Reference: Brown, Xie, Kalogeiton and Zisserman, ECCV 2020.
    """

    def __init__(self, *, tau: float = 0.1, normalize: str = "sigmoid", labels: Any = None) -> None:
        super().__init__(labels, normalize)
        self.tau = number("tau", tau)

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        pairs = all_pairs(batch, Sigmoid(scale=1 / self.tau), self._path)
        right, wrong, gradient = pairs.class_sums(batch.pos, batch.neg)
        rank = right + wrong + 0.5  # the sum counts the positive itself as a half, and the rank as one
        weights, errors = batch.mean_weights(), wrong / rank
        pull = weights / rank
        push = pull * errors
        return batch.weighted(errors, weights), gradient(-push, pull - push)


class FastAP(Loss):
    """`fastap`: 1 - average precision, from soft histograms of the scores with `bins` bins.

    The bins cover [0, 1], or [-1, 1] under l1 and l2, or [-3, 3] under batchnorm. A score beyond them counts
    in the last bin and gets no gradient.

    Reference: Cakir, He, Xia, Kulis and Sclaroff, CVPR 2019, adapted from distances to a scalar score.
    """

    def __init__(self, *, bins: int = 10, normalize: str = "sigmoid", labels: Any = None) -> None:
        super().__init__(labels, normalize)
        self.bins = int(number("bins", bins))

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        xp, last = batch.xp, self.bins - 1
        low, high = batch.span or ((-3.0, 3.0) if self.normalize == "batchnorm" else (0.0, 1.0))
        stretch = last / (high - low)
        unclipped = (high - batch.h) * stretch
        place = xp.at_most(xp.at_least(unclipped, 0.0), last)
        left = xp.at_most(xp.floor(place), last - 1)
        beyond, left = place - left, xp.integers(left)

        def histogram(members: Array) -> tuple[Array, Array]:
            """The mass in each bin, and in it and all before it."""
            whole, passed = (xp.scatter_sum(x, left, self.bins) for x in (members, members * beyond))
            own = whole - passed + xp.join([passed[..., :1] * 0, passed[..., :-1]])
            return own, own.cumsum(-1)

        def onwards(x: Array) -> Array:
            sums = xp.prefix_sums(x)
            return sums[..., -1:] - sums[..., :-1]

        labelled = batch.pos + batch.neg
        mass, hits = histogram(batch.pos)
        retrieved = nonzero(histogram(labelled)[1])
        precision, part = hits / retrieved, mass / retrieved
        share = batch.share(batch.paired)
        weight = share / nonzero(batch.n_pos)
        value = batch.overall(share - weight * batch.dot(mass, precision))

        # What average precision gains from mass in each bin; a row moves mass from one bin to the next.
        gradient = 0.0
        for members, gain in ((batch.pos, precision + onwards(part)), (labelled, -onwards(part * precision))):
            gradient = gradient + members * xp.gather(gain[..., 1:] - gain[..., :-1], left)
        return value, gradient * (weight * stretch) * (place == unclipped)


class MinMaxAP(Loss):
    """`minmax`: the Lagrangian of hinge bounds on recall, at `anchors` evenly spaced precisions.

    Each precision has a threshold and a multiplier, which the loss steps itself: the thresholds down their
    gradient by `eta`, and the multipliers up theirs by a tenth of it. It acts on raw scores.

    Reference: Eban, Schain, Mackey, Gordon, Saurous and Elidan, AISTATS 2017.
    """

    thresholds: Tensor
    multipliers: Tensor

    def __init__(
        self, *, anchors: int = 20, eta: float = 1.0, prevalence: float | None = None, labels: Any = None
    ) -> None:
        super().__init__(labels)
        self.anchors, self.eta = int(number("anchors", anchors)), number("eta", eta)
        self.prevalence = None if prevalence is None else number("prevalence", prevalence)
        self._keep_per_task("thresholds", self.anchors)
        self._keep_per_task("multipliers", self.anchors, start=1.0)

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        xp, z = batch.xp, batch.h
        # One row for each task, if there are several, and one column for each precision.
        b, m = (xp.cast(xp.view(state), z).T for state in (self.thresholds, self.multipliers))
        b, m = (b[0], m[0]) if z.ndim == 1 else (b, m)
        q = (xp.arange(self.anchors, z) + 1) / (self.anchors + 1)
        count = batch.n_pos + batch.n_neg
        each = 1 / (nonzero(count) * self.anchors)
        p = self.prevalence or batch.n_pos / nonzero(count)

        def hinges(edges: Array, x: Array, members: Array, cost: Array) -> tuple[Array, Array, Array]:
            """Of (x - edge)+ over the members: the sums, the number active, and each row's total cost."""
            active = xp.cast(x[..., None, :] > edges[..., None], z)
            sums = active @ xp.join([members[..., None], (members * x)[..., None]])
            on_rows = (cost[..., None, :] @ active)[..., 0, :] * members
            return sums[..., 1] - edges * sums[..., 0], sums[..., 0], on_rows

        cost_pos, cost_neg = 1 + m * (1 - q), m * q
        missed, n_missed, on_pos = hinges(-1 - b, -z, batch.pos, cost_pos)
        alarms, n_alarms, on_neg = hinges(b - 1, z, batch.neg, cost_neg)
        violation = ((1 - q) * (missed - p * count) + q * alarms) * each
        if self.training:
            descent = (cost_pos * n_missed - cost_neg * n_alarms) * each
            batch.write(self.thresholds, (b - self.eta * descent).swapaxes(0, -1))
            batch.write(self.multipliers, xp.at_least(m + self.eta / 10 * violation, 0.0).swapaxes(0, -1))
        share = batch.share(count)
        return ((missed * each + m * violation) * share).sum(), (on_neg - on_pos) * (each * share)
