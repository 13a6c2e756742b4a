"""What a recipe would do: its runs counted and timed, with nothing trained, written or downloaded."""

from dataclasses import dataclass
from pathlib import Path

from aucraft.bench.costs import run_seconds
from aucraft.bench.recipe import Data, Recipe, with_seeds
from aucraft.bench.runs import Layout, Part, Result, Run
from aucraft.bench.search import Selection, in_order, layout_key, look_up, open_supply
from aucraft.bench.stages import Scores, Study, Walk
from aucraft.bench.store import Store
from aucraft.data.demo import DEMO
from aucraft.data.named import NAMED
from aucraft.errors import InputError
from aucraft.training.plan import MODELS


@dataclass
class Line:
    """One stage on one data set. A run that stages share counts in the first of them."""

    data: str
    stage: str
    runs: int
    stored: int
    seconds: float
    """Of work still to do, on one worker."""


def forecast(recipe: Recipe, selection: Selection, store: Store | None) -> list[Line]:
    lines = []
    for data in wanted_data(recipe, selection, must_exist=False):
        if data.source not in NAMED and _at_hand(data):
            layout = open_supply(recipe, data).layout
        else:
            layout = (store and store.layout(layout_key(recipe, data))) or _imagined(recipe, data)
        lines += _lines(Walk(recipe, data, layout), selection, store)
    return lines


def wanted_data(recipe: Recipe, selection: Selection, must_exist: bool = True) -> list[Data]:
    """The data sets with selected runs. What would stop the search after hours stops it now instead."""
    wanted = []
    for data in recipe.data:
        # Only opening a user's file tells its kind, and so which settings it takes.
        known = data.source in NAMED or any(model not in ("auto", "mlp") for model in data.models)
        if selection.has(data=data.name) and _has_runs(recipe, data, selection, known):
            wanted.append(data)
    if not wanted:
        raise InputError("No run of the recipe fits all of --data, --model, --loss and --stage. Select more.")
    for data in wanted:
        if must_exist and not _at_hand(data):
            entry = NAMED.get(data.source)
            remedy = f"{entry.obtain} {entry.placement()}" if entry else "Check its source in the recipe."
            raise InputError(f"{data.source} was not found. {remedy} Or select other data sets with --data.")
    return wanted


def _has_runs(recipe: Recipe, data: Data, selection: Selection, kind_known: bool) -> bool:
    if not kind_known and _at_hand(data) and data.source != DEMO:
        return True
    recipe = with_seeds(recipe, [0]).model_copy(update={"folds": "given"})  # one run of each is enough
    return bool(_lines(Walk(recipe, data, _imagined(recipe, data)), selection, None))


def _at_hand(data: Data) -> bool:
    if data.source in NAMED:
        return NAMED[data.source].status() != "must be supplied"
    return data.source == DEMO or Path(data.source).exists()


def _lines(walk: Walk, selection: Selection, store: Store | None) -> list[Line]:
    results: dict[str, Result] = {}
    seen: set[str] = set()
    stages: dict[str, list[Run]] = {}

    def obtain(studies: list[Study]) -> Scores:
        runs = in_order(study for study in studies if selection.covers(study))
        starts = [run.start for run in runs if run.start]
        for name, group in (("pretraining", starts), (studies[0].stage.name, runs)):
            for run in group:
                if run.id not in seen:
                    seen.add(run.id)
                    stages.setdefault(name, []).append(run)
            if group:
                stages.setdefault(name, [])
        # Until a run is done any score will do: which value wins hardly changes the count.
        return {run.id: 0.0 for run in runs} | dict(look_up(store, studies, results) if store else {})

    for _ in walk.through(obtain):
        pass

    # Runs that are stored show how this machine compares with the rule of thumb.
    done = [run for runs in stages.values() for run in runs if run.id in results and results[run.id].steps]
    expected = sum(run_seconds(run, walk.layout) for run in done)
    pace = sum(results[run.id].seconds for run in done) / expected if done else 1 / walk.recipe.threads
    lines = []
    for name, runs in stages.items():
        left = [run_seconds(run, walk.layout) for run in runs if run.id not in results]
        lines.append(Line(walk.data.name, name, len(runs), len(runs) - len(left), pace * sum(left)))
    return lines


def _imagined(recipe: Recipe, data: Data) -> Layout:
    """A layout from what the recipe and the catalogue say of the data."""
    entry = NAMED.get(data.source)
    facts = {**(entry.defaults if entry else {}), **data.options()}
    kinds = [kind for kind, models in MODELS.items() if set(data.models) <= {"auto", *models}] or ["table"]
    kind = "molecules" if "smiles" in facts else "images" if "image" in facts else kinds[0]
    rows = data.rows or (entry and entry.rows) or 10_000
    count, share = (1, 0.88) if recipe.folds == "given" else (recipe.folds, 1 - 1 / recipe.folds)
    parts = {
        name: [Part(id=f"{name} {fold}", train_rows=max(1, round(rows * share))) for fold in range(count)]
        for name in ("folds", "inner")
    }
    return Layout.parse(
        {"fingerprint": data.name, "kind": kind, "image_size": facts.get("image_size"), **parts}
    )
