"""From data to a trained model, its figures and its folder."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aucraft import console
from aucraft.bundle.folder import DESCRIPTION, check_destination
from aucraft.bundle.model import METRICS, REPORT, Model, load_model
from aucraft.calibration import Calibration
from aucraft.config import FitOptions
from aucraft.data.dataset import Dataset
from aucraft.ensemble.fitting import Outcome, fit_auto, fit_single
from aucraft.ensemble.parts import NetworkPart
from aucraft.errors import InputError
from aucraft.report.results import FitResults
from aucraft.training import ranks
from aucraft.training.devices import choose_device
from aucraft.training.plan import resolve
from aucraft.workflows import resuming
from aucraft.workflows.account import account
from aucraft.workflows.prepare import prepare


@dataclass
class Fit:
    model: Model
    results: FitResults

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        from aucraft.report.fit import render  # matplotlib is slow to import, and only saving needs it

        extras = {METRICS: self.results.model_dump_json(indent=1), REPORT: render(self.results)}
        self.model.save(folder, extras, overwrite=overwrite)


def read_results(folder: Path) -> FitResults:
    try:
        return FitResults.model_validate_json((folder / METRICS).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{folder / METRICS} is missing or damaged. Restore it from a copy.") from None


def fit(
    data: str | Path, options: FitOptions, out: Path, *, resume: bool = False, overwrite: bool = False
) -> Fit | None:
    """Train on DATA and write the model folder. Under torchrun only the first rank writes, and gets the result."""
    started = time.monotonic()
    with (
        ranks.joined(choose_device(options.device)),
        console.verbose(console.is_verbose() and not ranks.rank()),
    ):
        writer = not ranks.rank()
        unfinished = resuming.checkpoint_folder(out).exists() if out.resolve().name else False
        finished = ranks.agree(resume and not overwrite and not unfinished and (out / DESCRIPTION).is_file())
        if writer and not finished:
            check_destination(out, overwrite)
            if not (resume or overwrite):
                resuming.refuse_unfinished(out)
        dataset = prepare(data, options)
        run = {"settings": _settings(dataset), "data": dataset.fingerprint()}
        if finished:
            model = load_model(out)
            resuming.check_same_run(
                out, dataset.name, {"settings": model.settings, "data": model.data_fingerprint}, run
            )
            console.note(f"{out} is already finished.")
            return Fit(model, read_results(out)) if writer else None

        folder = resuming.checkpoint_folder(out)
        with resuming.checkpointing(out, dataset.name, run, resume) if writer else nullcontext():
            result = fit_dataset(dataset, started=started, checkpoints=folder)
            if writer:
                result.save(out, overwrite=overwrite)
        return result if writer else None


def _settings(dataset: Dataset) -> dict[str, Any]:
    """The options, with the defaults of a single network spelt out."""
    options = dataset.options
    plan = resolve(options, dataset.kind, len(dataset.split.train), options.image_size)
    return options.model_dump(mode="json") | ({} if options.model == "auto" else plan.model_dump(mode="json"))


def fit_dataset(
    dataset: Dataset, *, started: float, checkpoints: Path | None = None, own: NetworkPart | None = None
) -> Fit:
    """Train, calibrate, and only then look at the test rows. The time limit counts from `started`."""
    options, settings = dataset.options, _settings(dataset)
    deadline = started + options.time_limit if options.time_limit else math.inf
    if own is None and options.model == "auto":
        outcome = fit_auto(dataset, deadline, checkpoints)
    else:
        plan = resolve(options, dataset.kind, len(dataset.split.train), options.image_size)
        outcome = fit_single(dataset, own or NetworkPart(plan.model, plan.model, plan), deadline, checkpoints)
    calibrations = _calibrate(dataset, outcome)
    model = Model(
        dataset.reader, dataset.targets, calibrations, outcome.ensemble, settings, dataset.fingerprint()
    )
    return Fit(model, account(dataset, outcome, model))


def _calibrate(dataset: Dataset, outcome: Outcome) -> list[Calibration]:
    """Fit each task's probabilities and threshold, and shift its scores so that the threshold is 0."""
    calibrations = []
    for task, labels in enumerate(dataset.labels.T):
        trained_on = labels[dataset.split.train]
        prior = (np.sum(trained_on == 1) + 1) / (np.sum(~np.isnan(trained_on)) + 2)
        fitted = Calibration.fit(labels[outcome.rows], outcome.scores[:, task], prior=prior)
        if prior > 1 / 3:  # where positives are common, the best F1 would flag nearly every row
            fitted = fitted.at_even_odds()
        outcome.ensemble.offset[task] -= fitted.threshold
        outcome.scores[:, task] -= fitted.threshold
        calibrations.append(
            fitted.replace(knots=[knot - fitted.threshold for knot in fitted.knots], threshold=0)
        )
    return calibrations
