"""Ranking metrics, called as `(labels, scores)` on lists, arrays or tensors. They need only NumPy."""

from aucraft.metrics._areas import auroc, average_precision, partial_auroc, pr_auc_trapezoid
from aucraft.metrics._inputs import UndefinedMetricWarning

__all__ = ["UndefinedMetricWarning", "auroc", "average_precision", "partial_auroc", "pr_auc_trapezoid"]
