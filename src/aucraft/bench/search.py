"""`bench`: a recipe, run through."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from aucraft import console
from aucraft.bench.findings import summarise
from aucraft.bench.recipe import Data, Recipe
from aucraft.bench.runner import Runner
from aucraft.bench.runs import Layout, Result, Run, digest
from aucraft.bench.sheet import Place, write_results
from aucraft.bench.stages import Scores, Study, Walk
from aucraft.bench.store import Store
from aucraft.bench.supply import Supply, check_folds, nested
from aucraft.config import FitOptions
from aucraft.data.demo import DEMO, demo_source
from aucraft.data.named import NAMED, open_named
from aucraft.errors import InputError
from aucraft.report.search import SearchReport, render_search
from aucraft.workflows.prepare import prepare, prepare_source


@dataclass(frozen=True)
class Selection:
    """The part of a recipe to run. An empty field selects everything."""

    data: tuple[str, ...] = ()
    model: tuple[str, ...] = ()
    loss: tuple[str, ...] = ()
    stage: tuple[str, ...] = ()

    def has(self, **names: str) -> bool:
        return all(name in (getattr(self, kind) or [name]) for kind, name in names.items())

    def covers(self, study: Study) -> bool:
        return self.has(data=study.data, model=study.model, loss=study.loss, stage=study.stage.name)


def open_supply(recipe: Recipe, data: Data) -> Supply:
    options = FitOptions.parse(data.options() | {"seed": recipe.split_seed})
    # A folder that happens to bear a data set's name must not stand in for it.
    if data.source in (DEMO, *NAMED):
        dataset = prepare_source(demo_source() if data.source == DEMO else open_named(data.source), options)
    else:
        dataset = prepare(data.source, options)
    folds = [dataset.split] if recipe.folds == "given" else dataset.folds(recipe.folds, recipe.split_seed)
    check_folds(dataset, [(fold.train, fold.valid) for fold in folds])
    nothing = np.empty(0, np.int64)
    return Supply(dataset, folds, [nested(dataset, fold, recipe.split_seed, nothing) for fold in folds])


def layout_key(recipe: Recipe, data: Data) -> str:
    """Names a data set as a recipe asks for it. Not by its path, since a folder may move."""
    source = Path(data.source).name
    return digest([data.name, source, data.options(), recipe.folds, recipe.split_seed])


def in_order(studies: Iterable[Study]) -> list[Run]:
    """Seed by seed and fold by fold, so that a search cut short has treated every candidate alike."""
    runs = [pair for study in studies for candidate in study.candidates for pair in candidate.runs.items()]
    return [run for _, run in sorted(runs, key=lambda pair: pair[0])]


def look_up(store: Store, studies: list[Study], into: dict[str, Result]) -> Scores:
    """Read these studies' stored results, and return their validation scores."""
    runs = in_order(studies)
    for run_id in {run.id for run in runs} | {run.start.id for run in runs if run.start}:
        if result := store.result(run_id):
            into[run_id] = result
    return {run.id: into[run.id].valid_score for run in runs if run.id in into}


@dataclass
class Search:
    """The outputs cover all of the recipe that the folder has results for, whichever part was run last."""

    recipe: Recipe
    store: Store
    studies: dict[str, list[Study]] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)

    def run(self, runner: Runner, selection: Selection, wanted: Iterable[Data]) -> SearchReport:
        """Run the selected studies of the `wanted` data sets, one data set after another."""
        self.replay()
        report = None
        for data in wanted:
            supply = open_supply(self.recipe, data)
            self.store.put_layout(layout_key(self.recipe, data), supply.layout)
            self._walk(data, supply.layout, partial(self._execute, runner, supply, selection))
            runner.release()
            report = self.write() if self.results else None
        return report or self.write()

    def replay(self) -> Self:
        """Recall what is stored, which needs no data."""
        for data in self.recipe.data:
            if layout := self.store.layout(layout_key(self.recipe, data)):
                self._walk(data, layout, lambda studies: None)
        return self

    def _walk(self, data: Data, layout: Layout, act: Callable[[list[Study]], None]) -> None:
        def obtain(studies: list[Study]) -> Scores:
            act(studies)
            return look_up(self.store, studies, self.results)

        stages = Walk(self.recipe, data, layout).through(obtain)
        self.studies[data.name] = [study for studies in stages for study in studies]

    def _execute(self, runner: Runner, supply: Supply, selection: Selection, studies: list[Study]) -> None:
        if selected := [study for study in studies if selection.covers(study)]:
            title = f"{selected[0].data}, {selected[0].stage.name}"
            if open_choices := sorted({name for study in selected for name in study.unsettled}):
                console.note(
                    f"{title} starts from the recipe's own settings, without the choices of "
                    f"{', '.join(open_choices)}: those runs are neither selected nor stored."
                )
            runner.run(in_order(selected), supply, title)

    def write(self) -> SearchReport:
        studies = [study for data in self.recipe.data for study in self.studies.get(data.name, [])]
        places = _places(studies, self.results)
        if not places:
            raise InputError(f"{self.store.folder} holds no result of this recipe. Run it there first.")
        results = {run_id: self.results[run_id] for run_id in places}
        write_results(self.store.folder / "results.csv", places, results)
        report = summarise(self.recipe, studies, results)
        self.store.publish("report.html", render_search(report))
        return report


def _places(studies: list[Study], results: Mapping[str, Result]) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for study in studies:
        for candidate in study.candidates:
            for (_, fold), run in candidate.runs.items():
                for each, stage in ((run.start, "pretraining"), (run, study.stage.name)):
                    if each and each.id in results:
                        place = places.setdefault(each.id, Place(study.data, each.settings["loss"], fold + 1))
                        place.stages[stage] = None
    return places
