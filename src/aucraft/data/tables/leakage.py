"""Finding columns that give the answer away."""

import numpy as np

from aucraft.data.tables.features import TableFeatures

_LEAKY_AUROC = 0.99
_LEAST_PER_CLASS = 10  # with fewer, some column would separate the classes by chance
_MOST_PER_CLASS = 10_000
_BINS = 16


def leaks(features: TableFeatures, labels: np.ndarray, rows: np.ndarray) -> list[str]:
    """The columns that alone predict one task almost perfectly among `rows`.

    `labels` has an entry for every row of `features`: 1, 0 or NaN.
    """
    rows = np.asarray(rows)
    known = np.asarray(labels, dtype=np.float64).reshape(len(features))[rows]
    generator = np.random.default_rng(0)
    positives, negatives = (
        generator.permutation(rows[mask])[:_MOST_PER_CLASS] for mask in (known > 0, known <= 0)
    )
    if min(len(positives), len(negatives)) < _LEAST_PER_CLASS:
        return []
    chosen = np.concatenate([positives, negatives])
    positive = np.arange(len(chosen)) < len(positives)
    categorical = set(features.categorical)

    found = []
    for at, name in enumerate(features.sources):
        values = features.matrix()[chosen, at]
        if at in categorical:
            scores = [_held_out_rates(values.astype(np.int64), positive)]
        else:
            low, high = np.nan_to_num(values, nan=-np.inf), np.nan_to_num(values, nan=np.inf)
            scores = [low, -low, high, -high, _held_out_rates(_binned(values, positive), positive)]
        if any(_auroc(score[positive], score[~positive]) >= _LEAKY_AUROC for score in scores):
            found.append(name)
    return list(dict.fromkeys(found))


def _binned(values: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Bins that resolve both classes, however rare one is. NaN gets the last."""
    ordered = [np.sort(values[mask & ~np.isnan(values)]) for mask in (positive, ~positive)]
    edges = np.unique(np.concatenate([part[:: max(len(part) // _BINS, 5)] for part in ordered]))
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))


def _held_out_rates(codes: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Each row's score is its category's positive rate among other rows, so that ids score nothing."""
    rates = np.empty(len(codes))
    fold = np.arange(len(codes)) % 5
    size = codes.max() + 1
    for held in (fold == number for number in range(5)):
        hits = np.bincount(codes[~held], positive[~held], size)
        rates[held] = ((hits + positive.mean()) / (np.bincount(codes[~held], minlength=size) + 1))[
            codes[held]
        ]
    return rates


def _auroc(positives: np.ndarray, negatives: np.ndarray) -> float:
    negatives, positives = np.sort(negatives), np.sort(positives)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))
