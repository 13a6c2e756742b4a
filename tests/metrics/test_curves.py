from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from sklearn import metrics as sk

from aucraft import metrics
from aucraft.errors import InputError
from tests.metrics.cases import rankings


@given(rankings())
def test_curves_equal_scikit_learn(case):
    labels, scores, weights = case
    for name in ("roc_curve", "precision_recall_curve"):
        ours = getattr(metrics, name)(labels, scores, sample_weight=weights)
        theirs = getattr(sk, name)(labels, scores, sample_weight=weights, drop_intermediate=False)
        for mine, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(mine, expected, atol=1e-12)


@pytest.mark.parametrize("curve", [metrics.roc_curve, metrics.precision_recall_curve])
def test_curves_take_one_task_and_warn_of_an_absent_class(curve):
    with pytest.raises(InputError, match="one task"):
        curve(np.eye(2), np.eye(2))
    for labels in ([0, 0], [1, 1], [np.nan, np.nan]):
        with pytest.warns(metrics.UndefinedMetricWarning):
            assert np.isnan(curve(labels, [1, 2])[:2]).any()


@pytest.mark.parametrize("k", range(1, 8))
def test_precision_at_k_is_the_mean_over_all_ways_to_break_ties(k):
    labels, scores = np.array([1, 0, 1, 0, 0, 1]), np.array([3, 2, 2, 2, 1, 1])
    orders = [sorted(order, key=lambda row: -scores[row]) for order in permutations(range(6))]
    expected = np.mean([labels[order[:k]].mean() for order in orders])
    assert metrics.precision_at_k(labels, scores, k) == pytest.approx(expected)
    assert metrics.precision_at_k(labels, scores, min(k / 6, 1.0)) == pytest.approx(expected)
    assert metrics.enrichment_at_k(labels, scores, np.int64(k)) == pytest.approx(expected / 0.5)


def test_top_k_with_weights_missing_labels_and_an_absent_class():
    assert metrics.precision_at_k([np.nan, 1, 0], [3, 2, 1], 4, sample_weight=[9, 3, 5]) == 3 / 4
    with pytest.warns(metrics.UndefinedMetricWarning):
        values = metrics.enrichment_at_k([[1, 0], [0, 0]], [[2, 2], [1, 1]], 1)
    np.testing.assert_array_equal(values, [2, np.nan])


@pytest.mark.parametrize("k", [0, -1, 0.0, 2.5, np.nan])
def test_a_bad_k_is_refused(k):
    with pytest.raises(InputError, match="k must be"):
        metrics.precision_at_k([0, 1], [0, 1], k)
