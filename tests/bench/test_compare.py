import tomllib

import numpy as np
import pandas as pd
import pytest

from aucraft.bench.compare import compare
from aucraft.bench.runner import Runner
from aucraft.bench.store import Store
from aucraft.bench.work import execute
from aucraft.cli import main
from aucraft.config import FitOptions
from aucraft.errors import InputError
from aucraft.training.plan import resolve
from aucraft.workflows.prepare import prepare
from tests.bench.helpers import InlineExecutor, pretend, rows

BASELINES = {"ce", "ce-oversampled", "random-forest", "lightgbm"}


def table(folder, count=500, rate=0.2):
    random = np.random.default_rng(0)
    sick = np.arange(count) < rate * count
    frame = pd.DataFrame(random.normal(size=(count, 3)) + sick[:, None], columns=["a", "b", "c"])
    frame = frame.assign(kind=random.choice(["x", "y"], count), ward=np.arange(count) % 50, sick=sick * 1)
    frame.assign(**{"<also>": (frame["a"] > 1) * 1}).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def run(folder, work, losses=("psh",), folds=5, trials=None, data=None, **options):
    options = FitOptions.parse({"target": "sick"} | options)
    dataset = prepare(data or table(folder), options)
    with Store(folder / "out") as store:
        runner = Runner(store, InlineExecutor(), "cpu", work=work)
        return compare(dataset, options, runner, losses, folds, trials), dataset, runner


def noisy(advantage):
    """Test scores that favour the losses or models named in `advantage`."""
    random = np.random.default_rng(0)
    return lambda s: 0.7 + advantage.get(s.get("loss", s["model"]), 0) + random.normal(0, 0.01)


def test_the_command_from_a_table_to_a_fitted_winner(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("aucraft.bench.runner.start_executor", lambda *_: InlineExecutor())
    data, out = str(table(tmp_path)), tmp_path / "out"
    options = ["--target", "sick", "--ignore", "<also>", "--epochs", "4", "--width", "16", "--lr", "0.02"]
    assert (
        main(["compare", data, "--out", str(out), "--folds", "2", "--loss", "psh", "--loss", "cl", *options])
        == 0
    )
    assert "cross-entropy" in capsys.readouterr().out
    results = rows(out)
    assert {row["loss"] for row in results} == BASELINES | {"psh", "cl"}
    assert len(results) == 6 * 2
    assert all(float(row["test_score"]) > 0.65 for row in results)  # a dozen steps; chance is 0.5
    assert "Which should I use?" in (out / "report.html").read_text(encoding="utf-8")
    assert main(["fit", data, "--config", str(out / "best.toml"), "--out", str(tmp_path / "model")]) == 0


def test_scored_rows_take_no_part_in_training_stopping_or_tuning(tmp_path):
    splits, fake = {}, pretend()

    def spy(workload, job):
        splits[job.run.split] = workload.splits[job.run.split]
        return fake(workload, job)

    _, dataset, _ = run(tmp_path, spy, group="ward", trials=3)
    assert len(splits) == 5  # every method had the same ones
    scored = np.concatenate([split.test for split in splits.values()])
    assert sorted(scored) == sorted([*dataset.split.train, *dataset.split.valid])
    for split in splits.values():
        wards = [set(part % 50) for part in (*split.parts().values(), dataset.split.test)]
        assert sum(map(len, wards)) == len(set.union(*wards))
    counts = pd.DataFrame(rows(tmp_path / "out")).groupby(["loss", "seed"]).size()
    assert counts.to_dict() == {(name, "0"): 15 for name in BASELINES | {"psh"}}


def test_tuning_follows_validation_even_against_the_test_score(tmp_path):
    fake = pretend(valid=lambda s: s.get("lr", 0), test=lambda s: 0.9 - s.get("lr", 0.5))
    comparison, _, _ = run(tmp_path, fake, trials=2, lr=0.1)
    assert {each.name: each.score[0] for each in comparison.standings}["psh"] == pytest.approx(0.6)
    assert {row["lr"] for row in rows(tmp_path / "out") if row["chosen"] == "true"} == {"0.3", ""}


def test_a_clear_winner_is_named_and_its_settings_are_those_tested(tmp_path):
    comparison, dataset, runner = run(tmp_path, pretend(test=noisy({"pl": 0.2})), ("psh", "pl"), margin=0.3)
    assert comparison.headline == "Use pl: it beats cross-entropy"
    assert not any("noise" in warning for warning in comparison.warnings)
    config = FitOptions.parse(tomllib.loads((tmp_path / "out" / "best.toml").read_text(encoding="utf-8")))
    assert (config.target, config.loss, config.model, config.margin) == (("sick",), "pl", "mlp", None)
    plan = resolve(config, "table", len(dataset.split.train)).model_dump(mode="json", exclude_none=True)
    del plan["device"]
    assert any(job.run.settings.items() >= plan.items() for job in runner.executor.jobs)


def test_no_difference_is_called_so(tmp_path):
    comparison, _, _ = run(tmp_path, pretend(test=noisy({})))
    assert comparison.headline.startswith("No clear difference")
    assert {each.verdict for each in comparison.standings} == {"baseline", "no clear difference"}


def test_a_winning_tree_leads_to_the_blend(tmp_path):
    comparison, _, _ = run(tmp_path, pretend(test=noisy({"lightgbm": 0.2})), margin=0.3, metric="ap")
    assert comparison.headline.startswith("Use LightGBM")
    assert tomllib.loads(comparison.config) == {"target": ["sick"], "metric": "ap", "model": "auto"}


def test_few_positives_draw_a_warning_and_fewer_a_refusal(tmp_path):
    comparison, _, _ = run(tmp_path, pretend(), data=table(tmp_path, rate=0.05))
    assert "mostly noise" in comparison.warnings[0]
    with pytest.raises(InputError, match="Use fewer folds"):
        run(tmp_path, pretend(), data=table(tmp_path, rate=0.01))


@pytest.mark.parametrize("failing", ["psh", "ce"])
def test_a_method_that_fails_is_not_ranked(tmp_path, failing):
    comparison, _, _ = run(tmp_path, pretend(valid=lambda s: None if s.get("loss") == failing else 0.5))
    assert failing not in [each.name for each in comparison.standings]
    assert failing in comparison.warnings[0]


def test_nothing_to_rank_and_options_that_nothing_takes(tmp_path):
    with pytest.raises(InputError, match="as arranged"):
        run(tmp_path, pretend(valid=lambda settings: None))
    with pytest.raises(InputError, match="None of the losses psh has --scale"):
        run(tmp_path, pretend(), scale=2)


def test_several_targets_under_a_time_limit(tmp_path):
    options = {"target": ["sick", "<also>"], "epochs": 10_000, "width": 8, "time_limit": 1, "metric": "pauc"}
    comparison, _, _ = run(tmp_path, execute, (), folds=2, trials=1, **options)
    assert len(comparison.standings) == 7
    assert "time_limit" not in comparison.config
    assert "&lt;also&gt;" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_molecules_get_a_graph_network_and_trees_on_morgan_counts(tmp_path):
    pytest.importorskip("rdkit")
    smiles = ["C" * length + end for length in range(1, 16) for end in ("N", "O", "Cl", "F")]
    frame = pd.DataFrame({"smiles": smiles, "sick": [int("N" in text) for text in smiles]})
    frame.to_csv(tmp_path / "molecules.csv", index=False)
    options = {"split": "random", "epochs": 1, "width": 8}
    comparison, _, _ = run(tmp_path, execute, folds=2, trials=1, data=tmp_path / "molecules.csv", **options)
    assert (comparison.network, comparison.failures) == ("gine", {})
    assert {each.name: each.score[0] for each in comparison.standings}["random-forest"] > 0.9


def test_images_have_no_tree_baselines(tmp_path):
    random, arrays = np.random.default_rng(0), {}
    for part in ("train", "val", "test"):
        arrays[f"{part}_images"] = random.integers(0, 255, (30, 8, 8), dtype=np.uint8)
        arrays[f"{part}_labels"] = (np.arange(30) % 3 == 0).astype(np.uint8)[:, None]
    np.savez(tmp_path / "scans.npz", **arrays)
    comparison, _, _ = run(
        tmp_path, execute, folds=2, trials=1, data=tmp_path / "scans.npz", target=(), epochs=1
    )
    assert {each.name for each in comparison.standings} == {"ce", "ce-oversampled", "psh"}
