"""Losses for AUROC, average precision and partial AUROC, for any PyTorch training loop.

>>> import torch
>>> loss_fn = create("ph", margin=1.0, normalize="none")
>>> loss_fn(torch.tensor([0.75, 0.25]), torch.tensor([1, 0]))
tensor(0.5000)
"""

from typing import Any

from aucraft.errors import InputError, suggest
from aucraft.losses.base import Loss, option_names
from aucraft.losses.composite import (
    AUCMargin,
    CompositeHinge,
    CompositeLogistic,
    CompositeSquare,
    CompositeSquaredHinge,
)
from aucraft.losses.pairwise import (
    PairwiseBarrierHinge,
    PairwiseHinge,
    PairwiseLogistic,
    PairwiseSigmoid,
    PairwiseSquare,
    PairwiseSquaredHinge,
)
from aucraft.losses.partial import PartialAUCCVaR, PartialAUCKL, TwoWayPartialAUC
from aucraft.losses.pointwise import LDAM, ClassBalancedCrossEntropy, CrossEntropy, Focal
from aucraft.losses.precision import SOAP, FastAP, MinMaxAP, SmoothAP

__all__ = [
    "LDAM", "NAMES", "SOAP", "AUCMargin", "ClassBalancedCrossEntropy", "CompositeHinge", "CompositeLogistic",
    "CompositeSquare", "CompositeSquaredHinge", "CrossEntropy", "FastAP", "Focal", "Loss", "MinMaxAP",
    "PairwiseBarrierHinge", "PairwiseHinge", "PairwiseLogistic", "PairwiseSigmoid", "PairwiseSquare",
    "PairwiseSquaredHinge", "PartialAUCCVaR", "PartialAUCKL", "SmoothAP", "TwoWayPartialAUC", "create",
    "options",
]  # fmt: skip

_CLASSES: dict[str, type[Loss]] = {
    "psq": PairwiseSquare,
    "psh": PairwiseSquaredHinge,
    "ph": PairwiseHinge,
    "pl": PairwiseLogistic,
    "psm": PairwiseSigmoid,
    "pbh": PairwiseBarrierHinge,
    "csq": CompositeSquare,
    "csh": CompositeSquaredHinge,
    "ch": CompositeHinge,
    "cl": CompositeLogistic,
    "aucm": AUCMargin,
    "soap": SOAP,
    "ce": CrossEntropy,
    "cb-ce": ClassBalancedCrossEntropy,
    "focal": Focal,
    "ldam": LDAM,
    "smoothap": SmoothAP,
    "fastap": FastAP,
    "minmax": MinMaxAP,
    "pauc-cvar": PartialAUCCVaR,
    "pauc-kl": PartialAUCKL,
    "tpauc": TwoWayPartialAUC,
}
NAMES = tuple(_CLASSES)


def options(name: str) -> tuple[str, ...]:
    """The options that the loss `name` takes, beside `labels`."""
    if name not in _CLASSES:
        raise InputError(f"There is no loss {name!r}. {suggest(str(name), NAMES)}")
    return option_names(_CLASSES[name])


def create(name: str, *, labels: Any = None, **chosen: Any) -> Loss:
    """The loss `name`, one of `NAMES`, with the chosen options.

    Args:
        labels: The training labels, (rows,) or (rows, tasks), with NaN where one is missing. They size the
            loss's state and give the class counts.
    """
    known = options(name)
    for option in chosen:
        if option not in known:
            hint = suggest(option, known) if known else "It takes none."
            raise InputError(f"The loss {name!r} has no option {option!r}. {hint}")
    return _CLASSES[name](labels=labels, **chosen)
