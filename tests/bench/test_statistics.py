import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aucraft import metrics
from aucraft.bench.statistics import differences, estimate

FOLDS, METHODS = 5, 7


def claims(scores):
    """Whether any method is found to differ from the first."""
    return any(gap.clear for gap in differences(dict(enumerate(scores.tolist())), 0).values())


@given(st.integers(0, 1000), st.integers(2, 12))
def test_without_corrections_it_is_the_t_test(seed, count):
    values = np.random.default_rng(seed).normal(0.3, 1, count)
    ours, theirs = estimate(values), stats.ttest_1samp(values, 0)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))
    assert ours.p_value == pytest.approx(theirs.pvalue)


@given(st.integers(0, 1000), st.integers(1, 10))
def test_the_interval_and_the_p_value_agree(seed, comparisons):
    found = estimate(np.random.default_rng(seed).normal(3, 1, 5), overlap=0.25, comparisons=comparisons)
    assert found.clear == (found.p_value < 0.05)


def test_both_corrections_by_hand():
    base = [0.7, 0.8, 0.6, 0.9, 0.5]
    better = np.add(base, [0.01, 0.02, 0.03, 0.04, 0.05]).tolist()
    gaps = differences({"ce": base, "better": better, "same": base}, "ce")
    reach = stats.t.ppf(1 - 0.05 / 4, 4) * (0.00025 * (1 / 5 + 1 / 4)) ** 0.5
    assert (gaps["better"].low, gaps["better"].high) == pytest.approx((0.03 - reach, 0.03 + reach))
    assert (gaps["same"].clear, gaps["same"].p_value) == (False, 1)


def test_false_claims_come_at_the_stated_rate_when_folds_are_correlated():
    random, trials = np.random.default_rng(0), 1000
    shared = random.normal(size=(trials, METHODS, 1)) * (1 / FOLDS) ** 0.5
    own = random.normal(size=(trials, METHODS, FOLDS)) * (1 - 1 / FOLDS) ** 0.5
    scores = random.normal(size=(trials, 1, FOLDS)) + shared + own  # some folds are easier for everyone
    assert 0.03 <= np.mean([claims(each) for each in scores]) <= 0.06
    plain = stats.ttest_rel(scores[:, 1:], scores[:, :1], axis=2).pvalue
    assert (plain < 0.05).any(axis=1).mean() > 0.3


def cross_validated(random, signals):
    """Fold AUROCs of nearest-centroid models, each on ten columns of its own with the given signal."""
    labels = np.arange(400) < 80
    rows = random.normal(size=(400, len(signals), 10)) + labels[:, None, None] * np.array(signals)[:, None]
    scores = []
    for fold in range(FOLDS):
        held = np.arange(400) % FOLDS == fold
        direction = rows[~held & labels].mean(axis=0) - rows[~held & ~labels].mean(axis=0)
        scores.append(
            metrics.auroc(np.tile(labels[held, None], len(signals)), (rows[held] * direction).sum(axis=2))
        )
    return np.transpose(scores)


def test_real_models_of_equal_merit_are_seldom_told_apart():
    random = np.random.default_rng(0)
    assert 0.01 <= np.mean([claims(cross_validated(random, [0.1] * METHODS)) for _ in range(400)]) <= 0.07


def test_a_real_difference_is_found():
    random = np.random.default_rng(0)
    assert np.mean([claims(cross_validated(random, [0.1, 0.1, 0.6])) for _ in range(40)]) > 0.8
