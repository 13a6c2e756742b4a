"""One step of a loss on plain tensors: check, normalise, apply the formula, store the state.

`on_numpy` may look at values and branch on them. `on_torch` does neither, beyond one optional look at the
verdict of the input checks, so it compiles to a single graph and leaves an accelerator's queue alone.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from aucraft.classes import CODING, split_classes
from aucraft.errors import InputError
from aucraft.losses.arrays import Array, NumpyOps
from aucraft.losses.batch import Batch, Listed, Masked, OneTask

Formula = Callable[[Batch], tuple[Array, Array]]
Result = tuple[Tensor, Tensor, list[tuple[Tensor, Tensor]]]
"""The value, its gradient in the shape of the scores, and the loss's own parameters with theirs."""

# An infinite score is nearly always an overflow of float16, so it counts as that type's largest number.
_SATURATED = 65504.0


def _check_index(index: np.ndarray, rows: int) -> None:
    if index[index.argmin()] < 0 or index[index.argmax()] >= rows:  # quicker than min() and max()
        stray = index[(index < 0) | (index >= rows)][0]
        raise InputError(
            f"index {stray} is out of range: the loss was created with labels of {rows} rows. "
            f"Pass each row's position in those labels, from 0 to {rows - 1}."
        )


@np.errstate(all="ignore")
def on_numpy(formula: Formula, scores: Tensor, labels: Tensor, index: Tensor | None, rows: int) -> Result:
    z, y = NumpyOps.view(scores), NumpyOps.view(labels)
    shape, places = z.shape, None
    if index is not None:
        places = NumpyOps.view(index)
        _check_index(places, rows)
    if z.size == len(z):
        positive, negative, complete = split_classes(y.ravel())
        layout: type[Batch] = OneTask
        z = flat = z.ravel()
    else:
        positive, negative, complete = split_classes(y)
        layout = Listed
        z, positive, negative = (np.ascontiguousarray(x.T) for x in (z, positive, negative))
        flat = z.ravel()

    broken = False
    if not math.isfinite(flat.dot(flat)):
        broken = bool(np.isnan(z).any())
        z = np.nan_to_num(z, posinf=_SATURATED, neginf=-_SATURATED)
    batch = layout(z, positive, negative, places)
    if not complete:
        batch.h = z * (batch.pos + batch.neg)
    value, gradient = formula(batch)

    if broken:
        value, gradient = math.nan, np.where(positive | negative, math.nan, 0.0)
    elif math.isfinite(value):
        for state, slots, values in batch.writes:
            stored = state.numpy()
            if slots is None:
                stored[...] = values.reshape(stored.shape)
            else:
                for row, new in enumerate(values):
                    stored[row][slots] = new
    if gradient.shape != shape or layout is Listed or gradient.dtype != z.dtype:
        gradient = np.ascontiguousarray(gradient.T, z.dtype).reshape(shape)
    own = batch.gradients
    if own:
        own = [(p, torch.from_numpy(g).to(p.dtype).reshape(p.shape)) for p, g in own]
    return torch.from_numpy(np.array(value, z.dtype)), torch.from_numpy(gradient), own


def _check(y: Tensor, index: Tensor | None, rows: int, wait: bool) -> None:
    zeros, minus = y == 0, y == -1
    coded = ((y == 1) | zeros | minus | y.isnan()).all() & ~(zeros.any() & minus.any())
    inside = None if index is None else ((index >= 0) & (index < rows)).all()
    if not wait:
        torch._assert_async(coded, CODING)
        if inside is not None:
            torch._assert_async(inside, "index is out of range of the labels that the loss was created with")
    elif not (coded if inside is None else coded & inside):
        split_classes(y.T.numpy(force=True))
        if index is not None:
            _check_index(index.numpy(force=True), rows)


def on_torch(
    formula: Formula, scores: Tensor, labels: Tensor, index: Tensor | None, rows: int, wait: bool
) -> Result:
    device = scores.device
    z = scores.detach().reshape(len(scores), -1).T
    y = labels.detach().reshape(len(scores), -1).T.to(device, z.dtype, non_blocking=device.type == "cuda")
    if index is not None:
        index = index.to(device, non_blocking=device.type == "cuda")
    _check(y, index, rows, wait)

    with nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False):
        broken, labelled = z.isnan().any(), ~y.isnan()
        z = torch.where(labelled, z.nan_to_num(0.0, _SATURATED, -_SATURATED), 0.0).contiguous()
        batch = Masked(z, (y > 0).contiguous(), (y <= 0).contiguous(), index)
        value, gradient = formula(batch)

    value = torch.where(broken, math.nan, value).to(z.dtype)
    gradient = torch.where(broken & labelled, math.nan, gradient).to(z.dtype)
    own = [(p, g.to(p.dtype).reshape(p.shape)) for p, g in batch.gradients]
    sound = value.isfinite()
    for state, slots, values in batch.writes:
        if slots is None:
            state.copy_(torch.where(sound, values.reshape(state.shape).to(state.dtype), state))
        else:
            state[:, slots] = torch.where(sound, torch.stack(values).to(state.dtype), state[:, slots])
    return value, gradient.T.reshape(scores.shape), own
