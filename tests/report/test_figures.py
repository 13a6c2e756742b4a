import json

import numpy as np
import pytest
from hypothesis import given
from sklearn import metrics as sk

from aucraft.calibration import Calibration
from aucraft.report.results import Epoch, FitResults
from aucraft.workflows.figures import macro_figures, target_figures
from tests.metrics.cases import binormal, rankings
from tests.report import samples

pytestmark = pytest.mark.filterwarnings("error")
CALIBRATION = Calibration.fit(*binormal(200, 0.2))


@given(rankings())
def test_figures_equal_scikit_learn_and_skip_missing_labels(case):
    labels, scores, _ = case
    figures = target_figures([*labels, np.nan], [*scores, 9], CALIBRATION, positive="yes", max_fpr=0.2)
    assert (figures.positive, figures.rows, figures.positives) == ("yes", len(labels), labels.sum())
    assert figures.auroc == pytest.approx(sk.roc_auc_score(labels, scores))
    assert figures.average_precision == pytest.approx(sk.average_precision_score(labels, scores))
    assert figures.partial_auroc == pytest.approx(sk.roc_auc_score(labels, scores, max_fpr=0.2))
    assert figures.brier == pytest.approx(sk.brier_score_loss(labels, CALIBRATION.probability(scores)))
    assert figures.recall == pytest.approx(labels[CALIBRATION.predict(scores)].sum() / labels.sum())
    for name in ("auroc", "average_precision"):
        low, high = getattr(figures, f"{name}_interval")
        assert 0 <= low <= getattr(figures, name) <= high <= 1
    assert sum(row.chosen for row in figures.thresholds) == 1
    for row in figures.thresholds:
        flagged = scores > row.threshold
        assert (row.flagged, row.found) == (flagged.sum(), labels[flagged].sum())
        assert row.false_positive_rate == pytest.approx(flagged[labels == 0].mean())


def test_each_rule_does_what_it_says():
    rows = {row.rule: row for row in samples.target(1000, 0.1).thresholds}
    assert [rows[f"Flag the top {share}%"].flagged for share in (1, 5, 10)] == [10, 50, 100]
    assert [rows[f"Find {share}% of positives"].found for share in (50, 80, 90, 95)] == [50, 80, 90, 95]


@pytest.mark.parametrize(("rows", "rate", "digits"), [(50, 0.2, 9), (20_000, 0.02, 9), (5000, 0.3, 0)])
def test_thinned_curves_keep_their_ends_and_their_areas(rows, rate, digits):
    labels, scores = binormal(rows, rate, shift=1.5)
    figures = target_figures(labels, scores.round(digits), CALIBRATION)
    roc, pr = figures.roc_curve, figures.pr_curve
    assert max(len(roc.x), len(pr.x)) <= 240
    assert (roc.x[0], roc.y[0], roc.x[-1], roc.y[-1], pr.x[0], pr.x[-1]) == (0, 0, 1, 1, 0, 1)
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(figures.auroc, abs=0.003)
    assert np.diff(pr.x) @ pr.y[1:] == pytest.approx(figures.average_precision, abs=0.006)


def test_a_flawless_ranking_of_few_positives_claims_no_certainty():
    figures = samples.target(300, 0.01, shift=20)
    assert figures.auroc == figures.average_precision == 1
    assert figures.average_precision_interval[0] < 0.5
    assert figures.auroc_interval[0] < 0.95


@pytest.mark.parametrize("label", [0, 1, np.nan])
def test_an_absent_class_is_null_and_left_out_of_the_means(label):
    absent = target_figures(np.full(5, label), np.arange(5), CALIBRATION)
    targets = {"a": samples.target(100), "b": absent, "c": samples.target(100, seed=4)}
    assert absent.auroc is absent.average_precision_interval is None
    macro = macro_figures(targets)
    assert macro.targets == 2
    assert macro.auroc == pytest.approx((targets["a"].auroc + targets["c"].auroc) / 2)
    assert macro_figures([absent]).auroc is None


def test_results_survive_strict_json_with_nan_as_null():
    epoch = Epoch(
        epoch=1, loss="ce", steps=3, train_seconds=0.1, train_loss=np.inf, valid_score=np.float32("nan")
    )
    results = samples.results(history=[epoch], valid_score=np.nan, members=samples.members())
    stored = json.loads(results.model_dump_json(), parse_constant=pytest.fail)
    assert stored["format_version"] == 1
    assert stored["valid_score"] is stored["history"][0]["valid_score"] is None
    assert FitResults.parse(stored) == results
