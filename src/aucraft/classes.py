"""Binary labels as the losses and the sampler take them: bool, 0/1 or -1/+1, with NaN for missing."""

from typing import Any

import numpy as np
import torch

from aucraft.errors import InputError

CODING = "Labels must be bool, 0/1 or -1/+1, with NaN where one is missing"


def split_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The masks of the positives and of the negatives, and whether every cell has a label."""
    positive, negative = labels == 1, labels == 0
    zeros = np.count_nonzero(negative)
    others = labels.size - np.count_nonzero(positive) - zeros
    if not others:
        return positive, negative, True
    missing = labels != labels
    gaps = np.count_nonzero(missing)
    if others == gaps:
        return positive, negative, False
    minus = labels == -1
    stray = ~(positive | negative | minus | missing)
    if stray.any():
        place = tuple(np.argwhere(stray)[0])
        raise InputError(f"{CODING}, but row {place[0]} holds {labels[place]}. Recode it.")
    if zeros:
        raise InputError(f"{CODING}, but these hold both 0 and -1. Turn the one that means unknown into NaN.")
    return positive, minus, not gaps


def training_classes(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, tasks) masks of the positives and of the negatives in a list, array, frame or tensor."""
    if isinstance(labels, torch.Tensor):
        labels = (labels.float() if labels.dtype == torch.bfloat16 else labels).numpy(force=True)
    try:
        values = np.asarray(labels)
        if values.dtype.kind not in "biuf":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{CODING}: {error}.") from None
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"labels has shape {values.shape}. Pass (rows,) or (rows, tasks), not empty.")
    return split_classes(values.reshape(len(values), -1))[:2]
