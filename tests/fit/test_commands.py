import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from aucraft.config import FitOptions
from aucraft.workflows import predict
from aucraft.workflows.prepare import prepare
from tests.fit.samples import QUICK, image_folders, molecules, refused, run, table


def stored(folder, name="metrics.json"):
    return json.loads((folder / name).read_text())


def predicted(model, data, folder, **reading):
    run("predict", model, data, "--out", folder / "scores.csv")
    return pd.read_csv(folder / "scores.csv", **reading)


def test_the_reported_figures_are_those_of_the_test_rows_in_a_new_process(churn_model, churn_file, tmp_path):
    command = [
        sys.executable,
        "-m",
        "aucraft",
        "predict",
        churn_model,
        churn_file,
        "--out",
        tmp_path / "out.csv",
    ]
    subprocess.run(command, check=True)
    test = pd.read_csv(tmp_path / "out.csv").iloc[prepare(churn_file, FitOptions(target="churn")).split.test]
    results = stored(churn_model)
    figures = results["targets"]["churn"]
    assert results["figures_from"] == "test"
    assert figures["auroc"] == pytest.approx(roc_auc_score(test["churn"] == "yes", test["churn_score"]))
    assert figures["auroc"] > 0.85
    assert [entry["steps"] > 0 < entry["train_seconds"] for entry in results["history"]] == [True] * 6
    assert {path.name for path in churn_model.iterdir()} == {
        "model.json", "weights.safetensors", "metrics.json", "report.html",
    }  # fmt: skip
    assert {path.name for path in churn_model.parent.iterdir()} == {"model", "churn.csv"}


def test_predict_keeps_every_row_and_column_as_it_was(churn_model, tmp_path):
    frame = table(50, seed=1).drop(columns="churn").assign(error="mine", note="=1+1").iloc[:, ::-1]
    frame = frame.astype({"balance": object})
    frame.loc[3, "balance"], frame.loc[4, "plan"] = "plenty", "unheard of"
    frame.to_csv(tmp_path / "new.csv", index=False)
    scores = predicted(churn_model, tmp_path / "new.csv", tmp_path, dtype={"id": str})
    assert list(scores) == [
        "note", "input_error", "plan", "age", "balance", "id",
        "churn_score", "churn_probability", "churn_prediction", "error",
    ]  # fmt: skip
    assert scores["id"].tolist() == frame["id"].tolist()
    assert not scores["note"][0].startswith("=")
    assert (
        scores.index[scores["churn_score"].isna()].tolist() == scores["error"].dropna().index.tolist() == [3]
    )
    assert "plenty" in scores["error"][3]
    scored = scores.drop(3).sort_values("churn_score")
    assert scored["churn_probability"].is_monotonic_increasing
    assert (scored["churn_prediction"] == np.where(scored["churn_score"] > 0, "yes", "no")).all()


def test_scores_do_not_depend_on_the_chunks(churn_model, churn_file, tmp_path, monkeypatch):
    whole = predicted(churn_model, churn_file, tmp_path)
    monkeypatch.setitem(predict._CHUNK_ROWS, "table", 7)
    pd.testing.assert_frame_equal(predicted(churn_model, churn_file, tmp_path), whole, atol=1e-5)


def test_a_file_with_no_rows_gives_a_header(churn_model, tmp_path):
    table().iloc[:0].to_csv(tmp_path / "none.csv", index=False)
    scores = predicted(churn_model, tmp_path / "none.csv", tmp_path)
    assert scores.empty
    assert "churn_score" in scores


def test_evaluate_prints_only_json_that_agrees_with_scikit_learn(churn_model, tmp_path):
    frame = table(300, seed=2)
    frame.loc[:9, "churn"] = ""
    frame.to_csv(tmp_path / "new.csv", index=False)
    printed = json.loads(run("evaluate", churn_model, tmp_path / "new.csv", "--json").out)
    scores = predicted(churn_model, tmp_path / "new.csv", tmp_path)[10:]
    truth, figures = scores["churn"] == "yes", printed["targets"]["churn"]
    assert list(printed) == ["targets"]
    assert (figures["rows"], figures["positives"]) == (290, truth.sum())
    assert figures["auroc"] == pytest.approx(roc_auc_score(truth, scores["churn_score"]))
    assert figures["average_precision"] == pytest.approx(
        average_precision_score(truth, scores["churn_score"])
    )


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_model(churn_model, tmp_path):
    text = "Export of März\r\n\r\n" + table().to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "export.csv").write_bytes(text.encode("utf-16"))
    run("fit", tmp_path / "export.csv", "--target", " CHURN", *QUICK, "--out", tmp_path / "model")
    assert (
        stored(tmp_path / "model", "model.json")["weights_sha256"]
        == stored(churn_model, "model.json")["weights_sha256"]
    )


def test_without_test_rows_the_figures_are_called_optimistic(tmp_path):
    table().assign(part=["train", "train", "train", "valid"] * 100).to_csv(tmp_path / "t.csv", index=False)
    ran = run(
        "fit",
        tmp_path / "t.csv",
        "--target",
        "churn",
        "--split-column",
        "part",
        *QUICK,
        "--out",
        tmp_path / "m",
    )
    assert "optimistic" in ran.out
    valid = json.loads(run("evaluate", tmp_path / "m", tmp_path / "t.csv", "--part", "valid", "--json").out)
    assert valid["targets"]["churn"]["auroc"] == pytest.approx(stored(tmp_path / "m")["valid_score"])
    assert "300 of these rows are marked train" in run("evaluate", tmp_path / "m", tmp_path / "t.csv").err


def test_several_targets_with_gaps_train_one_model(tmp_path):
    frame = table(600)
    frame["old"] = (frame["age"] > 70).astype("Int64").mask(frame["age"].isna() | (frame.index % 3 == 0))
    frame.to_csv(tmp_path / "t.csv", index=False)
    targets = ("--target", "churn", "--target", "old")
    ran = run("fit", tmp_path / "t.csv", *targets, *QUICK, "--lr", "0.02", "--out", tmp_path / "m")
    results = stored(tmp_path / "m")
    figures = [results["targets"][name]["auroc"] for name in ("churn", "old")]
    assert min(figures) > 0.85
    assert results["macro"]["auroc"] == pytest.approx(np.mean(figures))
    assert "macro mean" in ran.out
    assert {"churn_score", "old_probability"} <= set(predicted(tmp_path / "m", tmp_path / "t.csv", tmp_path))


@pytest.mark.parametrize("model", ["gine", "mpnn", "ml-mpnn", "mlp"])
def test_molecules_train_reload_and_keep_their_bad_rows(model, tmp_path):
    frame = molecules()
    frame.loc[[5, 9], "SMILES"] = ["C1CC", ""]
    frame.to_csv(tmp_path / "m.csv", index=False)
    options = ("--model", model, "--width", "16", "--epochs", "18", "--lr", "0.01")
    ran = run("fit", tmp_path / "m.csv", "--target", "active", *options, "--out", tmp_path / "m")
    assert "row 7" in ran.err
    assert [entry["row"] for entry in stored(tmp_path / "m")["data"]["set_aside"]] == [7, 11]
    scores = predicted(tmp_path / "m", tmp_path / "m.csv", tmp_path)
    assert scores["error"].dropna().index.tolist() == [5, 9]
    scores = scores.drop([5, 9])
    assert roc_auc_score(scores["active"], scores["active_score"]) > 0.95


def test_a_model_from_image_folders_predicts_on_a_folder_and_on_a_table(tmp_path):
    root = image_folders(tmp_path / "pictures")
    (root / "spot" / "cut.png").write_bytes((root / "spot" / "0.png").read_bytes()[:60])
    options = ("--model", "resnet20", "--epochs", "6", "--batch-size", "8")
    assert "cut.png" in run("fit", root, *options, "--out", tmp_path / "m").err
    scores = predicted(tmp_path / "m", root, tmp_path)
    assert scores["image"][scores["error"].notna()].tolist() == ["spot/cut.png"]
    scores = scores[scores["error"].isna()]
    assert roc_auc_score(scores["label"] == "spot", scores["label_score"]) > 0.95
    scores[["image"]].to_csv(root / "list.csv", index=False)
    np.testing.assert_allclose(
        predicted(tmp_path / "m", root / "list.csv", tmp_path)["label_score"],
        scores["label_score"],
        atol=1e-4,
    )


def test_a_leaking_column_draws_a_warning(tmp_path):
    frame = table()
    frame.assign(refund=(frame["churn"] == "yes") * 10 + frame["age"].fillna(0) / 100).to_csv(
        tmp_path / "t.csv"
    )
    assert (
        "'refund' alone predicts"
        in run("fit", tmp_path / "t.csv", "--target", "churn", *QUICK, "--out", tmp_path / "m").err
    )


def test_users_text_is_not_markup_in_the_terminal_or_the_report(tmp_path):
    name = "[red]<script>alert(1)</script>\x1b[2J"
    table().rename(columns={"churn": name}).to_csv(tmp_path / "t.csv", index=False)
    ran = run("fit", tmp_path / "t.csv", "--target", name, *QUICK, "--out", tmp_path / "m")
    assert "[red]<script>" in ran.out
    assert "\x1b" not in ran.out + ran.err
    assert "<script>alert" not in (tmp_path / "m" / "report.html").read_text()


def test_flags_override_the_config_file(churn_file, tmp_path):
    (tmp_path / "c.toml").write_text(
        'target = "churn"\nmodel = "mlp"\nloss = "csh"\nepochs = 9\nbatch-size = 100\n'
    )
    run("fit", churn_file, "--config", tmp_path / "c.toml", "--epochs", "2", "--out", tmp_path / "m")
    settings = stored(tmp_path / "m")["settings"]
    assert (settings["loss"], settings["epochs"], settings["batch_size"]) == ("csh", 2, 100)
    (tmp_path / "c.toml").write_text("epoch = 9\n")
    assert "Did you mean 'epochs'" in refused(
        "fit", churn_file, "--config", tmp_path / "c.toml", "--out", tmp_path / "n"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "chrun"], "Did you mean 'churn'"),
        ([], "--target"),
        (["--target", "plan"], "--positive"),
        (["--target", "churn", "--ignore", "agee"], "Did you mean 'age'"),
        (["--target", "churn", "--loss", "nope"], "nope"),
        (["--target", "churn", "--epochs", "0"], "epochs"),
        (["--target", "churn", "--device", "cuda:99"], "no device"),
        (["--target", "churn", "--bogus"], "--bogus"),
        (["--target", "churn", *QUICK, "--optimizer", "sgd", "--lr", "1e30"], "diverged"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(churn_file, tmp_path, options, message):
    assert message in refused("fit", churn_file, *options, "--out", tmp_path / "m")
    assert list(tmp_path.iterdir()) == []


def test_mistaken_paths_and_columns_are_named(churn_model, churn_file, tmp_path):
    out = tmp_path / "out.csv"
    assert "Did you mean 'churn.csv'" in refused(
        "predict", churn_model, churn_file.with_name("chrn.csv"), "--out", out
    )
    assert "is not a model" in refused("predict", churn_file, churn_model, "--out", out)
    assert "would replace" in refused("predict", churn_model, churn_file, "--out", churn_file)
    table().drop(columns="balance").to_csv(tmp_path / "less.csv", index=False)
    assert "'balance'" in refused("predict", churn_model, tmp_path / "less.csv", "--out", out)
    table().replace({"churn": {"yes": "gone"}}).to_csv(tmp_path / "new.csv", index=False)
    assert "'gone', a label that the model has not met" in refused(
        "evaluate", churn_model, tmp_path / "new.csv"
    )
    assert not out.exists()


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from aucraft.cli import main\n"
        "for command in [], ['fit'], ['compare'], ['bench']: main([*command, '--help'])\n"
        "sys.exit(sorted({'torch', 'pandas', 'numpy', 'sklearn'} & set(sys.modules)) or 0)"
    )
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    assert "--split-column" in ran.stdout


def test_an_npz_with_pooled_classes_predicts_without_spelling_out_its_pixels(tmp_path):
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 256, (40, 8, 8), dtype=np.uint8), np.arange(40) % 4
    np.savez(tmp_path / "set.npz", images=images, labels=labels)
    pooled = ("--positive", "0", "--positive", "3")
    run("fit", tmp_path / "set.npz", *pooled, "--model", "resnet20", "--epochs", "1", "--out", tmp_path / "m")
    scores = predicted(tmp_path / "m", tmp_path / "set.npz", tmp_path)
    assert set(scores["image"]) == {"<image>"}
    assert (scores["label_prediction"] == np.where(scores["label_score"] > 0, "positive", "negative")).all()


def test_datasets_lists_each_named_set_once():
    names = [line.split()[0] for line in run("datasets").out.splitlines()[1:]]
    assert {"hiv", "tox21", "aicures", "cifar10", "chexpert"} <= set(names)
    assert "aicures-3" not in names


def test_a_partitioned_parquet_folder_and_a_decomposed_column_name_are_found(tmp_path):
    table().rename(columns={"churn": "r\u00e9sili\u00e9"}).to_parquet(
        tmp_path / "parts", partition_cols=["plan"]
    )
    dataset = prepare(tmp_path / "parts", FitOptions(target="re\u0301silie\u0301"))
    assert len(dataset.labels) == 400
    assert "plan" in dataset.reader.columns
