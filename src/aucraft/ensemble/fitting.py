"""Training a whole model: one network on the split, or several parts on folds, blended."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aucraft import console
from aucraft.data.dataset import Dataset
from aucraft.data.splits import Split
from aucraft.ensemble.blend import blend_weights
from aucraft.ensemble.members import Ensemble, Views
from aucraft.ensemble.parts import Fitted, Job, NetworkPart, Part, fit_part
from aucraft.ensemble.recipes import auto_parts
from aucraft.training import ranks
from aucraft.training.scoring import METRIC_TITLES, defined_tasks, metric_value

FOLDS = 5
# From here on, one validation part is evidence enough, or folds would take too long.
_ROWS_FOR_ONE_SPLIT = {"table": 200_000, "molecules": 200_000, "images": 0}


@dataclass
class Contribution:
    """What one part gave to the blend."""

    name: str
    weight: float
    valid_score: float
    valid_score_without: float
    seconds: float
    alone: Ensemble


@dataclass
class Outcome:
    ensemble: Ensemble
    rows: np.ndarray
    """The rows that choices were made on."""
    scores: np.ndarray
    """Their scores, each from members that did not train on it."""
    validation: str
    """The same in words."""
    fitted: dict[str, Fitted]
    timed_out: bool
    contributions: list[Contribution] = field(default_factory=list)


def fit_single(dataset: Dataset, part: NetworkPart, deadline: float, folder: Path | None) -> Outcome:
    views, tasks = Views(dataset.features), len(dataset.targets)
    checkpoint = folder / "network.state" if folder else None
    fitted = fit_part(
        part, Job(views, dataset.labels, dataset.split, part.plan.seed, part.name, deadline, checkpoint)
    )
    return Outcome(
        Ensemble([fitted.member], np.ones((1, tasks)), np.zeros(tasks)),
        dataset.split.valid,
        fitted.member.score(views, dataset.split.valid),
        "The validation rows chose the epoch, the calibration and the threshold.",
        {part.name: fitted},
        fitted.timed_out,
    )


@dataclass
class _Held:
    """A fold's member, with its standardised scores of the rows that it did not train on."""

    fitted: Fitted
    rows: np.ndarray
    scores: np.ndarray
    centre: np.ndarray
    spread: np.ndarray


def fit_auto(dataset: Dataset, deadline: float, folder: Path | None) -> Outcome:
    """Go through the folds, training every part on each, so that a model stopped early is still a blend."""
    options, views = dataset.options, Views(dataset.features)
    splits, spare, validation = _folds(dataset)
    parts = auto_parts(dataset, len(splits[0].train))
    held: list[list[_Held]] = [[] for _ in parts]
    timed_out = False
    for fold, split in enumerate(splits):
        for index, part in enumerate(parts):
            now = time.monotonic()
            # A later fold is worth starting only if it can finish; the first shares out the time.
            needed = held[index][0].fitted.seconds if held[index] else 0
            if (fold or index) and ranks.agree(now + needed > deadline):
                timed_out = True
                continue
            share = deadline if fold else now + (deadline - now) / (len(parts) - index)
            title = f"{part.name}, fold {fold + 1} of {len(splits)}"
            checkpoint = folder / f"{part.name.replace(' ', '-')}-{fold + 1}.state" if folder else None
            seed = (options.seed * FOLDS + fold) % 2**31
            fitted = fit_part(part, Job(views, dataset.labels, split, seed, title, share, checkpoint))
            timed_out |= fitted.timed_out
            held[index].append(_standardise(fitted, views, np.union1d(split.valid, spare)))
            score = metric_value(
                options.metric, dataset.labels[held[index][-1].rows], held[index][-1].scores, options.max_fpr
            )
            console.note(
                f"{title}: held-out {METRIC_TITLES[options.metric]} {score:.4f} ({fitted.seconds:.0f} s)"
            )
    trained = [(part, members) for part, members in zip(parts, held, strict=True) if members]
    return _blend(dataset, trained, validation, timed_out)


def _folds(dataset: Dataset) -> tuple[list[Split], np.ndarray, str]:
    """The splits to train on, the rows that none of them trains on, and the method in words."""
    split, none = dataset.split, np.empty(0, dtype=np.int64)
    # Rows that the user marked as valid are never trained on.
    given = dataset.options.split_column is not None
    rows = split.train if given else np.union1d(split.train, split.valid)
    choices = "the epochs, the blend, the calibration and the threshold"
    if len(rows) < _ROWS_FOR_ONE_SPLIT[dataset.kind]:
        for count in range(FOLDS, 1, -1):
            folds = dataset.folds(count, dataset.options.seed, rows)
            if all(defined_tasks(dataset.labels[fold.valid]).any() for fold in folds):
                pooled = "The training rows" if given else "The training and validation rows together"
                also = ", with the validation rows' scores," if given else ""
                words = f"{pooled} were cut into {count} folds. Out-of-fold scores{also} chose {choices}."
                return folds, split.valid if given else none, words
    return [split], none, f"The validation rows chose {choices}."


def _standardise(fitted: Fitted, views: Views, rows: np.ndarray) -> _Held:
    scores = fitted.member.score(views, rows)
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    spread = np.where(spread > 1e-6, spread, np.inf)  # a member that scores all rows alike gets no say
    return _Held(fitted, rows, (scores - centre) / spread, centre, spread)


def _blend(
    dataset: Dataset, trained: list[tuple[Part, list[_Held]]], validation: str, timed_out: bool
) -> Outcome:
    options = dataset.options
    totals = np.zeros((len(trained), *dataset.labels.shape))
    counts = np.zeros((len(trained), len(dataset.labels), 1))
    for index, (_, members) in enumerate(trained):
        for member in members:
            totals[index, member.rows] += member.scores
            counts[index, member.rows] += 1
    rows = np.flatnonzero(counts.all(axis=(0, 2)))
    scores, labels = totals[:, rows] / counts[:, rows], dataset.labels[rows]
    weights = blend_weights(scores, labels, options.metric)

    def judged(shares: np.ndarray) -> float:
        blended = np.tensordot(shares, scores, 1)
        return metric_value(options.metric, labels, blended, options.max_fpr) if shares.any() else math.nan

    def assemble(shares: np.ndarray) -> Ensemble:
        chosen = [
            (member, share / len(members) / member.spread)
            for share, (_, members) in zip(shares, trained, strict=True)
            for member in members
            if share
        ]
        offset = -np.sum([weight * member.centre for member, weight in chosen], axis=0)
        return Ensemble(
            [member.fitted.member for member, _ in chosen], np.stack([w for _, w in chosen]), offset
        )

    contributions = []
    for alone, weight, (part, members) in zip(np.eye(len(trained)), weights, trained, strict=True):
        seconds = sum(member.fitted.seconds for member in members)
        without = judged(weights * (1 - alone))
        contributions.append(
            Contribution(part.name, weight, judged(alone), without, seconds, assemble(alone))
        )
    fitted = {
        f"{part.name}, fold {fold}": member.fitted
        for part, members in trained
        for fold, member in enumerate(members, 1)
    }
    blended = np.tensordot(weights, scores, 1)
    return Outcome(assemble(weights), rows, blended, validation, fitted, timed_out, contributions)
