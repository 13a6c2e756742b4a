import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from aucraft import metrics
from aucraft.errors import InputError
from tests.metrics.cases import binormal, rankings

AREAS = [metrics.auroc, metrics.average_precision, metrics.pr_auc_trapezoid, metrics.partial_auroc]
every_area = pytest.mark.parametrize("area", AREAS)


@settings(max_examples=80)
@given(rankings(), st.sampled_from([0.05, 0.3, 0.5, 1.0]))
def test_areas_equal_scikit_learn(case, max_fpr):
    labels, scores, weights = case
    precision, recall, _ = sk.precision_recall_curve(labels, scores, sample_weight=weights)
    expected = [
        sk.roc_auc_score(labels, scores, sample_weight=weights),
        sk.average_precision_score(labels, scores, sample_weight=weights),
        sk.auc(recall, precision),
        sk.roc_auc_score(labels, scores, sample_weight=weights, max_fpr=0.3),
    ]
    assert [area(labels, scores, sample_weight=weights) for area in AREAS] == pytest.approx(
        expected, abs=1e-12
    )
    assert metrics.partial_auroc(labels, scores, max_fpr=max_fpr, sample_weight=weights) == pytest.approx(
        sk.roc_auc_score(labels, scores, sample_weight=weights, max_fpr=max_fpr), abs=1e-12
    )


@settings(max_examples=60)
@given(rankings(), st.floats(0.05, 1), st.floats(0, 0.95))
def test_two_way_area_equals_numerical_integration(case, max_fpr, min_tpr):
    labels, scores, weights = case
    fpr, tpr, _ = sk.roc_curve(labels, scores, sample_weight=weights)
    grid = (np.arange(50_000) + 0.5) / 50_000 * max_fpr
    expected = np.maximum(np.interp(grid, fpr, tpr) - min_tpr, 0).mean() * max_fpr
    region = {"max_fpr": max_fpr, "min_tpr": min_tpr}
    area = metrics.partial_auroc(labels, scores, **region, standardized=False, sample_weight=weights)
    assert area == pytest.approx(expected, abs=3e-5)
    assert metrics.partial_auroc(labels, labels, **region) == pytest.approx(1)
    assert metrics.partial_auroc(labels, 0 * scores, **region) == pytest.approx(0.5)


@every_area
@given(rankings())
def test_whole_weights_repeat_rows_and_order_does_not_matter(area, case):
    labels, scores, _ = case
    counts = np.arange(len(labels)) % 3
    counts[[labels.argmin(), labels.argmax()]] = 2
    repeated = area(labels.repeat(counts)[::-1], np.exp(scores.repeat(counts))[::-1])
    assert area(labels, scores, sample_weight=counts) == pytest.approx(repeated)


@every_area
def test_columns_are_scored_apart_without_their_missing_labels(area):
    rng = np.random.default_rng(0)
    labels = rng.choice([0, 1, np.nan], (60, 4))
    scores, weights = rng.normal(size=(60, 4)), rng.random(60)
    expected = [
        area(y[y >= 0], s[y >= 0], sample_weight=weights[y >= 0])
        for y, s in zip(labels.T, scores.T, strict=True)
    ]
    assert area(labels, scores, sample_weight=weights) == pytest.approx(expected)
    assert area(labels, scores, sample_weight=np.tile(weights[:, None], 4)) == pytest.approx(expected)
    assert area(labels[:, :1], scores[:, :1]).shape == (1,)
    assert type(area(labels[:, 0], scores[:, :1])) is float


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_counts_never_take_the_type_of_the_scores(dtype):
    labels, scores = binormal(150_000, 0.5)  # float16 cannot count past 65,504
    tensor = torch.tensor(scores, dtype=dtype, requires_grad=True)
    exact = tensor.detach().double().numpy()
    y = torch.tensor(labels, dtype=dtype)
    assert metrics.auroc(y, tensor) == pytest.approx(sk.roc_auc_score(labels, exact), abs=1e-12)
    weighted = metrics.average_precision(y, tensor, sample_weight=torch.ones_like(y))
    assert weighted == pytest.approx(sk.average_precision_score(labels, exact), abs=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 0, 1, 1, None],
        [-1, -1, 1, 1, np.nan],
        pd.Series([False, False, True, True, None], dtype="boolean"),
        pd.DataFrame({"y": pd.array([0, 0, 1, 1, None], dtype="Int64")}),
        np.ma.masked_equal([0, 0, 1, 1, 9], 9),
    ],
)
def test_spellings_of_labels(labels):
    assert metrics.auroc(labels, [0.1, 0.4, 0.35, 0.8, 0.0]) == 0.75


@pytest.mark.parametrize(
    "scores", [[20.0, 21.0], [-np.inf, np.inf], [2**60, 2**60 + 1], [False, True], [1.0, 1 + 1e-15]]
)
def test_raw_scores_are_ranked(scores):
    assert metrics.auroc(np.array([0, 1], np.uint8), scores) == 1


@every_area
@pytest.mark.parametrize("labels", [[0, 0], [1, 1], [np.nan, np.nan], []])
def test_an_absent_class_gives_nan_and_a_warning_at_the_callers_line(area, labels):
    with pytest.warns(metrics.UndefinedMetricWarning) as caught:
        assert np.isnan(area(labels, range(len(labels))))
    assert caught[0].filename == __file__


def test_an_absent_class_spoils_only_its_column():
    with pytest.warns(metrics.UndefinedMetricWarning, match="column 1:"):
        values = metrics.auroc([[0, 0], [1, 0]], [[1, 1], [2, 2]])
    np.testing.assert_array_equal(values, [1, np.nan])


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        ([0, 1], [0, np.nan], {}, "row 1 is NaN"),
        ([0, 1, 2], [1, 2, 3], {}, "row 2 holds 2"),
        ([-1, 0, 1], [1, 2, 3], {}, "row 0 holds -1"),
        ([0.2, 0.7], [0, 1], {}, "labels come first"),
        (["no", "yes"], [0, 1], {}, "real numbers"),
        (pd.Series(["no", "yes"]), [0, 1], {}, "must be numbers"),
        ([0, 1], [1, 2, 3], {}, "one score for each label"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], {}, "positive class"),
        (1, 1, {}, "rows, tasks"),
        ([0, 1], [1, 2], {"sample_weight": [1, -1]}, "not negative"),
        ([0, 1], [1, 2], {"sample_weight": [1]}, "each of 2 rows"),
        ([0, 1], [1, 2], {"max_fpr": 0}, "max_fpr"),
        ([0, 1], [1, 2], {"min_tpr": 1}, "min_tpr"),
    ],
)
def test_bad_input_is_named(labels, scores, options, message):
    with pytest.raises(InputError, match=message):
        metrics.partial_auroc(labels, scores, **options)


def test_the_callers_arrays_are_left_alone():
    labels, scores = binormal(50, 0.3)
    labels.flags.writeable = scores.flags.writeable = False
    assert 0.5 < metrics.auroc(labels, scores) < 1


def test_only_numpy_is_loaded():
    code = "import sys, aucraft.metrics; print({'torch', 'scipy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", metrics.__all__)
def test_docstring_examples(name):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(metrics, name), globs=dict(vars(metrics))):
        runner.run(example)
    assert runner.failures == 0
