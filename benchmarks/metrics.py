"""The metrics and the stored trees beside scikit-learn, on one thread."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestClassifier

from aucraft import metrics
from aucraft.trees import fit_forest

PAIRS = [(metrics.auroc, sk.roc_auc_score), (metrics.average_precision, sk.average_precision_score)]
ROUNDS, PEER_ROUNDS = 1000, 100  # the loop's rounds all cost the same, so a tenth of them is timed


def ranking(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    labels = (rng.random(rows) < 0.02).astype(np.int64)
    return labels, rng.normal(size=rows) + labels


def race(name: str, ours: Callable, peer: Callable, target: str, repeats: int = 2, scale: float = 1) -> list:
    """Print each side's best time, taking turns, and return what they gave."""
    best, results = [np.inf, np.inf], [None, None]
    for _ in range(repeats):
        for side, function in enumerate((ours, peer)):
            started = time.process_time()
            results[side] = function()
            best[side] = min(best[side], time.process_time() - started)
    print(f"| {name} | {best[0]:.3f} | {best[1] * scale:.3f} | {best[1] * scale / best[0]:.1f}x | {target} |")
    return results


def bootstrap_loop(metric: Callable, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    rng, classes = np.random.default_rng(0), [np.flatnonzero(labels == label) for label in (0, 1)]
    draws = (np.concatenate([rng.choice(rows, len(rows)) for rows in classes]) for _ in range(PEER_ROUNDS))
    return np.quantile([metric(labels[rows], scores[rows]) for rows in draws], [0.025, 0.975])


def main() -> None:
    print("| task | aucraft, s | scikit-learn, s | speed-up | target |\n|---|---|---|---|---|")
    data = ranking(5_000_000)
    for ours, peer in PAIRS:
        name = f"`{ours.__name__}`, 5 million rows, 2% positive"
        np.testing.assert_allclose(*race(name, partial(ours, *data), partial(peer, *data), "10x"), atol=1e-10)

    data = ranking(100_000)
    for ours, peer in PAIRS:
        interval, ends = race(
            f"{ROUNDS:,} bootstrap rounds of `{ours.__name__}`, 100,000 rows",
            partial(metrics.bootstrap_interval, *data, metric=ours, rounds=ROUNDS),
            partial(bootstrap_loop, peer, *data),
            "20x",
            repeats=1,
            scale=ROUNDS / PEER_ROUNDS,
        )
        np.testing.assert_allclose(interval[1:], ends, atol=0.005)

    rng = np.random.default_rng(0)
    matrix = rng.poisson(0.03, (10_000, 2048)).astype(np.float32)
    labels = matrix[:, :40].sum(axis=1) + rng.normal(size=len(matrix)) > 4
    trees = fit_forest(matrix, labels, trees=30)
    forest = RandomForestClassifier(30, random_state=0).fit(sparse.csc_matrix(matrix), labels)
    name = "A stored forest's scores, 30 deep trees, 10,000 x 2,048 counts"
    scores = race(name, partial(trees.predict, matrix), lambda: forest.predict_proba(matrix)[:, 1], "none")
    np.testing.assert_allclose(*scores, atol=1e-12)
    print(f"\nThe loop over scikit-learn is timed for {PEER_ROUNDS} rounds and scaled to {ROUNDS:,}.")


if __name__ == "__main__":
    main()
