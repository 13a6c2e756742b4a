import re
from pathlib import Path

import pytest

from aucraft.bench import recipe as recipes
from aucraft.bench.forecast import _imagined, forecast
from aucraft.bench.search import Selection
from aucraft.bench.stages import Walk
from aucraft.config import read_toml
from aucraft.errors import InputError
from tests.bench.helpers import TINY, load, pretend, search


def walk(name, data, scores=lambda run: 0.5):
    """A built-in recipe's studies on one data set, by stage, for one fold or seed."""
    recipe = recipes.with_seeds(recipes.load(name), [0])
    entry = next(entry for entry in recipe.data if entry.name == data)
    layout = _imagined(recipe, entry)
    layout = layout.model_copy(update={"folds": layout.folds[:1]})
    stages = Walk(recipe, entry, layout).through(
        lambda studies: {run.id: scores(run) for study in studies for run in study.runs()}
    )
    return {studies[0].stage.name: studies for studies in stages}


def settings(studies, loss):
    return [run.settings for study in studies if study.loss == loss for run in study.runs()]


@pytest.mark.parametrize("name", recipes.built_in())
def test_every_built_in_recipe_plans_without_its_data(name, monkeypatch):
    monkeypatch.delenv("AUCRAFT_DATA", raising=False)
    monkeypatch.setattr("aucraft.bench.search.open_named", lambda name: pytest.fail(f"opened {name}"))
    recipe = recipes.with_seeds(recipes.load(name), [0])
    recipe = recipe.model_copy(update={"folds": "given"})
    lines = forecast(recipe, Selection(), None)
    assert {line.data for line in lines} == {data.name for data in recipe.data}
    assert {line.stage for line in lines} >= {stage.name for stage in recipe.stages}
    assert sum(line.seconds for line in lines) > 0
    assert recipe.description


@pytest.mark.parametrize("name", ["auroc", "soap"])
def test_every_published_figure_has_a_place_in_its_protocol(name):
    recipe = recipes.load(name)
    assert recipe.published.keys() == read_toml(recipes.BUILT_IN / "published" / f"{name}.toml").keys()
    pairs = {f"{data.name}/{model}" for data in recipe.data for model in data.models}
    for key, published in recipe.published.items():
        [stage] = [stage for stage in recipe.stages if stage.name == key]
        columns = [recipes.label({"": value}) for grid in stage.vary.values() for value in grid]
        assert list(published.columns) == (columns or list(stage.losses))
        assert {"/".join(row.split("/")[:2]) for row in published.figures} <= pairs
        assert {len(row.split()) for row in published.figures.values()} == {len(published.columns)}


def test_published_figures_are_the_papers():
    auroc, soap = recipes.load("auroc").published, recipes.load("soap").published
    assert auroc["losses"].figure("hiv", "ml-mpnn", "cl", "") == (0.770, 0.004)
    assert auroc["positive-rate"].figure("stl10", "resnet20", "psq", "0.25") == (0.771, 0.022)
    assert auroc["pesg"].figure("hiv", "ml-mpnn", "csq", "pesg") == (0.775, None)
    assert soap["methods"].figure("hiv", "gine", "soap", "") == (0.3385, 0.0024)
    assert auroc["losses"].figure("hiv", "gine", "cl", "") is None


def test_the_benchmark_has_the_papers_grids():
    stages = walk("auroc", "cifar10", lambda run: float(run.settings["normalize"] == "none"))
    staged = ("positive-rate", "cer", "weight-decay", "normalisation", "optimiser")
    assert [len(settings(stages[name], "psq")) for name in staged] == [3 * n for n in (4, 3, 5, 5, 15)]
    margins = {(each["normalize"], each["margin"]) for each in settings(stages["normalisation"], "csq")}
    assert {margin for normalize, margin in margins if normalize == "l2"} == {0.1, 0.5, 1}
    assert {margin for normalize, margin in margins if normalize == "none"} == {0.1, 1, 10}
    assert sum(len(study.candidates) for study in stages["losses"]) == 9 * 3 + 9
    assert {each["margin"] for each in settings(stages["losses"], "ch")} == {0.1, 1, 10}
    assert {(each["optimizer"], each["positive_rate"]) for each in settings(stages["pesg"], "csq")} == {
        ("pesg", 0)
    }
    assert not any(run.start for study in stages["losses"] for run in study.runs())


def test_chexpert_has_its_own_schedule():
    stages = walk("auroc", "edema")
    assert list(stages) == ["losses"]
    run = next(stages["losses"][0].runs())
    expected = {"epochs": 2, "milestones": [0.5], "normalize": "l2", "cer": 0.002, "lr": 0.001}
    assert run.settings.items() >= expected.items()
    assert run.start.settings["loss"] == "ce"


def test_soap_starts_from_cross_entropy_with_a_new_head():
    runs = {
        study.loss: next(study.runs()) for study in walk("soap", "hiv")["methods"] if study.model == "gine"
    }
    assert len(runs) == 9
    assert runs["ce"].start is None
    assert len({run.start.id for loss, run in runs.items() if loss != "ce"}) == 1
    assert (
        runs["soap"].settings.items() >= {"reset_head": True, "margin": 10, "positive_rate": 1 / 64}.items()
    )
    assert runs["soap"].settings["normalize"] == "sigmoid"
    assert runs["soap"].settings["weight_decay"] == pytest.approx(5e-5 / 64**2, rel=0.02)
    assert runs["ce"].settings["weight_decay"] == pytest.approx(5e-5 / 64, rel=0.02)
    assert all(run.sigmoid_scores for run in runs.values())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("folds = 2", "fold = 2", "unknown key 'fold'. Did you mean 'folds'"),
        ("folds = 2", "folds = 1", "folds"),
        ("folds = 2", "folds = ", "not valid TOML"),
        ("folds = 2", "seeds = [1, 1]", "occurs 2 times"),
        ("folds = 2", 'published = "aurok"', "Did you mean 'auroc'"),
        ("width = 8", "widht = 8", "settings: unknown key 'widht'. Did you mean 'width'"),
        ("width = 8", "time_limit = 8", "cannot be repeated"),
        ("width = 8", 'loss = "psq"', "a stage's losses"),
        ("[pretraining]", "[pretraining]\nwidth = 4", "Move it to settings"),
        ('name = "demo"', 'name = "demo"\ntraget = "y"', r"\[\[data\]\] no. 1: unknown key 'traget'"),
        ('name = "demo"', 'name = "absent.csv"', "absent.csv was not found"),
        ('name = "demo"', 'name = "aicures"', "Get the Pseudomonas data"),
        ('name = "demo"', 'name = "demo"\nmodels = ["gine"]', "Stage 'rate' on demo: --model gine"),
        ("vary =", "varry =", r"\[\[stages\]\] no. 1: unknown key 'varry'"),
        ("[0, 0.5]", "[0, 1.5]", "positive_rate: Input should be less than 1"),
        ("[0, 0.5]", "[]", "at least 1 item"),
        ("positive_rate = [0, 0.5]", "scale = [1, 2]", "None of its losses has a scale"),
        ("positive_rate = [0, 0.5]", 'metric = ["ap", "auroc"]', "cannot be ranked"),
        ('["ce", ', '["cee", ', "losses.0"),
        ('name = "losses"', 'name = "rate"', "'rate' occurs 2 times"),
        ('name = "losses"', 'name = "losses"\ndata = ["deom"]', "Did you mean 'demo'"),
        ('{ psq = ["pl"] }', '{ psh = ["pl"] }', "no earlier stage"),
        ('{ psq = ["pl"] }', '{ psq = ["cl"] }', "there is no 'cl'"),
        ("tune = {", 'tune = { optimizer = ["pesg"],', "Stage 'losses' on demo: --optimizer pesg needs"),
        ("[[data]]", '[[rules]]\nwhen = { stage = "rat" }\n[[data]]', "Did you mean 'rate'"),
        ("[[data]]", "[[rules]]\nwhen = { colour = 1 }\n[[data]]", "unknown key 'colour'"),
    ],
)
def test_a_mistake_is_named_before_any_run(tmp_path, monkeypatch, old, new, message):
    monkeypatch.delenv("AUCRAFT_DATA", raising=False)
    assert old in TINY
    with pytest.raises(InputError, match=message):
        search(tmp_path, TINY.replace(old, new), work=pretend())
    assert not list(tmp_path.glob("out/runs/*"))


def test_a_path_is_relative_to_the_recipe(tmp_path):
    recipe = load(tmp_path, "\ufeff" + TINY.replace('name = "demo"', 'name = "mine"\nsource = "rows.csv"'))
    assert recipe.data[0].source == str(tmp_path.resolve() / "rows.csv")


def test_the_manuals_recipe_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "bench.md").read_text(encoding="utf-8")
    recipe = load(tmp_path, "\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert [line.runs for line in forecast(recipe, Selection(), None)] == [10, 60, 70]
    assert recipe.published["rate"].figure("assay", "gine", "psq", "0.5") == (0.82, None)
    assert all(f"`{name}`" in page for name in recipes.built_in())
