"""`compare`: losses and baselines on the same nested folds, and which of them to use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import tomli_w

from aucraft import console
from aucraft.bench.costs import epoch_seconds
from aucraft.bench.findings import failures, spell
from aucraft.bench.recipe import Values
from aucraft.bench.runner import Runner
from aucraft.bench.runs import TREES, Layout, Result, Run
from aucraft.bench.sheet import Place, write_results
from aucraft.bench.stages import Candidate, best, for_loss, network_run
from aucraft.bench.statistics import differences, estimate
from aucraft.bench.supply import Supply, check_folds, nested
from aucraft.config import FitOptions, TrainOptions
from aucraft.data.dataset import Dataset
from aucraft.errors import InputError
from aucraft.report.search_compare import BASELINE, Comparison, Standing, render_comparison
from aucraft.training.plan import LOSS_OPTIONS
from aucraft.training.scoring import METRIC_TITLES

DEFAULT_LOSSES = {
    "auroc": ("psh", "csh", "soap"),
    "ap": ("soap", "psh", "focal"),
    "trapezoid": ("soap", "psh", "focal"),
    "pauc": ("pauc-kl", "pauc-cvar", "psh"),
}
OVERSAMPLED = "ce-oversampled"

# What each method tries, in order: the first `trials` of these.
_LR_FACTORS = (1, 3, 1 / 3, 10, 1 / 10)
_TREE_TRIALS: dict[str, list[Values]] = {
    "random-forest": [{"trees": 300, "min_samples_leaf": rows} for rows in (1, 5, 2, 20, 10)],
    "lightgbm": [{"num_leaves": leaves, "learning_rate": 0.05} for leaves in (31, 8, 63, 4, 127)],
}
_FOR_TREES = ("metric", "max_fpr", "seed")

_RUN_SECONDS = 10
_FEW_PER_FOLD = 10
_FEW_FOLDS = 5


@dataclass
class Method:
    name: str
    candidates: list[Candidate]

    def runs(self) -> list[Run]:
        return [run for candidate in self.candidates for run in candidate.runs.values()]


def compare(
    dataset: Dataset,
    options: FitOptions,
    runner: Runner,
    losses: Sequence[str] = (),
    folds: int = 5,
    trials: int | None = None,
    threads: int = 1,
) -> Comparison:
    """Each fold's rows are scored by models that were trained, stopped and tuned on the other folds alone.

    `options` are the user's own, from which `dataset` was prepared.
    """
    losses = losses or ([options.loss] if options.loss else DEFAULT_LOSSES[options.metric])
    trials = trials or (1 if options.lr else 2)
    splits = [nested(dataset, fold, options.seed, fold.valid) for fold in dataset.folds(folds, options.seed)]
    check_folds(dataset, [(split.train, split.valid, split.test) for split in splits])
    supply = Supply(dataset, splits, [])
    methods = _methods(dataset.options, supply.layout, losses, trials, threads)

    runs = [run for method in methods for run in method.runs()]
    runner.time_share = min(1, runner.executor.capacity() / len(runs))
    runner.run(runs, supply, f"{len(methods)} methods, {folds} folds, {trials} settings each")
    runner.release()
    results = {run.id: result for run in runs if (result := runner.store.result(run.id))}

    picks = {method.name: _picks(method, results) for method in methods}
    places = {
        run.id: Place(
            dataset.name, method.name, fold + 1, {"compare": None}, {"chosen": run in picks[method.name]}
        )
        for method in methods
        for candidate in method.candidates
        for (_, fold), run in candidate.runs.items()
    }
    write_results(runner.store.folder / "results.csv", places, results)
    scores = {name: [results[run.id].test_score or 0.0 for run in runs] for name, runs in picks.items()}
    scores = {name: values for name, values in scores.items() if len(values) == folds}
    if not scores:
        reason = next(iter(failures(results.values()).values()), "")
        raise InputError(f"No method finished on every fold. The first failure: {reason}")

    valid = {run_id: result.valid_score for run_id, result in results.items()}
    tuned = {method.name: best(method.candidates, valid) or method.candidates[0] for method in methods}
    seconds = {name: fmean(results[run.id].seconds for run in picks[name]) for name in scores}
    standings = _standings(scores, tuned, seconds)
    network = next(iter(tuned[BASELINE].runs.values())).settings
    comparison = Comparison(
        data=dataset.name,
        targets=[target.name for target in dataset.targets],
        metric=METRIC_TITLES[options.metric],
        network=network["model"],
        epochs=network["epochs"],
        trials=trials,
        rows=sum(len(split.test) for split in splits),
        unused_rows=len(dataset.split.test),
        standings=standings,
        config=_config(options, standings[0].name, tuned[standings[0].name]),
        warnings=_warnings(dataset, supply, [name for name in picks if name not in scores]),
        failures=failures(results.values()),
    )
    runner.store.publish("best.toml", comparison.config)
    runner.store.publish("report.html", render_comparison(comparison))
    return comparison


def _methods(
    options: FitOptions, layout: Layout, losses: Sequence[str], trials: int, threads: int
) -> list[Method]:
    given = options.model_dump(include=set(TrainOptions.model_fields), exclude_none=True)
    for name in given.keys() & LOSS_OPTIONS:
        if not any(for_loss(loss, {name: None}) for loss in losses):
            raise InputError(f"None of the losses {', '.join(losses)} has --{name}. Leave it out.")

    def plan(values: Values, fold: int = 0) -> Run:
        return network_run(values, layout, layout.folds[fold], threads)

    # Dozens of runs have to fit into minutes, so they get fewer epochs than `fit` would give one.
    if options.epochs is None:
        usual = plan(for_loss(losses[0], given | {"loss": losses[0], "warmup_epochs": 0}))
        full, affordable = usual.settings["epochs"], round(_RUN_SECONDS / epoch_seconds(usual, layout))
        given["epochs"] = min(full, max(affordable, full // 4, 3)) + (options.warmup_epochs or 0)
        if given["epochs"] < full:
            console.note(
                f"Networks train for {given['epochs']} epochs, not fit's {full}. --epochs changes that."
            )

    plain: Values = {"loss": "ce", "warmup_epochs": 0, "reset_head": False}
    plain |= {"optimizer": "sgd"} if options.optimizer == "pesg" else {}
    networks: dict[str, Values] = {
        BASELINE: plain | {"positive_rate": 0.0},
        OVERSAMPLED: plain | {"positive_rate": options.positive_rate or 0.5},
        **{loss: {"loss": loss} for loss in losses if loss != BASELINE},
    }
    methods, folds = [], range(len(layout.folds))
    for name, own in networks.items():
        values = for_loss(own["loss"], given | own)
        grid = [
            {"lr": float(f"{plan(values).settings['lr'] * factor:.6g}")} for factor in _LR_FACTORS[:trials]
        ]
        candidates = [
            Candidate(values, tuned, {(options.seed, fold): plan(values | tuned, fold) for fold in folds})
            for tuned in grid
        ]
        methods.append(Method(name, candidates))
    for name in TREES if layout.kind != "images" else ():
        shared = {"model": name} | {key: given[key] for key in given.keys() & {*_FOR_TREES, "time_limit"}}
        candidates = []
        for tuned in _TREE_TRIALS[name][:trials]:
            runs = [Run(layout.fingerprint, part.id, shared | tuned, threads) for part in layout.folds]
            candidates.append(Candidate({}, tuned, {(options.seed, fold): runs[fold] for fold in folds}))
        methods.append(Method(name, candidates))
    return methods


def _picks(method: Method, results: dict[str, Result]) -> list[Run]:
    """For each fold, the run that did best on that fold's own inner validation rows."""
    valid = {run.id: results[run.id].valid_score for run in method.runs()}
    picks = []
    for key in method.candidates[0].runs:
        if pick := best([replace(each, runs={key: each.runs[key]}) for each in method.candidates], valid):
            picks.append(pick.runs[key])
    return picks


def _standings(
    scores: dict[str, list[float]], tuned: dict[str, Candidate], seconds: dict[str, float]
) -> list[Standing]:
    gaps = differences(scores, BASELINE) if BASELINE in scores else {}
    standings = []
    for name, values in scores.items():
        level, gap = estimate(values, overlap=1 / (len(values) - 1)), gaps.get(name)
        standings.append(
            Standing(
                name=name,
                folds=values,
                score=(level.mean, max(level.low, 0), min(level.high, 1)),
                difference=(gap.mean, max(gap.low, -1), min(gap.high, 1)) if gap else None,
                p_value=gap.p_value if gap else None,
                tuned=spell(tuned[name].tuned),
                seconds=seconds[name],
            )
        )
    return sorted(standings, key=lambda standing: -standing.score[0])


def _config(options: FitOptions, winner: str, candidate: Candidate) -> str:
    """The user's own options with the winner's on top, as `fit --config` takes them."""
    values = options.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    values = {name: value for name, value in values.items() if name not in ("loss", "time_limit", "device")}
    if winner in TREES:
        comment = f'{winner} ranked first. fit has no trees on their own: model = "auto" blends them in.'
        kept = values.keys() - TrainOptions.model_fields.keys() | set(_FOR_TREES)
        values = {name: value for name, value in values.items() if name in kept} | {"model": "auto"}
    else:
        comment, plan = (
            f"{winner} ranked first, with these settings.",
            next(iter(candidate.runs.values())).settings,
        )
        settled = ("model", "loss", "epochs", "warmup_epochs", "batch_size", "positive_rate", "lr")
        values = {name: plan.get(name, value) for name, value in for_loss(plan["loss"], values).items()}
        values |= {name: plan[name] for name in settled}
    return f"# {comment}\n{tomli_w.dumps(values | {'metric': options.metric})}"


def _warnings(dataset: Dataset, supply: Supply, unranked: list[str]) -> list[str]:
    labels, folds = dataset.labels[np.concatenate([split.test for split in supply.folds])], len(supply.folds)
    counts = {"positives": (labels == 1).sum(axis=0), "negatives": (labels == 0).sum(axis=0)}
    warnings = [
        f"Too few {name}: with {int(count.min()):,}{' for one target' * (len(count) > 1)}, under {_FEW_PER_FOLD} a "
        "fold, this ranking is mostly noise."
        for name, count in counts.items()
        if count.min() < _FEW_PER_FOLD * folds
    ]
    if folds < _FEW_FOLDS:
        warnings.append(f"{folds} folds can show only very large differences. Use {_FEW_FOLDS} or more.")
    if unranked:
        warnings.append(f"Not ranked, because every run failed on some fold: {', '.join(unranked)}.")
    if dataset.options.time_limit:
        warnings.append("--time-limit may have cut runs short, which favours the quicker methods.")
    return warnings + [warning for warning in dataset.warnings if "leakage" in warning]
