"""From a search's runs to the plain results that its report shows."""

from collections.abc import Iterable, Mapping
from statistics import fmean, median

from aucraft.bench.recipe import Recipe, label
from aucraft.bench.runs import Result
from aucraft.bench.stages import Candidate, Study, best
from aucraft.bench.statistics import estimate
from aucraft.report.search import Cell, SearchReport, Section
from aucraft.training.scoring import METRIC_TITLES


def spell(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {label({name: value})}" for name, value in values.items())


def summarise(recipe: Recipe, studies: list[Study], results: Mapping[str, Result]) -> SearchReport:
    sections = []
    for stage in recipe.stages:
        cells = [cell for study in studies if study.stage is stage for cell in _cells(recipe, study, results)]
        if cells:
            published = recipe.published.get(stage.name)
            curves = stage.curves or "optimizer" in stage.vary
            source = published.source if published and any(cell.published for cell in cells) else ""
            sections.append(Section(stage.name, list(stage.vary), list(stage.tune), cells, source, curves))
            _add_differences(sections[-1], 0 if recipe.folds == "given" else 1 / (recipe.folds - 1))

    times: dict[str, dict[str, list[float]]] = {}
    for study in studies:
        for run in study.runs():
            if run.id in results and (seconds := results[run.id].step_seconds):
                times.setdefault(f"{study.data}, {run.model}", {}).setdefault(study.loss, []).append(seconds)
    division = "the data's own split" if recipe.folds == "given" else f"{recipe.folds} folds"
    seeds = sorted({run.settings["seed"] for study in studies for run in study.runs() if run.id in results})
    return SearchReport(
        title=recipe.title,
        description=recipe.description,
        protocol=f"{division}, with seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}",
        sections=sections,
        step_seconds={name: {loss: median(v) for loss, v in by.items()} for name, by in times.items()},
        runs=len(results),
        seconds=sum(result.seconds for result in results.values()),
        failures=failures(results.values()),
    )


def failures(results: Iterable[Result]) -> dict[str, str]:
    return {result.run_id: result.error or "" for result in results if result.status != "ok"}


def _cells(recipe: Recipe, study: Study, results: Mapping[str, Result]) -> Iterable[Cell]:
    scores = {run.id: results[run.id].valid_score for run in study.runs() if run.id in results}
    published = recipe.published.get(study.stage.name)
    for column, candidates in study.columns().items():
        if not any(run.id in scores for candidate in candidates for run in candidate.runs.values()):
            continue
        candidate = best(candidates, scores) or candidates[0]
        first = next(iter(candidate.runs.values()))
        good = _succeeded(recipe, candidate, results)
        yield Cell(
            data=study.data,
            model=first.model,
            loss=study.loss,
            column=column,
            metric=METRIC_TITLES[first.settings["metric"]],
            tuned=spell(candidate.tuned),
            chosen=candidate is study.chosen,
            expected=len(candidate.runs),
            valid=_known({name: result.valid_score for name, result in good.items()}),
            test=_known({name: result.test_score for name, result in good.items()}),
            auroc=_mean(result.test_metrics.get("auroc") for result in good.values()),
            ap=_mean(result.test_metrics.get("ap") for result in good.values()),
            published=published.figure(study.data, first.model, study.loss, column) if published else None,
            curves=_mean_curves(list(good.values())),
        )


def _succeeded(recipe: Recipe, candidate: Candidate, results: Mapping[str, Result]) -> dict[str, Result]:
    return {
        f"seed {seed}" + ("" if recipe.folds == "given" else f", fold {fold + 1}"): results[run.id]
        for (seed, fold), run in candidate.runs.items()
        if run.id in results and results[run.id].status == "ok"
    }


def _known(scores: Mapping[str, float | None]) -> dict[str, float]:
    return {name: score for name, score in scores.items() if score is not None}


def _mean(values: Iterable[float | None]) -> float:
    return fmean([value for value in values if value is not None] or [float("nan")])


def _mean_curves(results: list[Result]) -> dict[str, list[float]]:
    """Means over the runs, as far as the shortest goes."""
    return {
        name: [_mean(epoch) for epoch in zip(*(result.history[name] for result in results), strict=False)]
        for name in (results[0].history if results else ())
    }


def _add_differences(section: Section, overlap: float) -> None:
    for first, *others in section.families().values():
        for cell in others:
            gaps = [cell.scores[name] - score for name, score in first.scores.items() if name in cell.scores]
            if len(gaps) > 1:
                found = estimate(gaps, overlap=overlap, comparisons=len(others))
                cell.difference = found.mean, found.low, found.high
