"""From a recipe to runs, stage by stage, each handing its best values on to the next."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from statistics import fmean
from typing import Any

from aucraft import losses
from aucraft.bench.recipe import FOLLOWED, Data, Grid, Recipe, Stage, Values, label
from aucraft.bench.runs import Layout, Part, Run
from aucraft.config import TrainOptions
from aucraft.errors import InputError
from aucraft.training.plan import LOSS_OPTIONS, resolve

Scores = Mapping[str, float | None]
"""Validation scores by run id: None for a failure, and no entry for a run still to do."""

_ALSO_FOLLOWED = ("model", "metric", "max_fpr", "augment", "flips", "precision")


@dataclass
class Candidate:
    """One point of a stage's grid."""

    column: Values
    tuned: Values
    runs: dict[tuple[int, int], Run]
    """By seed and fold."""


@dataclass
class Study:
    """One loss on one data set and model, in one stage."""

    data: str
    model: str
    stage: Stage
    loss: str
    candidates: list[Candidate]
    unsettled: tuple[str, ...] = ()
    """The earlier stages that should have handed it a choice, but have not finished."""
    chosen: Candidate | None = None

    def columns(self) -> dict[str, list[Candidate]]:
        grouped: dict[str, list[Candidate]] = {}
        for candidate in self.candidates:
            grouped.setdefault(label(candidate.column), []).append(candidate)
        return grouped

    def runs(self) -> Iterator[Run]:
        return (run for candidate in self.candidates for run in candidate.runs.values())


def best(candidates: list[Candidate], scores: Scores) -> Candidate | None:
    """The highest mean validation score, among the candidates with the most runs that succeeded.

    This is the only place that chooses, and it is given no test score. A tie goes to the first listed.
    """

    def merit(candidate: Candidate) -> tuple[int, float]:
        values = [score for run in candidate.runs.values() if (score := scores.get(run.id)) is not None]
        return len(values), fmean(values or [0])

    top = max(candidates, key=merit)
    return top if merit(top)[0] else None


@cache
def _loss_defaults(loss: str) -> Values:
    parameters = inspect.signature(type(losses.create(loss, labels=[0, 1]))).parameters
    defaults = {name: parameters[name].default for name in LOSS_OPTIONS if name in parameters}
    return {name: value for name, value in defaults.items() if value is not None}


def network_run(values: Values, layout: Layout, part: Part, threads: int) -> Run:
    options = TrainOptions.parse({name: values[name] for name in values.keys() & TrainOptions.model_fields})
    settings = resolve(options, layout.kind, part.train_rows, layout.image_size).model_dump(
        mode="json", exclude={"device"}
    )
    # With the loss's defaults written out, changing one changes the id.
    settings = _loss_defaults(settings["loss"]) | {k: v for k, v in settings.items() if v is not None}
    noise, watch = values.get("label_noise", 0.0), values.get("watch_surrogate", False)
    sigmoid = values.get("sigmoid_scores", False)
    return Run(layout.fingerprint, part.id, settings, threads, noise, watch, sigmoid_scores=sigmoid)


def for_loss(loss: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the options of other losses, so that one grid can serve several."""
    foreign = set(LOSS_OPTIONS) - set(losses.options(loss))
    return {name: value for name, value in values.items() if name not in foreign}


@dataclass(frozen=True)
class _Legacy:
    """What the stages so far have left to one loss."""

    values: Values = field(default_factory=dict)
    unsettled: tuple[str, ...] = ()


@dataclass
class Walk:
    """The stages of a recipe on one data set."""

    recipe: Recipe
    data: Data
    layout: Layout
    _handed: dict[tuple[str, str], _Legacy] = field(default_factory=dict)
    _plans: dict[tuple[str, int], Run] = field(default_factory=dict)

    def through(self, obtain: Callable[[list[Study]], Scores]) -> Iterator[list[Study]]:
        """Each stage's studies, once `obtain` has given their scores. An unfinished study chooses nothing."""
        for stage in self.recipe.stages:
            studies = self._studies(stage)
            if not studies:
                continue
            scores = obtain(studies)
            if stage.hand_on:
                self._handed |= {(study.model, study.loss): self._choose(study, scores) for study in studies}
            yield studies

    def _choose(self, study: Study, scores: Scores) -> _Legacy:
        legacy = self._inherited(study.stage, study.model, study.loss)
        if any(run.id not in scores for run in study.runs()):
            return _Legacy(legacy.values, (*legacy.unsettled, study.stage.name))
        study.chosen = best(study.candidates, scores)
        choice = study.chosen.column | study.chosen.tuned if study.chosen else {}
        return _Legacy(legacy.values | choice, legacy.unsettled)

    def _studies(self, stage: Stage) -> list[Study]:
        if stage.data and self.data.name not in stage.data:
            return []
        models = [model for model in self.data.models if not stage.models or model in stage.models]
        studies = []
        try:
            for name in (*stage.settings, *stage.vary, *stage.tune):
                if not any(for_loss(loss, {name: None}) for loss in stage.losses):
                    raise InputError(f"None of its losses has a {name}. Remove it.")
            for model, loss in product(models, stage.losses):
                if candidates := list(self._candidates(stage, model, loss)):
                    unsettled = self._inherited(stage, model, loss).unsettled
                    studies.append(Study(self.data.name, model, stage, loss, candidates, unsettled))
        except InputError as error:
            raise InputError(f"Stage {stage.name!r} on {self.data.name}: {error}") from None
        return studies

    def _inherited(self, stage: Stage, model: str, loss: str) -> _Legacy:
        parent = next((parent for parent, heirs in stage.inherit.items() if loss in heirs), loss)
        return self._handed.get((model, parent), _Legacy())

    def _candidates(self, stage: Stage, model: str, loss: str) -> Iterator[Candidate]:
        base = self.layout.defaults | self.recipe.settings | self.data.settings
        base |= self._inherited(stage, model, loss).values | stage.settings | {"model": model, "loss": loss}
        place = {"data": self.data.name, "kind": self.layout.kind, "stage": stage.name}
        for column in _points(stage.vary):
            values, tune = base | column, stage.tune
            for rule in self.recipe.rules:
                if rule.holds(values | place):
                    if rule.skip:
                        break
                    values = values | rule.settings | column
                    tune = {name: rule.tune.get(name, grid) for name, grid in tune.items()}
            else:
                for tuned in _points(for_loss(loss, tune)):
                    yield Candidate(column, tuned, self._runs(for_loss(loss, values | tuned)))

    def _runs(self, values: Values) -> dict[tuple[int, int], Run]:
        first = None
        if values.get("pretrain"):
            first = {name: values[name] for name in (*FOLLOWED, *_ALSO_FOLLOWED) if name in values}
            first |= self.recipe.pretraining | self.data.pretraining | {"loss": "ce"}
            values = {"warmup_epochs": 0} | values
        runs = {}
        for seed, fold in product(self.data.seeds or self.recipe.seeds, range(len(self.layout.folds))):
            start = self._run(first, self.layout.inner[fold], seed) if first else None
            runs[seed, fold] = self._run(values, self.layout.folds[fold], seed, start)
        return runs

    def _run(self, values: Values, part: Part, seed: int, start: Run | None = None) -> Run:
        key = repr(values), part.train_rows  # seeds and folds multiply the runs, but not the plans
        if key not in self._plans:
            self._plans[key] = network_run(values, self.layout, part, self.recipe.threads)
        run = self._plans[key]
        return replace(run, split=part.id, settings=run.settings | {"seed": seed}, start=start)


def _points(grid: Grid) -> list[Values]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
