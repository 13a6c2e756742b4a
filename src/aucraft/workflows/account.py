"""The account of a run of `fit` that metrics.json holds and the report shows."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from aucraft.bundle.model import Model
from aucraft.data.dataset import Dataset
from aucraft.ensemble.fitting import Outcome
from aucraft.report import results
from aucraft.training.scoring import metric_value
from aucraft.workflows.figures import macro_figures, target_figures


def figures_by_target(
    model: Model, labels: np.ndarray, scores: np.ndarray
) -> dict[str, results.TargetFigures]:
    max_fpr = model.settings.get("max_fpr", 0.3)
    return {
        target.name: target_figures(
            labels[:, task], scores[:, task], calibration, positive=target.positive_text, max_fpr=max_fpr
        )
        for task, (target, calibration) in enumerate(zip(model.targets, model.calibrations, strict=True))
    }


def account(dataset: Dataset, outcome: Outcome, model: Model) -> results.FitResults:
    options, labels, test = dataset.options, dataset.labels, dataset.split.test

    def judged(rows: np.ndarray, scores: np.ndarray) -> float | None:
        return metric_value(options.metric, labels[rows], scores, options.max_fpr) if len(rows) else None

    rows, scores = (
        (test, model.ensemble.score(dataset.features, test)) if len(test) else (outcome.rows, outcome.scores)
    )
    figures = figures_by_target(model, labels[rows], scores)
    return results.FitResults(
        metric=options.metric,
        figures_from="test" if len(test) else "valid",
        targets=figures,
        macro=macro_figures(figures),
        valid_score=judged(outcome.rows, outcome.scores),
        history=tuple(
            results.Epoch(
                member=name,
                kept=entry.epoch == fitted.best_epoch,
                **{key: value for key, value in asdict(entry).items() if key != "extra"},
            )
            for name, fitted in outcome.fitted.items()
            for entry in fitted.history
        ),
        members=tuple(
            results.Member(
                name=part.name,
                weight=part.weight,
                valid_score=part.valid_score,
                valid_score_without=part.valid_score_without,
                test_score=judged(test, part.alone.score(dataset.features, test)),
                seconds=part.seconds,
            )
            for part in outcome.contributions
        ),
        data=results.DataSummary(
            source=Path(dataset.name).name,
            kind=dataset.kind,
            rows=len(labels),
            split=dataset.split_method,
            parts={
                name: results.Part(rows=len(part), positives=int(np.sum(labels[part] == 1)))
                for name, part in dataset.split.parts().items()
            },
            validation=outcome.validation,
            columns=dataset.reader.describe(),
            left_out=dataset.left_out,
            set_aside=tuple(results.SetAside(row=row, reason=why) for row, why in dataset.set_aside.items()),
            notes=(*dataset.notes, *_training_notes(dataset, outcome)),
            warnings=tuple(dataset.warnings),
        ),
        settings=model.settings,
    )


def _training_notes(dataset: Dataset, outcome: Outcome) -> list[str]:
    notes = []
    if outcome.timed_out:
        notes.append(
            f"The time limit of {dataset.options.time_limit:g} s cut training short; this is the best so far."
        )
    if not outcome.contributions:
        (fitted,) = outcome.fitted.values()
        kept, last = fitted.history[fitted.best_epoch - 1], fitted.history[-1]
        if kept.loss != last.loss:
            notes.append(
                f"No epoch of {last.loss} beat the warm-up on validation, so warm-up epoch {kept.epoch} is kept."
            )
    return notes
