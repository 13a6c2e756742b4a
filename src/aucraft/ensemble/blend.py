"""Weights for a blend, fitted on scores of rows that the members did not train on."""

import numpy as np
import torch
from scipy.optimize import minimize

from aucraft import losses
from aucraft.training.scoring import defined_tasks

# As if this many positives had already spoken for equal weights.
_PRIOR_POSITIVES = 30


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

    def objective(logits: np.ndarray) -> tuple[float, np.ndarray]:
        leaf = torch.tensor(logits, requires_grad=True)
        with torch.enable_grad():
            blended = torch.einsum("p,prt->rt", leaf.softmax(0), values)
            # Without a fixed spread, the loss would favour whichever mix is widest.
            value = loss(blended / blended.std(0).clamp_min(1e-9), truth).clamp_min(1e-12).log()
            (gradient,) = torch.autograd.grad(value, leaf)
        return value.item(), gradient.numpy()

    best = minimize(
        objective, np.zeros(parts), jac=True, method="L-BFGS-B", bounds=[(-4, 4)] * parts, tol=1e-5
    )
    fitted = np.exp(best.x) / np.exp(best.x).sum()
    rarer = np.minimum((labels == 1).sum(axis=0), (labels == 0).sum(axis=0)).sum()
    trust = rarer / (rarer + _PRIOR_POSITIVES)
    return trust * fitted + (1 - trust) * equal
