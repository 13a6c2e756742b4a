"""Scoring rows with a network, and judging the scores."""

import math
from functools import partial

import numpy as np
import torch

from aucraft import metrics
from aucraft.batches import Inputs
from aucraft.models.base import Network
from aucraft.training import ranks

METRIC_TITLES = {"auroc": "AUROC", "ap": "AP", "pauc": "partial AUROC", "trapezoid": "trapezoid AUPRC"}
_PIXELS_PER_BATCH = 2**20


def score_rows(network: Network, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """Raw scores of shape (rows, tasks), in full precision."""
    device = next(network.parameters()).device
    index = torch.as_tensor(np.array(rows, dtype=np.int64))
    first = inputs.batch(index[:1])
    size = min(max(_PIXELS_PER_BATCH // first.numel(), 8), 128) if isinstance(first, torch.Tensor) else 512
    network.eval()
    with torch.no_grad():
        scores = [network(inputs.batch(chunk).to(device)).cpu() for chunk in index.split(size)]
    return torch.cat(scores).double().numpy()


def score_together(network: Network, inputs: Inputs, rows: np.ndarray, tasks: int) -> np.ndarray:
    """As `score_rows`, with each rank scoring its share and all of them getting the whole."""
    scores = np.zeros((len(rows), tasks))
    mine = slice(ranks.rank(), None, ranks.size())
    if len(rows[mine]):
        scores[mine] = score_rows(network, inputs, rows[mine])
    return ranks.add_up(torch.from_numpy(scores)).numpy()


def defined_tasks(labels: np.ndarray) -> np.ndarray:
    """Which columns of `labels` hold both classes."""
    return (labels == 1).any(axis=0) & (labels == 0).any(axis=0)


def metric_value(metric: str, labels: np.ndarray, scores: np.ndarray, max_fpr: float = 0.3) -> float:
    """The metric's mean over the tasks that have both classes, or NaN if none has."""
    measure = {
        "auroc": metrics.auroc,
        "ap": metrics.average_precision,
        "trapezoid": metrics.pr_auc_trapezoid,
        "pauc": partial(metrics.partial_auroc, max_fpr=max_fpr),
    }[metric]
    labels, scores = labels.reshape(len(labels), -1), scores.reshape(len(scores), -1)
    defined = defined_tasks(labels)
    if not defined.any():
        return math.nan
    return float(np.mean(measure(labels[:, defined], scores[:, defined])))  # type: ignore[operator]
