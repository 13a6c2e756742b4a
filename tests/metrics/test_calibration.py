import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from aucraft.calibration import Calibration
from aucraft.errors import InputError
from tests.metrics.cases import binormal, rankings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def truth(scores, rate, shift):
    """The exact probability for two unit normals."""
    return expit(np.log(rate / (1 - rate)) + shift * scores - shift**2 / 2)


@pytest.mark.parametrize(
    "warp", [lambda s: s, lambda s: 1e-6 * s + 5, lambda s: 1e6 * s, np.sinh, lambda s: expit(s - 1), np.exp]
)
def test_it_recovers_the_true_probability_however_the_scores_are_spaced(warp):
    (labels, scores), (_, new) = binormal(6000, 0.1, shift=2), binormal(6000, 0.1, seed=1, shift=2)
    probabilities = Calibration.fit(labels, warp(scores)).probability(warp(new))
    assert np.abs(probabilities - truth(new, 0.1, 2)).mean() < 0.008
    assert probabilities.mean() == pytest.approx(0.1, abs=0.005)


def test_it_bends_where_a_straight_line_fails():
    labels, scores = binormal(4000, 0.1, shift=2)
    warped, exact = scores[:, None] ** 3, truth(scores, 0.1, 2)
    straight = LogisticRegression().fit(warped, labels).predict_proba(warped)[:, 1]
    ours = Calibration.fit(labels, warped).probability(warped[:, 0])
    assert np.abs(ours - exact).mean() < np.abs(straight - exact).mean() / 2


@given(rankings(), st.sampled_from([1, -1, 0, 1e-9, 1e9]))
def test_probabilities_never_fall_and_survive_json(case, factor):
    labels, scores, _ = case
    scores = scores * factor
    fitted = Calibration.fit(labels, scores)
    grid = np.sort(
        np.concatenate([scores, fitted.knots, np.nextafter(fitted.knots, 0), [-np.inf, 1e30, np.inf]])
    )
    probabilities = fitted.probability(grid)
    assert (np.diff(probabilities) >= 0).all()
    assert 0 <= probabilities[0] <= probabilities[-1] <= 1
    assert (np.diff(fitted.probability(np.unique(scores))) > 0).all()
    assert [fitted.probability(score) for score in grid] == list(probabilities)
    assert Calibration.model_validate_json(fitted.model_dump_json()) == fitted


@given(rankings())
def test_the_threshold_has_the_best_f1_and_lies_between_scores(case):
    labels, scores, _ = case
    fitted = Calibration.fit(labels, scores)
    flagged = scores >= scores[:, None]
    best = (2 * (flagged @ labels) / (flagged.sum(axis=1) + labels.sum())).max()
    assert f1_score(labels, fitted.predict(scores)) == pytest.approx(best)
    assert fitted.threshold not in scores


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbouring_floats_are_still_parted(dtype):
    for low in (dtype(1), np.nextafter(dtype(1), dtype(2))):
        scores = np.array([low, np.nextafter(low, dtype(2))])
        assert Calibration.fit([0, 1], scores).predict(scores).tolist() == [False, True]


@pytest.mark.parametrize("positives", [1, 3, 100])
def test_separable_classes_give_confidence_but_not_certainty(positives):
    labels, scores = binormal(500, positives / 500, shift=20)
    fitted = Calibration.fit(labels, scores)
    probabilities = fitted.probability(scores)
    assert 0.5 < probabilities[labels == 1].mean() < 0.999
    assert 1e-4 < probabilities[labels == 0].mean() < 0.01
    np.testing.assert_array_equal(fitted.predict(scores), labels)


@pytest.mark.parametrize("factor", [0, -1])
def test_constant_or_reversed_scores_give_the_positive_rate(factor):
    labels, scores = binormal(1000, 0.1, shift=2)
    assert Calibration.fit(labels, factor * scores).probability(factor * scores) == pytest.approx(
        0.1, abs=0.005
    )


def test_a_wild_score_and_missing_labels_hardly_matter():
    labels, scores = binormal(1000, 0.1, shift=2)
    clean = Calibration.fit(labels, scores)
    assert Calibration.fit([*labels, np.nan], [*scores, np.nan]) == clean
    for wild in (1e4, np.inf):
        spoilt = Calibration.fit([*labels, 0], [*scores, wild])
        assert np.abs(spoilt.probability(scores) - clean.probability(scores)).mean() < 0.02


@pytest.mark.parametrize(("label", "rate"), [(0, 1 / 50), (1, 49 / 50), (np.nan, 1 / 2)])
def test_an_absent_class_gives_a_flat_probability_and_no_surprises(label, rate):
    labels, scores = np.full(48, label), np.linspace(-3, 3, 48)
    fitted = Calibration.fit(labels, scores)
    assert not fitted.informed
    assert fitted.probability(scores) == pytest.approx(rate, abs=1e-3)
    assert (fitted.predict(scores) == (label == 1)).all()
    assert Calibration.fit(labels, scores, prior=0.2).probability(scores) == pytest.approx(0.2, abs=1e-3)
    assert not Calibration.fit([], []).informed


def test_nan_scores_are_refused_in_fitting_and_pass_through_afterwards():
    with pytest.raises(InputError, match="NaN"):
        Calibration.fit([0, 1], [0, np.nan])
    fitted = Calibration.fit([0, 1], [0, 1])
    assert np.isnan(fitted.probability([np.nan])).all()
    assert not fitted.predict([np.nan]).any()


@pytest.mark.parametrize(
    "damage", [{"knots": (1, 0)}, {"rises": (-1,)}, {"rises": ()}, {"intercept": np.nan}]
)
def test_damaged_numbers_are_refused(damage):
    with pytest.raises(InputError):
        Calibration.fit([0, 1], [0, 1]).replace(**damage)


def test_scores_that_differ_by_rounding_make_no_piece():
    scores = np.repeat([0.3, 0.1 + 0.2, 9.0], 100)
    assert Calibration.fit(np.arange(300) % 2, scores).knots == (0.3, 9.0)


def test_even_odds_move_the_threshold_to_a_probability_of_one_half():
    random = np.random.default_rng(0)
    labels = random.random(4000) < 0.5
    even = Calibration.fit(labels, 3 + labels + random.normal(size=4000)).at_even_odds()
    assert even.probability(even.threshold) == pytest.approx(0.5)
    assert even.threshold == pytest.approx(3.5, abs=0.15)
    assert Calibration.fit([1, 0, 0, 0], np.zeros(4)).at_even_odds().rule == "best-f1"
