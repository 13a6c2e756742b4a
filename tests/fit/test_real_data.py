import json

import pytest

from tests.fit.samples import run


def figures(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_thyroid_with_the_default_mlp(real_data, tmp_path):
    options = ("--target", "Class", "--model", "mlp", "--loss", "psh")
    ran = run("fit", real_data / "tables/thyroid_sick.csv.gz", *options, "--out", tmp_path / "m")
    assert "positive is 'sick', in 231 of 3,772 rows" in ran.err
    assert figures(tmp_path / "m")["targets"]["Class"]["auroc"] > 0.96


def test_adults_test_file_with_its_full_stops(real_data, tmp_path):
    options = ("--target", "income", "--model", "mlp", "--epochs", "2")
    run("fit", real_data / "tables/adult_train.csv.gz", *options, "--out", tmp_path / "m")
    ran = run("evaluate", tmp_path / "m", real_data / "tables/adult_test.csv.gz", "--json")
    income = json.loads(ran.out)["targets"]["income"]
    assert (income["rows"], income["positives"]) == (16_281, 3_846)
    assert income["auroc"] > 0.89
    assert "'>50K.' is read as '>50K'" in ran.err


@pytest.mark.parametrize(
    ("file", "target", "positives"),
    [
        ("mammography.csv.gz", "class", "'1', in 260 of 11,183"),
        ("bank-additional-full.csv.gz", "y", "'yes', in 4,640 of 41,188"),
        ("telco_churn.csv.gz", "Churn", "'Yes', in 1,869 of 7,043"),
    ],
)
def test_each_table_trains_as_it_stands(real_data, tmp_path, file, target, positives):
    options = ("--target", target, "--model", "mlp", "--epochs", "2", "--width", "32")
    assert positives in run("fit", real_data / "tables" / file, *options, "--out", tmp_path / "m").err
    assert figures(tmp_path / "m")["targets"][target]["auroc"] > 0.8
    assert figures(tmp_path / "m")["data"]["set_aside"] == []


def test_all_twelve_tox21_tasks_train_together(real_data, tmp_path):
    run("fit", "tox21", "--model", "gine", "--width", "32", "--epochs", "6", "--out", tmp_path / "m")
    stored = figures(tmp_path / "m")
    assert stored["macro"]["targets"] == 12
    assert stored["macro"]["auroc"] > 0.7
    assert len(stored["data"]["set_aside"]) == 8
