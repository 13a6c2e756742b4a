"""Recipes: TOML files that say which data sets, models, losses and grids a search covers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from aucraft.config import Count, DataOptions, LossName, ModelName, Record, Texts, TrainOptions, read_toml
from aucraft.data.demo import DEMO
from aucraft.data.named import NAMED
from aucraft.errors import InputError, suggest

BUILT_IN = Path(__file__).parent / "recipes"

Values = dict[str, Any]
Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

# A pre-training takes these from the runs that start from it.
FOLLOWED = ("width", "dropout", "pretrained", "label_noise")

_FIGURE = r"(\d*\.?\d+)(?:\((\d*\.?\d+)\))?"
_NOT_SETTINGS = {
    "loss": "List it in a stage's losses.",
    "model": "List it in a data set's models.",
    "seed": "List it in seeds, at the top of the recipe.",
    "device": "Pass --device instead.",
    "time_limit": "A run that stops by the clock cannot be repeated. Set epochs instead.",
}


class Settings(TrainOptions):
    """What a recipe can set for a run: the training options of `fit`, and four more."""

    pretrain: bool = False
    label_noise: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    watch_surrogate: bool = False
    sigmoid_scores: bool = False


class Data(DataOptions):
    name: str
    source: str = ""
    """A file or folder (relative to the recipe), a named data set, or demo. Default: the name."""
    models: Annotated[tuple[ModelName, ...], Field(min_length=1)] = ("auto",)
    seeds: tuple[Seed, ...] = ()
    """Default: the recipe's."""
    rows: Count | None = None
    """Training and validation rows together, for a dry run without the data."""
    settings: Values = Field(default_factory=dict)
    pretraining: Values = Field(default_factory=dict)

    def options(self) -> Values:
        return self.model_dump(include=set(DataOptions.model_fields), exclude_unset=True)


class Stage(Record):
    name: str
    losses: Annotated[tuple[LossName, ...], Field(min_length=1)]
    data: Texts = ()
    """Only these data sets. Default: all."""
    models: tuple[ModelName, ...] = ()
    settings: Values = Field(default_factory=dict)
    vary: Grid = Field(default_factory=dict)
    """What the stage studies: each combination is a column of its table."""
    tune: Grid = Field(default_factory=dict)
    """What is chosen anew for each column."""
    inherit: dict[LossName, tuple[LossName, ...]] = Field(default_factory=dict)
    """A loss of earlier stages, and the losses that start from its choices."""
    hand_on: bool = True
    curves: bool = False


class Rule(Record):
    when: Values
    settings: Values = Field(default_factory=dict)
    tune: Grid = Field(default_factory=dict)
    """Other values for a setting that the stage tunes."""
    skip: bool = False

    def holds(self, facts: Mapping[str, Any]) -> bool:
        return all(facts.get(key) in allowed for key, allowed in self.when.items())


class Published(Record):
    source: str
    columns: Texts
    """A stage's columns or, if it varies nothing, its losses."""
    figures: dict[str, Annotated[str, Field(pattern=rf"^\s*({_FIGURE}(\s+|$))+$")]]
    """By "data/model/loss" or, if the columns are losses, "data/model"."""

    def figure(self, data: str, model: str, loss: str, column: str) -> tuple[float, float | None] | None:
        row, wanted = (f"{data}/{model}/{loss}", column) if column else (f"{data}/{model}", loss)
        for name, (mean, deviation) in zip(
            self.columns, re.findall(_FIGURE, self.figures.get(row, "")), strict=False
        ):
            if name == wanted:
                return float(mean), float(deviation) if deviation else None
        return None


class Recipe(Record):
    title: str = "Search"
    description: str = ""
    folds: Literal["given"] | Annotated[int, Field(ge=2)] = 5
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1)] = (0,)
    split_seed: Seed = 0
    threads: Count = 1
    settings: Values = Field(default_factory=dict)
    pretraining: Values = Field(default_factory=dict)
    data: Annotated[tuple[Data, ...], Field(min_length=1)]
    stages: Annotated[tuple[Stage, ...], Field(min_length=1)]
    rules: tuple[Rule, ...] = ()
    published: dict[str, Published] = Field(default_factory=dict)
    """By the name of a stage."""


def label(values: Mapping[str, Any]) -> str:
    """A column's name: its values, as a recipe would spell them."""
    return " ".join(
        f"{value:g}" if isinstance(value, float) else str(value).lower() for value in values.values()
    )


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"), key=lambda path: path.stem)}


def locate(name: str | Path) -> Path:
    if Path(name).is_file():
        return Path(name)
    if str(name) not in built_in():
        raise InputError(
            f"{name} is neither a file nor a built-in recipe. {suggest(str(name), built_in())} "
            "`aucraft bench --list` shows them all."
        )
    return built_in()[str(name)]


def load(name: str | Path) -> Recipe:
    """A recipe by path or built-in name, checked through and through."""
    path, where = locate(name), str(name)
    table = {"title": path.stem} | read_toml(path)
    if isinstance(papers := table.get("published"), str):
        files = {file.stem: file for file in (BUILT_IN / "published").glob("*.toml")}
        _known([papers], files, f"{where}: published")
        table["published"] = read_toml(files[papers])
    for key, kind in (("data", Data), ("stages", Stage), ("rules", Rule)):
        if isinstance(parts := table.get(key), list) and all(isinstance(part, dict) for part in parts):
            table[key] = [_part(kind, part, f"{where}, [[{key}]] no. {n}") for n, part in enumerate(parts, 1)]
    recipe: Recipe = _part(Recipe, table, where)
    _check(recipe, where)
    data = tuple(entry.model_copy(update={"source": _source(entry, path)}) for entry in recipe.data)
    return recipe.model_copy(update={"data": data})


def _source(entry: Data, recipe: Path) -> str:
    source = entry.source or entry.name
    if source.lower() in (DEMO, *NAMED):
        return source.lower()
    return str((recipe.parent / Path(source).expanduser()).resolve())


def _part(kind: type[Record], table: Values, where: str) -> Any:
    """Parse one table, giving its settings their proper types so that 1 and 1.0 are one value."""
    part = kind.parse(table, where)
    changes: Values = {}
    for key, values in part:
        inside = f"{where}, {key}"
        if key in ("settings", "pretraining"):
            changes[key] = {name: _setting(name, value, inside) for name, value in values.items()}
        elif key in ("vary", "tune"):
            changes[key] = {name: _settings(name, grid, inside) for name, grid in values.items()}
        elif key == "when":
            changes[key] = {name: _condition(name, value, inside) for name, value in values.items()}
    return part.model_copy(update=changes)


def _setting(name: str, value: Any, where: str) -> Any:
    if name in _NOT_SETTINGS:
        raise InputError(f"{where}: {name} is not a setting. {_NOT_SETTINGS[name]}")
    return getattr(Settings.parse({name: value}, where), name)


def _settings(name: str, values: list[Any], where: str) -> list[Any]:
    return list(dict.fromkeys(_setting(name, value, where) for value in values))


def _condition(name: str, value: Any, where: str) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    return values if name in ("data", "kind", "model", "stage", "loss") else _settings(name, values, where)


def _known(names: Iterable[Any], choices: Iterable[str], where: str) -> None:
    for name in names:
        if name not in list(choices):
            raise InputError(f"{where}: there is no {name!r}. {suggest(str(name), choices)}")


def _distinct(items: Iterable[object], where: str) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise InputError(f"{where}: {item!r} occurs {count} times. Keep or rename one.")


def _check(recipe: Recipe, where: str) -> None:
    """Refuse whatever would otherwise be passed over in silence."""
    data, stages = [entry.name for entry in recipe.data], [stage.name for stage in recipe.stages]
    names = {"data": data, "stage": stages, "kind": ("table", "molecules", "images")}
    names |= {"model": get_args(ModelName), "loss": get_args(LossName)}
    for key, items in (("data", data), ("stages", stages), ("seeds", recipe.seeds)):
        _distinct(items, f"{where}, {key}")
    for rule in recipe.rules:
        for key in rule.when.keys() & names.keys():
            _known(rule.when[key], names[key], f"{where}, rules, when.{key}")
    for entry in recipe.data:
        _distinct([*entry.models, *entry.seeds], f"{where}, data {entry.name!r}")
        for name in (recipe.pretraining | entry.pretraining).keys() & {*FOLLOWED, "pretrain"}:
            raise InputError(f"{where}: {name} does not belong in pretraining. Move it to settings.")
    earlier: list[str] = []
    for stage in recipe.stages:
        inside = f"{where}, stage {stage.name!r}"
        _known(stage.data, data, f"{inside}, data")
        _distinct(stage.losses, f"{inside}, losses")
        _distinct([*stage.settings, *stage.vary, *stage.tune], f"{inside}, settings, vary and tune")
        for name in {"metric", "max_fpr"} & {*stage.vary, *stage.tune}:
            raise InputError(
                f"{inside}: scores under different {name} values cannot be ranked. Use two stages."
            )
        for parent, heirs in stage.inherit.items():
            _known(heirs, stage.losses, f"{inside}, inherit")
            if parent not in earlier:
                raise InputError(f"{inside}: no earlier stage hands on choices for {parent}. Mend inherit.")
        earlier += stage.losses if stage.hand_on else ()


def with_seeds(recipe: Recipe, seeds: Iterable[int]) -> Recipe:
    chosen = tuple(dict.fromkeys(TrainOptions.parse({"seed": seed}).seed for seed in seeds))
    if not chosen:
        return recipe
    data = tuple(entry.model_copy(update={"seeds": ()}) for entry in recipe.data)
    return recipe.model_copy(update={"seeds": chosen, "data": data})


def check_selection(recipe: Recipe, **chosen: Iterable[str]) -> None:
    """Each keyword is a flag (data, model, loss or stage), with the names given to it."""
    choices: dict[str, list[str]] = {
        "data": [entry.name for entry in recipe.data],
        "model": [model for entry in recipe.data for model in entry.models],
        "loss": [loss for stage in recipe.stages for loss in stage.losses],
        "stage": [stage.name for stage in recipe.stages],
    }
    for flag, names in chosen.items():
        _known(names, choices[flag], f"--{flag}, in this recipe")
