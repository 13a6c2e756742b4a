import sys
import time

import numpy as np
import pytest

from aucraft.errors import InputError
from aucraft.trees import fit_boosted
from tests.trees.samples import fingerprints, table, unseen

SMALL = {"min_data_in_leaf": 3, "min_data_per_group": 3, "cat_smooth": 1, "min_data_in_bin": 1}


@pytest.fixture
def reference():
    if sys.platform == "darwin":
        pytest.skip("LightGBM cannot share a process with torch on macOS")
    import lightgbm

    def train(matrix, labels, rounds, categorical=(), valid=None, patience=None, **parameters):
        data = lightgbm.Dataset(matrix, labels, categorical_feature=list(categorical) or "auto")
        fixed = {"objective": "binary", "metric": "auc", "seed": 0, "verbosity": -1, "num_threads": 1}
        stopping = {}
        if valid:
            stopping["valid_sets"] = [data.create_valid(*valid)]
            stopping["callbacks"] = [lightgbm.early_stopping(patience, verbose=False)]
        return lightgbm.train(fixed | parameters, data, rounds, **stopping)

    return train


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"categorical": [4, 5], **SMALL},
        {"categorical": [5], "max_cat_to_onehot": 100, **SMALL},
        {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.6, "extra_trees": True, **SMALL},
        {"use_missing": False},
        {"min_data_in_leaf": 1000},
    ],
)
def test_equals_lightgbm(reference, options):
    matrix, labels = table(800)
    matrix[::9, 5] = np.nan
    ours = fit_boosted(matrix, labels, rounds=30, **options)
    theirs = reference(matrix, labels, 30, **options)
    assert (len(ours.to_arrays()["category_split"]) > 0) == ("categorical" in options)
    for rows in (matrix, unseen()):
        np.testing.assert_allclose(
            ours.predict(rows), theirs.predict(rows, raw_score=True), atol=1e-12, rtol=0
        )


def test_mostly_zero_matrices_equal_lightgbm_on_dense_input(reference):
    (matrix, labels), (new, _) = fingerprints(), fingerprints(seed=1)
    matrix[::5, 3] = new[::4, :6] = np.nan
    expected = reference(matrix, labels, 10, **SMALL, force_col_wise=True).predict(new, raw_score=True)
    np.testing.assert_allclose(
        fit_boosted(matrix, labels, rounds=10, **SMALL).predict(new), expected, atol=1e-12
    )


@pytest.mark.parametrize("metric", ["auc", "average_precision", "binary_logloss"])
@pytest.mark.parametrize(("rounds", "patience"), [(500, 5), (80, 100)])
def test_early_stopping_keeps_the_best_round(reference, metric, rounds, patience):
    options = {"valid": table(200, seed=5), "patience": patience, "metric": metric, "learning_rate": 0.3}
    ours, theirs = fit_boosted(*table(), rounds=rounds, **options), reference(*table(), rounds, **options)
    assert len(ours) == theirs.best_iteration < rounds
    np.testing.assert_allclose(ours.predict(unseen()), theirs.predict(unseen(), raw_score=True), atol=1e-12)


def test_validation_without_a_class_cannot_stop_it():
    assert len(fit_boosted(*table(), valid=(table(30)[0], np.zeros(30)), rounds=12, patience=2)) == 12


def test_the_seed_decides_and_the_threads_do_not():
    def scores(**options):
        return fit_boosted(*table(), rounds=4, bagging_fraction=0.5, bagging_freq=1, **options).predict(
            unseen()
        )

    np.testing.assert_array_equal(scores(seed=2**32 - 1), scores(seed=2**32 - 1, threads=2))
    assert not np.array_equal(scores(seed=1), scores(seed=2))


@pytest.mark.parametrize("valid", [None, table(50, seed=2)])
def test_a_past_deadline_leaves_one_tree(valid):
    assert len(fit_boosted(*table(), valid=valid, deadline=time.monotonic())) == 1


def test_unlabelled_rows_are_skipped():
    matrix, labels = table()
    expected = fit_boosted(matrix[100:], labels[100:], rounds=5).predict(matrix)
    labels[:100] = np.nan
    np.testing.assert_array_equal(fit_boosted(matrix, labels, rounds=5).predict(matrix), expected)


@pytest.mark.parametrize(
    ("matrix", "labels"),
    [(table(40)[0], np.zeros(40)), (np.zeros((40, 300), np.float32), np.arange(40) % 2), (np.eye(2), [0, 1])],
)
def test_nothing_to_learn_gives_a_finite_constant(matrix, labels):
    scores = fit_boosted(matrix, labels, valid=(matrix, labels)).predict(matrix)
    assert np.ptp(scores) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"zero_as_missing": True}, "cannot be stored"),
        ({"linear_tree": True}, "cannot be stored"),
        ({"num_leaves": 1}, "LightGBM refused"),
        ({"rounds": 0}, "at least one round"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(InputError, match=message):
        fit_boosted(*table(), **{"rounds": 3} | options)
