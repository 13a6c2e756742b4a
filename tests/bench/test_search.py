import shutil
from statistics import fmean, stdev

import numpy as np
import pytest
import safetensors.torch
import torch

from aucraft.bench import work
from aucraft.bench.executors import WorkerLost
from aucraft.bench.forecast import forecast
from aucraft.bench.search import Selection, open_supply
from aucraft.bench.store import Store
from aucraft.cli import main
from aucraft.training import plan, scoring
from tests.bench.helpers import TINY, TINY_RUNS, InlineExecutor, load, pretend, rows, search, timeless

ONE = TINY[: TINY.index("[[stages]]")].replace("folds = 2", 'folds = "given"')


def used(out, stage, loss, column):
    return {row[column] for row in rows(out) if stage in row["stage"].split() and row["loss"] == loss}


def test_results_have_a_row_per_run(reference):
    table = rows(reference)
    assert len({row["run_id"] for row in table}) == len(table) == TINY_RUNS
    assert {row["status"] for row in table} == {"ok"}
    assert all(0 < float(row["valid_score"]) <= 1 for row in table)
    assert all(bool(row["test_score"]) == (row["stage"] != "pretraining") for row in table)


def test_the_report_gives_mean_deviation_and_every_run(reference):
    scores = [float(row["test_score"]) for row in rows(reference) if row["loss"] == "pl"]
    page = (reference / "report.html").read_text(encoding="utf-8")
    assert f"{fmean(scores):.3f} ({stdev(scores):.3f})" in page
    assert all(f"{score:.4f}" in page for score in scores)
    assert "Relative AUROC" in page
    assert "milliseconds a step" in page


@pytest.mark.parametrize("best_rate", [0, 0.5])
def test_validation_chooses_and_the_choice_is_handed_on(tmp_path, best_rate):
    def good(settings):
        return float(settings["positive_rate"] == best_rate)

    search(tmp_path, work=pretend(valid=good, test=lambda settings: 1 - good(settings)))
    for loss in ("psq", "pl"):
        assert used(tmp_path / "out", "losses", loss, "positive_rate") == {f"{best_rate:g}"}
    assert used(tmp_path / "out", "losses", "ce", "positive_rate") == {"0"}  # it inherits nothing


def test_a_stage_may_keep_its_choice_to_itself(tmp_path):
    text = TINY.replace("inherit", "#").replace('name = "rate"', 'name = "rate"\nhand_on = false')
    search(tmp_path, text, work=pretend(valid=lambda settings: settings["positive_rate"]))
    assert used(tmp_path / "out", "losses", "psq", "positive_rate") == {"0.25"}


def test_pretraining_is_shared_and_never_meets_validation_or_test_rows(tmp_path):
    _, runner = search(tmp_path, work=pretend())
    runs = [job.run for job in runner.executor.jobs]
    recipe = load(tmp_path)
    splits = open_supply(recipe, recipe.data[0]).workload("mlp").splits
    starts = [run.id for run in runs if not run.start]
    assert len(starts) == len(set(starts)) == 2
    for run in (run for run in runs if run.start):
        assert run.start.id in starts
        seen = np.concatenate(list(splits[run.start.split].parts().values()))
        assert sorted(seen) == sorted(splits[run.split].train)


def test_a_run_starts_from_the_pretrained_weights(tmp_path):
    text = ONE + '[[stages]]\nname = "still"\nlosses = ["psh"]\nsettings = { lr = 1e-30, averaging = false }'
    kept = []

    def keeping(workload, job):
        job.keep_weights = True
        result, weights = work.execute(workload, job)
        kept.append(safetensors.torch.load(weights))
        return result, weights

    search(tmp_path, text, work=keeping)
    torch.testing.assert_close(*kept)


def test_a_second_search_repeats_only_what_is_lost(tmp_path, reference):
    out = shutil.copytree(reference, tmp_path / "out")
    assert not search(tmp_path)[1].executed
    lost = rows(out)[-1]
    (out / "runs" / f"{lost['run_id']}.json").unlink()
    (out / "weights" / f"{lost['start']}.safetensors").write_bytes(b"damaged")
    assert search(tmp_path)[1].executed == {lost["run_id"], lost["start"]}
    assert timeless(out) == timeless(reference)


def test_a_changed_default_makes_new_runs(tmp_path, monkeypatch):
    search(tmp_path, work=pretend())
    defaults = plan._network_defaults
    monkeypatch.setattr(plan, "_network_defaults", lambda *given: defaults(*given) | {"lr": 0.123})
    assert len(search(tmp_path, work=pretend())[1].executed) == TINY_RUNS


def test_a_run_that_diverges_or_raises_fails_alone(tmp_path, monkeypatch):
    train = work.train

    def faulty(inputs, labels, split, plan, **options):
        if plan.loss == "ph":
            raise ZeroDivisionError("<b>odd</b>")
        return train(inputs, labels, split, plan, **options)

    monkeypatch.setattr(work, "train", faulty)
    stage = (
        'name = "a"\nlosses = ["psq", "ph"]\nsettings = { normalize = "none" }\nvary = { lr = [1e30, 0.01] }'
    )
    report, _ = search(tmp_path, f"{ONE}[[stages]]\n{stage}")
    errors = {(row["loss"], float(row["lr"])): row["error"] for row in rows(tmp_path / "out")}
    assert "diverged" in errors["psq", 1e30]
    assert errors["psq", 0.01] == ""
    assert errors["ph", 0.01] == "ZeroDivisionError: <b>odd</b>"
    assert [(cell.loss, cell.column) for cell in report.sections[0].cells if cell.chosen] == [("psq", "0.01")]
    assert "&lt;b&gt;odd" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_failed_pretraining_fails_its_followers_until_retried(tmp_path):
    report, runner = search(tmp_path, work=pretend(valid=lambda settings: None))
    assert len(runner.executor.jobs) == 2
    assert len(report.failures) == report.runs
    assert not search(tmp_path, work=pretend())[1].executed
    assert not search(tmp_path, work=pretend(), retry_failed=True)[0].failures


def test_a_run_that_kills_its_workers_is_a_failure(tmp_path):
    class Deadly(InlineExecutor):
        def collect(self):
            ended = super().collect()
            return [(t, WorkerLost() if t.argument.run.settings["loss"] == "pl" else v) for t, v in ended]

    search(tmp_path, executor=Deadly(), work=pretend())
    assert {row["loss"] for row in rows(tmp_path / "out") if "workers died" in row["error"]} == {"pl"}


def test_parts_add_up_to_the_whole(tmp_path):
    text = TINY + '[[data]]\nname = "again"\nsource = "demo"\nignore = "pixel_2_2"'
    fake = pretend(valid=lambda settings: settings["positive_rate"])
    search(tmp_path / "whole", text, work=fake)
    search(tmp_path, text, work=fake, data=("demo",), loss=("csq",), stage=("rate",))
    assert {(row["data"], row["loss"]) for row in rows(tmp_path / "out")} == {("demo", "ce"), ("demo", "csq")}
    for part in ({"stage": ("rate",)}, {"data": ("demo",)}, {"data": ("again",), "stage": ("losses",)}):
        search(tmp_path, text, work=fake, **part)
    assert rows(tmp_path / "out") == rows(tmp_path / "whole" / "out")


def test_a_dry_run_counts_what_then_runs(tmp_path, reference):
    lines = forecast(load(tmp_path), Selection(), None)
    assert [(line.stage, line.runs) for line in lines] == [("pretraining", 2), ("rate", 8), ("losses", 6)]
    lines = forecast(load(tmp_path), Selection(), Store(reference))
    assert [(line.stored, line.seconds) for line in lines] == [(2, 0), (8, 0), (6, 0)]


def test_label_noise_flips_training_labels_only():
    labels = (np.random.default_rng(0).random((6000, 2)) < 0.1).astype(np.float32)
    labels[::7, 1] = np.nan
    noisy = work.with_noise(labels, np.arange(5000), 0.2, seed=1)
    np.testing.assert_array_equal(noisy[5000:], labels[5000:])
    np.testing.assert_array_equal(np.isnan(noisy), np.isnan(labels))
    assert (noisy != labels)[:5000, 0].mean() == pytest.approx(0.2, abs=0.02)
    np.testing.assert_array_equal(work.with_noise(labels, np.arange(100), 0.2, seed=1)[:100], noisy[:100])


def test_noise_curves_and_published_figures_reach_the_report(tmp_path):
    text = ONE.replace('name = "demo"', 'name = "=<i>$x$"\nsource = "demo"')
    text += """
        [[stages]]
        name = "watch"
        losses = ["soap"]
        settings = { watch_surrogate = true }
        vary = { label_noise = [0, 0.4] }
        curves = true
        [published.watch]
        source = "A paper"
        columns = [0, 0.4]
        figures = { "=<i>$x$/mlp/soap" = "0.123(0.004) 0.456" }
    """
    clean, noisy = search(tmp_path, text)[0].sections[0].cells
    assert clean.valid != noisy.valid
    assert len(clean.curves["surrogate_ap"]) == 2
    assert all(0 < value < 1 for value in clean.curves["surrogate_ap"] + clean.curves["train_ap"])
    table = rows(tmp_path / "out")
    assert sorted(row["label_noise"] for row in table if row["stage"] == "pretraining") == ["0", "0.4"]
    assert not table[0]["data"].startswith("=")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for wanted in (
        "published 0.123 (0.004)",
        "published 0.456",
        "Surrogate against true AP",
        "training loss",
    ):
        assert wanted in page
    assert "<i>$x$" not in page


def test_the_command(tmp_path, reference, capsys):
    load(tmp_path)
    recipe, out = str(tmp_path / "recipe.toml"), tmp_path / "out"
    assert main(["bench", recipe, "--out", str(out), "--dry-run", "--seed", "1", "--seed", "2"]) == 0
    assert f"{2 * TINY_RUNS} runs" in capsys.readouterr().out
    assert not out.exists()

    shutil.copytree(reference, out, ignore=shutil.ignore_patterns("results.csv"))
    assert main(["bench", recipe, "--out", str(out), "--report-only"]) == 0
    assert rows(out) == rows(reference)
    assert main(["bench", "--list"]) == main(["bench", "smoke", "--show"]) == 0
    assert "[[stages]]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a recipe"),
        ("smok --dry-run", "Did you mean 'smoke'"),
        ("smoke", "--out"),
        ("smoke --dry-run --stage loses", "Did you mean 'losses'"),
        ("smoke --dry-run --stage optimiser --loss pl", "Select more"),
        ("smoke --out out --workers 0", "workers"),
        ("smoke --out out --device tpu", "no device 'tpu'"),
        ("smoke --out out --report-only", "holds no result"),
    ],
)
def test_bad_commands(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["bench", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_sigmoid_scores_tie_in_the_metric_and_in_no_other_measure(tmp_path, monkeypatch):
    """Every score is moved to where a single-precision sigmoid gives 1."""
    score_rows = scoring.score_rows
    for module in (scoring, work):
        monkeypatch.setattr(module, "score_rows", lambda *arguments: score_rows(*arguments) + 1000)
    stage = """
        [[stages]]
        name = "ties"
        losses = ["soap"]
        settings = { metric = "auroc" }
        vary = { sigmoid_scores = [false, true] }
    """
    search(tmp_path, ONE + stage)
    plain, tied = (row for row in rows(tmp_path / "out") if row["stage"] == "ties")
    assert (plain["sigmoid_scores"], tied["sigmoid_scores"]) == ("false", "true")
    assert float(tied["valid_score"]) == float(tied["test_score"]) == 0.5
    assert float(tied["test_auroc"]) > 0.6
    assert float(plain["valid_score"]) > 0.6
    assert plain["test_score"] == plain["test_auroc"]
