import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import aucraft
from aucraft.config import FitOptions
from aucraft.data.molecules import featurise
from aucraft.ensemble import fitting, parts
from aucraft.ensemble.blend import blend_weights
from aucraft.workflows.fit import fit_dataset
from aucraft.workflows.prepare import prepare
from tests.fit.samples import image_folders, molecules, run, table

SMALL = ("--target", "churn", "--width", "8", "--epochs", "3")


def results(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def blend(churn_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("auto") / "model"
    run("fit", churn_file, *SMALL, "--out", folder)
    return folder


def test_the_saved_blend_gives_the_reported_figure_and_credits_its_parts(blend, churn_file):
    test = pd.read_csv(churn_file).iloc[prepare(churn_file, FitOptions(target="churn")).split.test]
    stored = results(blend)
    auroc = roc_auc_score(test["churn"], aucraft.load(blend).decision_function(test))
    assert 0.9 < auroc == pytest.approx(stored["targets"]["churn"]["auroc"])
    assert sum(member["weight"] for member in stored["members"]) == pytest.approx(1)
    assert all(member["name"] in (blend / "report.html").read_text() for member in stored["members"])


def test_a_rows_score_does_not_depend_on_the_other_rows(blend):
    model, frame = aucraft.load(blend), table(12, seed=3)
    alone = [model.decision_function(frame.iloc[[row]])[0] for row in range(12)]
    np.testing.assert_allclose(alone, model.decision_function(frame), atol=1e-5)


def test_an_interrupted_blend_repeats_no_member_and_ends_the_same(blend, churn_file, tmp_path, monkeypatch):
    trained = []

    def counted(self, job, fit=parts.TreesPart.fit):
        trained.append(job.title)
        if len(trained) == 6:
            raise KeyboardInterrupt
        return fit(self, job)

    monkeypatch.setattr(parts.TreesPart, "fit", counted)
    run("fit", churn_file, *SMALL, "--out", tmp_path / "m", status=130)
    run("fit", churn_file, *SMALL, "--out", tmp_path / "m", "--resume")
    assert len(trained) == len(set(trained)) + 1
    assert (tmp_path / "m" / "weights.safetensors").read_bytes() == (
        blend / "weights.safetensors"
    ).read_bytes()


@pytest.mark.parametrize("given", [False, True])
def test_no_member_trains_on_test_rows_or_on_the_users_validation_rows(given, tmp_path, monkeypatch):
    table().assign(part=["train", "train", "valid", "test"] * 100).to_csv(tmp_path / "t.csv", index=False)
    role = {"split_column" if given else "ignore": "part"}
    dataset = prepare(tmp_path / "t.csv", FitOptions(target="churn", width=4, epochs=1, **role))
    trained_on, chosen_on = set(), set()

    def watched(part, job):
        trained_on.update(job.split.train)
        chosen_on.update(job.split.valid)
        return parts.fit_part(part, job)

    monkeypatch.setattr(fitting, "fit_part", watched)
    fit_dataset(dataset, started=0)
    allowed = set(dataset.split.train) | (set() if given else set(dataset.split.valid))
    assert trained_on == chosen_on == allowed


def test_with_no_time_at_all_there_is_still_a_model(churn_file, tmp_path):
    run("fit", churn_file, *SMALL, "--time-limit", "0.001", "--out", tmp_path / "m")
    stored = results(tmp_path / "m")
    assert len(stored["members"]) == 1
    assert any("time limit" in note for note in stored["data"]["notes"])


def test_a_short_time_limit_skips_the_slow_molecule_features(tmp_path, monkeypatch):
    asked = set()

    def watched(names, texts, compute=featurise.compute):
        asked.update(names)
        return compute(names, texts)

    monkeypatch.setattr(featurise, "compute", watched)
    monkeypatch.setenv("AUCRAFT_CACHE", str(tmp_path / "cache"))
    molecules().to_csv(tmp_path / "m.csv", index=False)
    run("fit", tmp_path / "m.csv", "--target", "active", "--time-limit", "0.1", "--out", tmp_path / "m")
    assert results(tmp_path / "m")["members"][0]["name"] == "Morgan forest"
    assert "morgan" in asked
    assert not asked & {"descriptors", "maccs"}


@pytest.mark.parametrize("metric", ["auroc", "ap"])
def test_blend_weights_follow_the_evidence_and_shrink_without_it(metric):
    random = np.random.default_rng(0)
    labels = (random.random((6000, 1)) < 0.2).astype(np.float32)
    scores = np.stack([gain * labels + random.normal(size=labels.shape) for gain in (1.5, 1.5, 0)])
    scores /= scores.std(axis=1, keepdims=True)
    weights = blend_weights(scores, labels, metric)
    assert weights.tolist() == pytest.approx([0.5, 0.5, 0], abs=0.08)
    assert blend_weights(scores[:, :25], labels[:25], metric).tolist() == pytest.approx([1 / 3] * 3, abs=0.15)


def test_molecules_with_two_targets_blend_and_reload(tmp_path):
    frame = molecules()
    frame["halide"] = frame["SMILES"].str.contains("Cl").astype("Int64").mask(frame.index % 5 == 0)
    frame.to_csv(tmp_path / "m.csv", index=False)
    targets = ("--target", "active", "--target", "halide")
    run("fit", tmp_path / "m.csv", *targets, "--width", "8", "--epochs", "2", "--out", tmp_path / "m")
    assert results(tmp_path / "m")["macro"]["auroc"] > 0.95
    scores = aucraft.load(tmp_path / "m").decision_function(frame)
    assert roc_auc_score(frame["SMILES"].str.contains("Cl"), scores[:, 1]) > 0.95


def test_images_need_no_model_named(tmp_path):
    run(
        "fit",
        image_folders(tmp_path / "pictures"),
        "--epochs",
        "6",
        "--batch-size",
        "8",
        "--out",
        tmp_path / "m",
    )
    assert results(tmp_path / "m")["targets"]["label"]["auroc"] > 0.9
