import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

import aucraft
from aucraft import AUCClassifier
from aucraft.errors import InputError
from tests.fit.samples import molecules, refused, run, table


def quick(**changes):
    return AUCClassifier(
        **{"model": "mlp", "width": 16, "epochs": 6, "lr": 0.02, "random_state": 0} | changes
    )


def churn(seed=0):
    frame = table(seed=seed)
    return frame.drop(columns="churn"), frame["churn"]


@parametrize_with_checks([quick()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_works_in_pipelines_searches_and_cross_validation():
    X, y = churn()
    assert cross_val_score(quick(), X, y, cv=2, scoring="roc_auc").min() > 0.85
    search = GridSearchCV(
        make_pipeline(StandardScaler(), quick()),
        {"aucclassifier__loss": ["ce", "csh"]},
        cv=2,
        scoring="roc_auc",
    )
    assert search.fit(X[["balance", "age"]], y).cv_results_["mean_test_score"].min() > 0.75


def test_the_rare_class_is_trained_for_even_when_it_sorts_first():
    X, y = churn()
    y = y.map({"yes": "fraud", "no": "ok"})
    fitted = quick(metric="ap").fit(X, y)
    assert (fitted.classes_.tolist(), fitted.positive_class_) == (["fraud", "ok"], "fraud")
    assert roc_auc_score(y == "ok", fitted.decision_function(X)) > 0.9
    assert fitted.predict_proba(X)[:, 0].mean() == pytest.approx((y == "fraud").mean(), abs=0.06)
    assert (fitted.predict(X) == y).mean() > 0.85
    np.testing.assert_array_equal(fitted.predict(X.iloc[:, ::-1].assign(extra=1)), fitted.predict(X))


def test_groups_stay_together_and_are_no_feature():
    X, y = churn()
    data = quick().fit(X, y, groups=np.arange(400) // 40).results_["data"]
    assert data["parts"]["valid"]["rows"] % 40 == 0
    assert set(data["columns"]) == {"balance", "age", "plan"}


def test_a_smiles_column_is_found_and_a_bad_one_draws_a_warning():
    frame = molecules()
    fitted = quick(model="gine", epochs=15).fit(frame[["SMILES"]], frame["active"])
    assert roc_auc_score(frame["active"], fitted.decision_function(frame)) > 0.95
    with pytest.warns(UserWarning, match="1 of 2 rows cannot be scored"):
        assert np.isnan(fitted.decision_function(pd.DataFrame({"smiles": ["CCO", "C1CC"]}))).tolist() == [
            False,
            True,
        ]


def test_each_face_opens_the_others_model(churn_model, churn_file, tmp_path):
    X, y = churn()
    quick().fit(X, y).save(tmp_path / "saved")
    for folder in (churn_model, tmp_path / "saved"):
        run("predict", folder, churn_file, "--out", tmp_path / "scores.csv")
        scores, loaded = pd.read_csv(tmp_path / "scores.csv"), aucraft.load(folder)
        np.testing.assert_allclose(loaded.decision_function(X), scores["churn_score"], atol=1e-9)
        np.testing.assert_allclose(loaded.predict_proba(X)[:, 1], scores["churn_probability"], atol=1e-9)
        assert loaded.predict(X).tolist() == scores["churn_prediction"].tolist()


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (2.0, 1.0), ("0", "1")])
def test_arrays_and_the_type_of_the_labels_survive_saving(labels, tmp_path):
    X, y = churn()
    X, y = X[["balance", "age"]].to_numpy(), np.array(labels)[(y == "yes").astype(int)]
    fitted = quick(epochs=2).fit(X, y)
    fitted.save(tmp_path / "m")
    np.testing.assert_array_equal(aucraft.load(tmp_path / "m").predict(X), fitted.predict(X), strict=True)
    with pytest.raises(InputError, match="overwrite"):
        fitted.save(tmp_path / "m")


def test_a_users_own_module_is_copied_trained_and_reopened(tmp_path):
    def network():
        return nn.Sequential(nn.Conv1d(2, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 1))

    torch.manual_seed(0)
    X = np.random.default_rng(0).normal(size=(400, 2, 5))
    y, module = X[:, 1, 2] > 1, network()
    before = module[0].weight.clone()
    fitted = AUCClassifier(model=module, lr=0.03, epochs=15, random_state=0).fit(X, y)
    assert roc_auc_score(y, fitted.decision_function(X)) > 0.95
    assert torch.equal(module[0].weight, before)
    raw = fitted.module_(torch.tensor(X, dtype=torch.float32)).detach().numpy()[:, 0]
    assert np.ptp(raw - fitted.decision_function(X)) < 1e-4

    fitted.save(tmp_path / "m")
    np.testing.assert_array_equal(aucraft.load(tmp_path / "m", model=network()).predict(X), fitted.predict(X))
    assert "model=your_module" in refused("evaluate", tmp_path / "m", "demo")
    with pytest.raises(InputError, match="do not fit"):
        aucraft.load(tmp_path / "m", model=nn.Linear(3, 1))


def test_a_last_batch_of_one_row_does_not_break_batch_norm():
    X = np.random.default_rng(0).normal(size=(100, 3))
    module = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))
    fitted = AUCClassifier(model=module, loss="ce", batch_size=84, epochs=1, random_state=0).fit(
        X, np.arange(100) < 20
    )
    assert (fitted.results_["data"]["parts"]["train"]["rows"], fitted.results_["history"][0]["steps"]) == (
        85,
        2,
    )
