"""Losses for partial AUROC, which dwell on the negatives that score highest.

Reference: Zhu, Li, Wang, Wu and Yang, "When AUC meets DRO", ICML 2022.
"""

import math
from typing import Any

from torch import Tensor

from aucraft.losses.arrays import Array, Ops, nonzero
from aucraft.losses.batch import Batch
from aucraft.losses.limits import choice, number
from aucraft.losses.memory import RememberingLoss
from aucraft.losses.pairs import all_pairs, dense
from aucraft.losses.surrogates import SURROGATES


class _Partial(RememberingLoss):
    def __init__(self, labels: Any, normalize: str, surrogate: str, margin: float, scale: float) -> None:
        super().__init__(labels, normalize)
        # Only under a surrogate that never rises are the costliest negatives those that score highest.
        self.surrogate = choice("surrogate", surrogate, ("psh", "ph", "pl", "psm"))
        self.margin, self.scale = number("margin", margin), number("scale", scale)


class PartialAUCCVaR(_Partial):
    """`pauc-cvar`: the pairwise loss against the top `max_fpr` share of the negatives.

    With `labels`, each positive keeps a threshold on its pair losses, stepped by `eta`, that estimates where
    that share begins in the whole training set. Without, the share is the batch's own.
    """

    _width = 1

    def __init__(
        self,
        *,
        max_fpr: float = 0.3,
        eta: float = 0.1,
        surrogate: str = "psh",
        margin: float = 1.0,
        scale: float = 1.0,
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize, surrogate, margin, scale)
        self.max_fpr, self.eta = number("max_fpr", max_fpr), number("eta", eta)

    def _top_negatives(self, batch: Batch) -> Array:
        """Cells: weights that sum to 1 over the top share of the negatives. Ties at its edge split evenly."""
        xp, quota = batch.xp, batch.n_neg * self.max_fpr
        depth = xp.where(batch.neg > 0, -batch.h, math.inf)
        last = xp.integers(xp.at_least(xp.ceil(quota) - 1, 0.0)).reshape(*depth.shape[:-1], 1)
        edge = xp.gather(xp.sort(depth), last)
        above, tied = batch.neg * (depth < edge), batch.neg * (depth == edge)
        return (above + tied * ((quota - batch.total(above)) / nonzero(batch.total(tied)))) / nonzero(quota)

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        xp, surrogate = batch.xp, SURROGATES[self.surrogate](self.margin, self.scale)
        sums, gradient = all_pairs(batch, surrogate, self._path).sums(self._top_negatives(batch))
        weights = batch.mean_weights()
        if (visit := self._recall(batch)) is not None:
            (thresholds,) = visit.old

            def beyond(t: Array, part: slice) -> tuple[Array, Array]:
                losses, slopes = surrogate(xp, t)
                active = xp.cast(losses > thresholds[..., part, None], t)
                return active, active * slopes

            excess, gradient = dense(batch, beyond).sums(batch.neg / nonzero(batch.n_neg * self.max_fpr))
            visit.store(thresholds - self.eta * (1 - visit.mean(excess)))
        return batch.weighted(sums, weights), gradient(weights)


def _log_blend(xp: Ops, old: Array, seen: Array, new: Array, gamma: float) -> Array:
    """A step of a running mean, from logarithms to logarithms. The first visit sets it."""
    if gamma == 1:
        return new
    return xp.where(seen > 0, xp.logaddexp(new + math.log(gamma), old + math.log1p(-gamma)), new)


class _KL(_Partial):
    _width = 2  # log u, and 1 once it is set

    def __init__(
        self,
        labels: Any,
        normalize: str,
        surrogate: str,
        margin: float,
        scale: float,
        lam: float,
        gamma: float,
    ) -> None:
        super().__init__(labels, normalize, surrogate, margin, scale)
        self.lam, self.gamma = number("lam", lam), number("gamma", gamma)

    def _combine(self, batch: Batch, log_g: Array, log_u: Array) -> tuple[Array, Array]:
        """The value, and the weight of each positive's log u in the gradient."""
        raise NotImplementedError

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        xp, surrogate = batch.xp, SURROGATES[self.surrogate](self.margin, self.scale)
        # Each positive's largest pair loss is taken out of the exponent, so nothing overflows.
        hardest = xp.largest(xp.where(batch.neg > 0, batch.h, batch.h.min()))
        peaks = surrogate(xp, batch.take(batch.h) - batch.spread(hardest))[0]

        def tilted(t: Array, part: slice) -> tuple[Array, Array]:
            losses, slopes = surrogate(xp, t)
            tilt = xp.exp(xp.at_most(losses - peaks[..., part, None], 0.0) / self.lam)
            return tilt, tilt * slopes

        means, gradient = dense(batch, tilted).sums(batch.neg / nonzero(batch.n_neg))
        means = nonzero(means)
        log_g = log_u = peaks / self.lam + xp.log(means)
        if (visit := self._recall(batch)) is not None:
            old, seen = visit.old
            log_u = _log_blend(xp, old, seen, visit.log_mean(log_g), self.gamma)
            visit.store(log_u, batch.take(batch.pos))
        value, weights = self._combine(batch, log_g, log_u)
        return value, gradient(weights * xp.exp(log_g - log_u) / means)


class PartialAUCKL(_KL):
    """`pauc-kl`: the mean over positives of lam log mean_j exp(L_ij / lam), a soft maximum of pair losses.

    A small `lam` attends to the hardest negatives alone, and a large one to all alike.
    """

    def __init__(
        self,
        *,
        lam: float = 1.0,
        gamma: float = 0.9,
        surrogate: str = "psh",
        margin: float = 1.0,
        scale: float = 1.0,
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize, surrogate, margin, scale, lam, gamma)

    def _combine(self, batch: Batch, log_g: Array, log_u: Array) -> tuple[Array, Array]:
        weights = batch.mean_weights()
        return self.lam * batch.weighted(log_g, weights), weights


class TwoWayPartialAUC(_KL):
    """`tpauc`: as `pauc-kl`, with a second soft maximum, of temperature `tau`, over the positives."""

    running: Tensor
    """(2, tasks): log v, and 1 once it is set."""

    def __init__(
        self,
        *,
        lam: float = 1.0,
        tau: float = 1.0,
        gamma: float = 0.9,
        surrogate: str = "psh",
        margin: float = 1.0,
        scale: float = 1.0,
        normalize: str = "sigmoid",
        labels: Any = None,
    ) -> None:
        super().__init__(labels, normalize, surrogate, margin, scale, lam, gamma)
        self.tau = number("tau", tau)
        if labels is not None:
            self._keep_per_task("running", 2)

    def _log_mean(self, batch: Batch, logs: Array) -> Array:
        """Per task: the log of the mean over positives of exp(logs), which are not below 0."""
        xp, logs = batch.xp, batch.put(logs * batch.live)
        peak = xp.largest(logs)
        total = batch.dot(xp.exp(logs - peak), batch.pos)
        return peak + xp.log(nonzero(total / nonzero(batch.n_pos)))

    def _combine(self, batch: Batch, log_g: Array, log_u: Array) -> tuple[Array, Array]:
        xp, power = batch.xp, self.lam / self.tau
        log_v = own = self._log_mean(batch, power * log_g)
        if self._needs_index and self.training:
            old, seen = batch.read(self.running)
            log_v = _log_blend(xp, old, seen, self._log_mean(batch, power * log_u), self.gamma)
            stored = xp.where(batch.paired > 0, log_v, old)
            batch.write(self.running, xp.join([stored, xp.at_least(stored * 0 + seen, batch.paired)]).T)
        weights = batch.mean_weights()
        exponent = xp.where(weights > 0, power * log_u - batch.spread(log_v), 0.0)
        return self.tau * (own * batch.share(batch.paired)).sum(), weights * xp.exp(exponent)
