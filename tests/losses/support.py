"""Data and short cuts that the loss tests share."""

import copy

import torch

from aucraft import losses

NEEDS_LABELS = ("cb-ce", "ldam")
PER_ROW = ("soap", "pauc-cvar", "pauc-kl", "tpauc")
ROUTES = ("numpy", "torch")


def make(name, route="numpy", path="auto", **options):
    """The loss, held to one route and one kind of evaluation path. The torch route is the one CUDA takes."""
    loss_fn = losses.create(name, **options)
    loss_fn._numpy, loss_fn._path = route == "numpy", path
    return loss_fn


def some_labels(rows=24, tasks=None, missing=0.0, seed=0):
    """float64 labels in which the first four rows hold both classes of every task."""
    generator = torch.Generator().manual_seed(seed)
    shape = (rows,) if tasks is None else (rows, tasks)
    labels = (torch.rand(shape, generator=generator) < 0.35).double()
    labels[torch.rand(shape, generator=generator) < missing] = torch.nan
    labels[0:4:2], labels[1:4:2] = 1, 0
    return labels


def some_scores(like, seed=0):
    return 1.5 * torch.randn(
        like.shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed + 99)
    )


def step(loss_fn, scores, labels, index=None):
    """The value and the gradient with respect to the scores. The index defaults to 0, 1, 2, ..."""
    scores = scores.detach().clone().requires_grad_()
    value = loss_fn(scores, labels, torch.arange(len(scores)) if index is None else index)
    value.backward()
    return value.detach(), scores.grad


def snapshot(stateful):
    return copy.deepcopy(stateful.state_dict())


def close(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_dtype=False)
