import time

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from aucraft.errors import InputError
from aucraft.metrics import auroc
from aucraft.trees import fit_forest
from aucraft.trees.matrices import labelled
from tests.trees.samples import fingerprints, table, unseen

kinds = pytest.mark.parametrize(
    ("kind", "library"), [("random", RandomForestClassifier), ("extra", ExtraTreesClassifier)]
)


@kinds
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 3, "class_weight": "balanced"}])
def test_equals_scikit_learn_with_missing_values_and_neighbouring_floats(kind, library, options):
    matrix, labels = table()
    ours = fit_forest(matrix, labels, trees=40, kind=kind, seed=3, **options)
    theirs = library(40, random_state=3, **options).fit(matrix, labels)
    for rows in (matrix, unseen()):
        np.testing.assert_allclose(ours.predict(rows), theirs.predict_proba(rows)[:, 1], atol=1e-14, rtol=0)


@kinds
def test_mostly_zero_matrices_equal_scikit_learn_on_sparse_input(kind, library):
    (matrix, labels), (new, _) = fingerprints(), fingerprints(seed=1)
    expected = library(10, random_state=0).fit(sparse.csc_matrix(matrix), labels).predict_proba(new)[:, 1]
    for form in (np.asarray, np.asfortranarray, sparse.csr_matrix):
        scores = fit_forest(form(matrix), labels, trees=10, kind=kind).predict(form(new))
        np.testing.assert_allclose(scores, expected, atol=1e-14, rtol=0)


@pytest.mark.parametrize("kind", ["random", "extra"])
def test_missing_values_in_a_sparse_matrix_stay_informative(kind):
    matrix, _ = fingerprints()
    labels = np.arange(len(matrix)) % 4 == 0
    matrix[labels, 7] = np.nan
    given = sparse.csr_matrix(matrix)
    trees = fit_forest(given, labels, trees=5, kind=kind, max_features=None)
    np.testing.assert_array_equal(trees.predict(matrix), labels)
    assert np.isnan(given.data).sum() == labels.sum()


def test_conversion_keeps_every_cell_of_the_labelled_rows():
    matrix, labels = fingerprints(rows=600, columns=4000)
    matrix[5, 9], labels[::7] = np.nan, np.nan
    converted, kept = labelled(matrix, labels)
    assert sparse.issparse(converted)
    np.testing.assert_array_equal(converted.toarray(), matrix[~np.isnan(labels)])
    np.testing.assert_array_equal(kept, labels[~np.isnan(labels)])


def test_threads_and_a_far_deadline_change_nothing():
    matrix, labels = table(150)
    plain = fit_forest(matrix, labels, trees=9).predict(matrix)
    timed = fit_forest(matrix, labels, trees=9, threads=2, deadline=time.monotonic() + 1e4)
    np.testing.assert_array_equal(timed.predict(matrix), plain)
    assert not np.array_equal(fit_forest(matrix, labels, trees=9, seed=2**32 - 1).predict(matrix), plain)


def test_a_past_deadline_leaves_one_usable_tree():
    matrix, labels = table()
    trees = fit_forest(matrix, labels, deadline=time.monotonic())
    assert len(trees) == 1
    assert auroc(labels, trees.predict(matrix)) > 0.7


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_gives_a_constant(label):
    matrix, _ = table(20)
    assert (fit_forest(matrix, np.full(20, label), trees=2).predict(matrix) == label).all()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.full(20, np.nan), {}, "every label is missing"),
        (np.zeros(19), {}, "each of 19 labels"),
        (np.zeros(20), {"kind": "extr"}, "Did you mean 'extra'"),
        (np.zeros(20), {"trees": 0}, "at least one tree"),
    ],
)
def test_bad_input(labels, options, message):
    with pytest.raises(InputError, match=message):
        fit_forest(table(20)[0], labels, **options)
