from functools import partial

import numpy as np
import pytest
from hypothesis import given
from scipy import special, stats

from aucraft import metrics
from aucraft.errors import InputError
from tests.metrics.cases import binormal, rankings

AREAS = [metrics.auroc, metrics.average_precision, metrics.pr_auc_trapezoid, metrics.partial_auroc]


def pair_matrix(labels, scores):
    return (np.sign(scores[labels == 1, None] - scores[labels == 0]) + 1) / 2


def delong_error(pairs):
    return np.sqrt(pairs.mean(1).var(ddof=1) / pairs.shape[0] + pairs.mean(0).var(ddof=1) / pairs.shape[1])


@given(rankings(least=2) | rankings(least=20))
def test_delong_equals_the_pair_matrix(case):
    labels, scores, _ = case
    other = np.random.default_rng(0).integers(0, 4, len(labels)) + labels
    pairs = pair_matrix(labels, scores)
    value, error = pairs.mean(), delong_error(pairs)
    ours = metrics.delong_interval(labels, scores, confidence=0.9)
    if error > 0:
        reach = stats.norm.ppf(0.95) * error / (value * (1 - value))
        expected = special.expit(special.logit(value) + np.array([0, -reach, reach]))
        assert ours.low - 1e-12 <= expected[1] < expected[2] <= ours.high + 1e-12
        assert ours == pytest.approx(expected) or min(pairs.shape) < 20
    gaps = pairs - pair_matrix(labels, other)
    difference, error = gaps.mean(), delong_error(gaps)
    if error > 1e-9:
        ends = np.clip(stats.norm.interval(0.95, difference, error), -1, 1)
        expected = [difference, *ends, 2 * stats.norm.sf(abs(difference) / error)]
        assert metrics.delong_test(labels, scores, other) == pytest.approx(expected)


@given(rankings())
def test_intervals_stay_inside_0_and_1(case):
    labels, scores, _ = case
    for ranking in (scores, labels, -labels, 0 * scores):
        value, low, high = metrics.delong_interval(labels, ranking)
        assert 0 <= low <= value <= high <= 1
        assert low < high
        for area in AREAS:
            _, low, high = metrics.bootstrap_interval(labels, ranking, metric=area, rounds=20)
            assert 0 <= low <= high <= 1


def test_a_perfect_ranking_gets_more_certain_with_more_rows():
    lows = [metrics.delong_interval([0, 1] * pairs, [0, 1] * pairs).low for pairs in (1, 10, 100)]
    assert lows[0] < 0.5 < lows[1] < lows[2] < 1


@pytest.mark.parametrize("positives", [3, 10, 40])
def test_delong_covers_the_truth_at_about_the_stated_rate(positives):
    labels = np.tile((np.arange(300) < positives)[:, None], 600)
    scores = np.random.default_rng(0).normal(size=labels.shape) + 1.5 * labels
    _, low, high = metrics.delong_interval(labels, scores)
    truth = stats.norm.cdf(1.5 / np.sqrt(2))
    assert 0.92 < np.mean((low < truth) & (truth < high)) < 0.995


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize(("rate", "digits"), [(0.04, 8), (0.4, 8), (0.3, 0)])
def test_resampling_groups_equals_resampling_rows(area, rate, digits):
    labels, scores = binormal(250, rate)
    scores = scores.round(digits)
    quick = metrics.bootstrap_interval(labels, scores, metric=area, rounds=4000, confidence=0.8)
    plain = metrics.bootstrap_interval(labels, scores, metric=partial(area), rounds=600, confidence=0.8)
    assert quick.value == plain.value == area(labels, scores)
    assert quick == pytest.approx(plain, abs=0.1 * (quick.high - quick.low))


def test_the_paired_bootstrap_agrees_with_delong_and_with_resampling_rows():
    labels, first = binormal(400, 0.25)
    second = (first + np.random.default_rng(1).normal(0, 0.6, 400)).round(1)
    delong = metrics.delong_test(labels, first, second)
    for metric in (metrics.auroc, partial(metrics.auroc)):
        result = metrics.bootstrap_test(labels, first, second, metric=metric)
        assert result[:3] == pytest.approx(delong[:3], abs=0.004)
        assert result.p_value == pytest.approx(delong.p_value, abs=0.04)


@pytest.mark.parametrize("test", [metrics.delong_test, metrics.bootstrap_test])
def test_paired_tests_at_the_extremes(test):
    labels, scores = binormal(200, 0.2, shift=3)
    assert test(labels, scores, 2 * scores) == (0, 0, 0, 1)
    better = test(labels, scores, -scores)
    assert better.low > 0
    assert better.p_value < 0.01
    assert test([1] + [0] * 50, np.arange(51), -np.arange(51)).p_value == 1  # one positive proves nothing


def test_seed_options_and_weights_reach_the_bootstrap():
    labels, scores = binormal(100, 0.2)
    interval = partial(metrics.bootstrap_interval, labels, scores, rounds=100)
    assert interval(seed=1) == interval(seed=1) != interval(seed=2)
    assert interval(metric=metrics.partial_auroc, max_fpr=1) == pytest.approx(interval(metric=metrics.auroc))
    assert interval(metric=metrics.precision_at_k, k=10).value == metrics.precision_at_k(labels, scores, 10)
    weights = np.where(labels == 1, 50, 1)
    value, low, high = interval(sample_weight=weights)
    assert interval().high < low < value < high
    assert value == metrics.average_precision(labels, scores, sample_weight=weights)


def test_columns_are_taken_apart():
    labels, scores = binormal(60, 0.3)
    both = np.stack([labels, 0 * labels], axis=1), np.stack([scores, scores], axis=1)
    for function in (metrics.delong_interval, metrics.bootstrap_interval):
        with pytest.warns(metrics.UndefinedMetricWarning, match="column 1"):
            fields = np.array(function(*both))
        assert tuple(fields[:, 0]) == function(labels, scores)
        assert np.isnan(fields[:, 1]).all()


@pytest.mark.parametrize("options", [{"confidence": 95}, {"rounds": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        metrics.bootstrap_interval([0, 1], [0, 1], **options)
