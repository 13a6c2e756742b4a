"""Ranking metrics, called as `(labels, scores)` on lists, arrays or tensors. They need only NumPy."""

from aucraft.metrics._areas import auroc, average_precision, partial_auroc, pr_auc_trapezoid
from aucraft.metrics._bootstrap import bootstrap_interval, bootstrap_test
from aucraft.metrics._curves import enrichment_at_k, precision_at_k, precision_recall_curve, roc_curve
from aucraft.metrics._delong import delong_interval, delong_test
from aucraft.metrics._estimates import Comparison, Interval
from aucraft.metrics._inputs import UndefinedMetricWarning

__all__ = [
    "Comparison",
    "Interval",
    "UndefinedMetricWarning",
    "auroc",
    "average_precision",
    "bootstrap_interval",
    "bootstrap_test",
    "delong_interval",
    "delong_test",
    "enrichment_at_k",
    "partial_auroc",
    "pr_auc_trapezoid",
    "precision_at_k",
    "precision_recall_curve",
    "roc_curve",
]
