"""The areas under the ROC and precision-recall curves."""

from collections.abc import Callable

import numpy as np

from aucraft.errors import InputError
from aucraft.metrics._inputs import PerTask, Tasks, Values
from aucraft.metrics._steps import Steps


def _each(tasks: Tasks, what: str, area: Callable[[Steps], np.ndarray]) -> PerTask:
    tasks.warn_if_undefined(what, stacklevel=4)
    return tasks.shaped([float(area(Steps.of(task))) if task.defined else np.nan for task in tasks])


def auroc(labels: Values, scores: Values, *, sample_weight: Values | None = None) -> PerTask:
    """The chance that a positive outscores a negative, with a tie counted as one half.

    Args:
        labels: `(rows,)` or `(rows, tasks)`, as bool, 0/1 or -1/+1. NaN marks a missing label.
        scores: The same shape. They are ranked as they are; NaN is refused.
        sample_weight: One weight a row, or one a label.

    Returns:
        A float, or for 2-D input an array with one value a column. NaN, with a warning, where a
        class is absent.

    >>> auroc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    return _each(Tasks(labels, scores, sample_weight), "AUROC", Steps.auroc)


def average_precision(labels: Values, scores: Values, *, sample_weight: Values | None = None) -> PerTask:
    """The mean, over positives, of the precision at that positive's score. Arguments as in `auroc`.

    This is the step-wise area under the precision-recall curve. A constant score gets the positive rate.

    >>> average_precision([0, 1, 0, 1], [4, 3, 2, 1])
    0.5
    """
    return _each(Tasks(labels, scores, sample_weight), "Average precision", Steps.average_precision)


def pr_auc_trapezoid(labels: Values, scores: Values, *, sample_weight: Values | None = None) -> PerTask:
    """The area under the precision-recall points joined by straight lines. Arguments as in `auroc`.

    It rewards ties, so use it only to compare with tables that report it.

    >>> pr_auc_trapezoid([1] + [0] * 99, [0.5] * 100)
    0.505
    """
    return _each(Tasks(labels, scores, sample_weight), "The trapezoid area", Steps.pr_auc_trapezoid)


def partial_area(
    max_fpr: float = 0.3, min_tpr: float = 0.0, standardized: bool = True
) -> Callable[[Steps], np.ndarray]:
    if not 0 < max_fpr <= 1:
        raise InputError(f"max_fpr must be above 0 and at most 1, not {max_fpr}.")
    if not 0 <= min_tpr < 1:
        raise InputError(f"min_tpr must be at least 0 and below 1, not {min_tpr}.")
    return lambda steps: steps.partial_auroc(max_fpr, min_tpr, standardized)


def partial_auroc(
    labels: Values,
    scores: Values,
    *,
    max_fpr: float = 0.3,
    min_tpr: float = 0.0,
    standardized: bool = True,
    sample_weight: Values | None = None,
) -> PerTask:
    """The area under the ROC curve where FPR <= `max_fpr` and TPR >= `min_tpr`.

    By default it is one-way, up to a false-positive rate of 0.3, and standardised, which makes it
    equal to scikit-learn's `roc_auc_score(labels, scores, max_fpr=0.3)`.

    Args:
        max_fpr: The right edge of the region.
        min_tpr: Its lower edge. Above 0, the measure is two-way.
        standardized: Rescale linearly so that the diagonal gets 0.5 and a perfect ranking 1
            (McClish's correction). False gives the plain area, at most `max_fpr * (1 - min_tpr)`.

    The other arguments are as in `auroc`.

    >>> partial_auroc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], max_fpr=0.5, standardized=False)
    0.25
    """
    area = partial_area(max_fpr, min_tpr, standardized)
    return _each(Tasks(labels, scores, sample_weight), "Partial AUROC", area)
