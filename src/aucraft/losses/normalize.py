"""What `normalize` does to raw scores. Each form returns the new scores and its own backward pass.

Scores arrive as 0 where the label is missing, so those cells take no part in a norm.
"""

from collections.abc import Callable

from aucraft.losses.arrays import Array, nonzero
from aucraft.losses.batch import Batch

Normalized = tuple[Array, Callable[[Array], Array]]

_BATCHNORM_EPSILON = 1e-5


def _none(batch: Batch) -> Normalized:
    return batch.h, lambda gradient: gradient


def _sigmoid(batch: Batch) -> Normalized:
    h = batch.xp.sigmoid(batch.h)
    return h, lambda gradient: gradient * (h - h * h)


def _l1(batch: Batch) -> Normalized:
    signs = batch.xp.sign(batch.h)
    norm = nonzero(batch.dot(batch.h, signs))
    h = batch.h / norm
    return h, lambda gradient: (gradient - signs * batch.dot(gradient, h)) / norm


def _l2(batch: Batch) -> Normalized:
    norm = nonzero(batch.xp.sqrt(batch.dot(batch.h, batch.h)))
    h = batch.h / norm
    return h, lambda gradient: (gradient - h * batch.dot(gradient, h)) / norm


def _batchnorm(batch: Batch) -> Normalized:
    labelled, count = batch.pos + batch.neg, nonzero(batch.n_pos + batch.n_neg)
    centred = (batch.h - batch.total(batch.h) / count) * labelled
    deviation = batch.xp.sqrt(batch.dot(centred, centred) / count + _BATCHNORM_EPSILON)
    h = centred / deviation

    def backward(gradient: Array) -> Array:
        common = labelled * batch.total(gradient) + h * batch.dot(gradient, h)
        return (gradient - common / count) / deviation

    return h, backward


NORMALIZATIONS = {"none": _none, "sigmoid": _sigmoid, "l1": _l1, "l2": _l2, "batchnorm": _batchnorm}
SPANS = {"sigmoid": (0.0, 1.0), "l1": (-1.0, 1.0), "l2": (-1.0, 1.0)}
