"""One run, as a worker carries it out."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import safetensors.torch
import torch

from aucraft import losses
from aucraft.batches import Inputs
from aucraft.bench.runs import TREES, Result, Run
from aucraft.data.splits import Split
from aucraft.errors import InputError
from aucraft.models.base import Network
from aucraft.training.loop import Judge, train
from aucraft.training.plan import Plan
from aucraft.training.scoring import defined_tasks, metric_value, score_rows
from aucraft.trees import fit_boosted, fit_forest

TEST_METRICS = ("auroc", "ap", "trapezoid")


@dataclass
class Workload:
    """What the runs of one model on one data set have in common. A worker receives it once."""

    inputs: Any
    """A network's inputs, or the trees' matrix."""
    labels: np.ndarray
    splits: dict[str, Split]
    categorical: tuple[int, ...] = ()


@dataclass
class Job:
    run: Run
    device: str = "auto"
    weights: bytes | None = None
    """Those of `run.start`."""
    keep_weights: bool = False
    time_share: float = 1.0


@dataclass
class _Fitted:
    score: Callable[[np.ndarray], np.ndarray]
    valid_score: float
    history: dict[str, list[float | None]]
    device: str = "cpu"
    weights: bytes | None = None


def execute(workload: Workload, job: Job) -> tuple[Result, bytes | None]:
    """The run's result and, if asked for, its weights. Whatever goes wrong becomes a failed result."""
    run, started, threads = job.run, time.perf_counter(), torch.get_num_threads()
    torch.set_num_threads(run.threads)
    try:
        split = workload.splits[run.split]
        labels = with_noise(workload.labels, split.train, run.label_noise, run.settings["seed"])
        fitted = (_fit_trees if run.model in TREES else _fit_network)(workload, labels, split, job)
        metric, tested, test_score = run.settings["metric"], {}, None
        if len(split.test):
            truth, scores, max_fpr = labels[split.test], fitted.score(split.test), run.settings["max_fpr"]
            for name in (*TEST_METRICS, metric):
                tested[name] = _finite(metric_value(name, truth, scores, max_fpr))
            test_score = _finite(_judge(run)(truth, scores))
        result = Result(
            run_id=run.id,
            run=run.definition(),
            status="ok",
            valid_score=_finite(fitted.valid_score),
            test_score=test_score,
            test_metrics=tested,
            history=fitted.history,
            seconds=time.perf_counter() - started,
            device=fitted.device,
        )
        return result, fitted.weights
    except Exception as error:
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Result.failure(run, reason, time.perf_counter() - started), None
    finally:
        torch.set_num_threads(threads)


def with_noise(labels: np.ndarray, rows: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """Flip each label of `rows` with this probability. A row's fate depends on the seed alone."""
    if not rate:
        return labels
    flipped = np.zeros(labels.shape, bool)
    flipped[rows] = (np.random.default_rng(seed).random(labels.shape) < rate)[rows]
    return np.where(flipped, 1 - labels, labels)


def _judge(run: Run) -> Judge:
    def judge(labels: np.ndarray, scores: np.ndarray) -> float:
        if run.sigmoid_scores:
            scores = torch.from_numpy(scores).float().sigmoid().numpy()
        return metric_value(run.settings["metric"], labels, scores, run.settings["max_fpr"])

    return judge


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _fit_network(workload: Workload, labels: np.ndarray, split: Split, job: Job) -> _Fitted:
    plan = Plan.parse(job.run.settings | {"device": job.device})
    if plan.time_limit:
        plan = plan.replace(time_limit=plan.time_limit * job.time_share)
    start = safetensors.torch.load(job.weights) if job.weights else None
    watch = (
        partial(_surrogate, workload.inputs, labels, split.train, plan) if job.run.watch_surrogate else None
    )
    trained = train(workload.inputs, labels, split, plan, start=start, watch=watch, judge=_judge(job.run))

    names = ("steps", "train_seconds", "train_loss", "valid_score")
    epochs = [{name: getattr(epoch, name) for name in names} | epoch.extra for epoch in trained.history]
    history = {name: [_finite(epoch[name]) for epoch in epochs] for name in epochs[0]}
    network, weights = trained.network, None
    if job.keep_weights:
        weights = safetensors.torch.save({k: v.cpu().contiguous() for k, v in network.state_dict().items()})
    device = next(network.parameters()).device.type
    return _Fitted(
        partial(score_rows, network, workload.inputs), trained.valid_score, history, device, weights
    )


def _surrogate(
    inputs: Inputs, labels: np.ndarray, rows: np.ndarray, plan: Plan, network: Network
) -> dict[str, float]:
    """SOAP's objective and the average precision that it stands for, over all training rows."""
    scores = score_rows(network, inputs, rows)
    options = plan.loss_options() if plan.loss == "soap" else {}
    options.pop("prevalence", None)  # these rows have their own
    loss = losses.create("soap", **options).eval()(torch.from_numpy(scores), torch.from_numpy(labels[rows]))
    return {"surrogate_ap": 1 - loss.item(), "train_ap": metric_value("ap", labels[rows], scores)}


def _fit_trees(workload: Workload, labels: np.ndarray, split: Split, job: Job) -> _Fitted:
    """A model for each task."""
    settings, matrix = job.run.settings, workload.inputs
    limit = settings.get("time_limit")
    shared = {"seed": settings["seed"], "threads": job.run.threads}
    train_rows, valid_rows = matrix[split.train], matrix[split.valid]

    def fit(column: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        if not defined_tasks(column[split.train]):
            return lambda rows: np.zeros(len(rows))
        deadline = limit and time.monotonic() + limit * job.time_share / labels.shape[1]
        if job.run.model == "random-forest":
            options = {name: settings[name] for name in ("trees", "min_samples_leaf")}
            return fit_forest(train_rows, column[split.train], deadline=deadline, **shared, **options).predict
        return fit_boosted(
            train_rows,
            column[split.train],
            valid=(valid_rows, column[split.valid]),
            metric="average_precision" if settings["metric"] in ("ap", "trapezoid") else "auc",
            categorical=workload.categorical,
            deadline=deadline,
            **shared,
            **{name: settings[name] for name in ("num_leaves", "learning_rate")},
        ).predict

    models = [fit(column) for column in labels.T]

    def score(rows: np.ndarray) -> np.ndarray:
        return np.stack([predict(matrix[rows]) for predict in models], axis=1)

    valid_score = metric_value(
        settings["metric"], labels[split.valid], score(split.valid), settings["max_fpr"]
    )
    return _Fitted(score, valid_score, {})
