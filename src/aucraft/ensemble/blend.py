"""Weights for a blend, fitted on scores of rows that the members did not train on."""

import numpy as np
import torch
from scipy.optimize import minimize

from aucraft import losses
from aucraft.training.scoring import defined_tasks

# The pull towards equal weights, which fades as the rarer class grows. Being a penalty, it settles a tie
# between good parts and yet lets a clearly poor one fall to nothing.
_PULL = 40
_NEGLIGIBLE = 0.02


def blend_weights(scores: np.ndarray, labels: np.ndarray, metric: str) -> np.ndarray:
    """Shares that sum to 1, for standardised `scores` of shape (parts, rows, tasks)."""
    parts = len(scores)
    equal = np.full(parts, 1 / parts)
    defined = defined_tasks(labels)
    if parts == 1 or not defined.any():
        return equal
    values, truth = torch.from_numpy(scores[:, :, defined]), torch.from_numpy(labels[:, defined]).double()
    if metric in ("ap", "trapezoid"):
        loss = losses.create("soap", surrogate="psm", scale=4.0, normalize="none")
    else:
        loss = losses.create("psm", scale=4.0, normalize="none")
    loss.double()
    pull = _PULL / np.minimum((labels == 1).sum(axis=0), (labels == 0).sum(axis=0)).sum()

    def objective(shares: np.ndarray) -> tuple[float, np.ndarray]:
        leaf = torch.tensor(shares, requires_grad=True)
        with torch.enable_grad():
            blended = torch.einsum("p,prt->rt", leaf, values)
            # Without a fixed spread, the loss would favour whichever mix is widest.
            value = loss(blended / (blended.var(0) + 1e-12).sqrt(), truth).clamp_min(1e-12).log()
            value = value + pull * (leaf - 1 / parts).square().sum()
            (gradient,) = torch.autograd.grad(value, leaf)
        return value.item(), gradient.numpy()

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like}
    best = minimize(objective, equal, jac=True, bounds=[(0, 1)] * parts, constraints=whole, tol=1e-7).x
    best = np.where(best < _NEGLIGIBLE, 0, best)
    return best / best.sum()
