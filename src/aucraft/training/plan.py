"""From the options that a user gave to a plan in which every default is settled."""

import math
from typing import Any, Literal

from aucraft import losses
from aucraft.config import LossName, TrainOptions
from aucraft.errors import InputError

MODELS = {
    "table": ("mlp",),
    "molecules": ("gine", "mpnn", "ml-mpnn", "mlp"),
    "images": ("resnet20", "resnet18", "resnet34", "densenet121"),
}
DEFAULT_LOSSES = {"auroc": "psh", "ap": "soap", "trapezoid": "soap", "pauc": "pauc-kl"}
LOSS_OPTIONS = ("normalize", "margin", "scale", "gamma", "surrogate", "floor", "prevalence", "centers")
POINTWISE = ("ce", "cb-ce", "focal", "ldam")
_LARGEST_RESNET20_SIDE = 96
_LEARNING_RATES = {"sgd": 0.1, "pesg": 0.1, "momentum": 0.02}


class Plan(TrainOptions):
    """How one network is trained. The loss's own options stay None where its default holds."""

    loss: LossName
    epochs: int
    warmup_epochs: int
    patience: int
    batch_size: int
    positive_rate: float
    optimizer: Literal["adamw", "adam", "amsgrad", "sgd", "momentum", "pesg"]
    lr: float
    lr_after_warmup: float
    schedule: Literal["cosine", "stages", "constant"]
    weight_decay: float
    averaging: bool

    def loss_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LOSS_OPTIONS if getattr(self, name) is not None}


def resolve(options: TrainOptions, kind: str, train_rows: int, image_size: int | None = None) -> Plan:
    """Settle the defaults for this kind and amount of data. `auto` stands for the kind's usual network."""
    given = options.model_dump(include=set(TrainOptions.model_fields), exclude_none=True)
    if options.model == "auto":
        large = options.pretrained or (image_size or 0) > _LARGEST_RESNET20_SIDE
        given["model"] = "resnet18" if kind == "images" and large else MODELS[kind][0]
    given.setdefault("loss", "aucm" if options.optimizer == "pesg" else DEFAULT_LOSSES[options.metric])
    _check(given, kind)

    values: dict[str, Any] = {"optimizer": "adamw", "schedule": "cosine", "averaging": True, "patience": 0}
    values |= _network_defaults(given, kind, train_rows)
    # At the full rate, an AUC loss undoes much of what a graph network learnt in the warm-up.
    values["lr_after_warmup"] = 1 if kind == "table" else 0.3
    pointwise = given["loss"] in POINTWISE
    values["positive_rate"] = 0 if pointwise or options.optimizer == "pesg" else 0.25
    if given["loss"] == "soap":
        # A sigmoid saturates, and SOAP then gives up on the positives that score lowest.
        values["normalize"] = "batchnorm"
    if options.optimizer not in (None, "adamw"):
        # As an L2 penalty, a decay that suits AdamW would swamp the gradient.
        values["weight_decay"] = 1e-4
        values["lr"] = _LEARNING_RATES.get(str(options.optimizer), values["lr"])
    if options.optimizer == "pesg":
        values |= {"centers": "learned", "schedule": "stages"}
    values |= given
    values.setdefault("warmup_epochs", 0 if pointwise else values["epochs"] // 2)
    if options.epochs is None:
        values["epochs"] += options.warmup_epochs or 0
    plan = Plan.parse(values)
    if plan.warmup_epochs >= plan.epochs:
        raise InputError(
            f"--warmup-epochs {plan.warmup_epochs} leaves none of the {plan.epochs} epochs for {plan.loss}. "
            "Raise --epochs, which counts the warm-up too."
        )
    return plan


def _network_defaults(given: dict[str, Any], kind: str, rows: int) -> dict[str, Any]:
    def budget(batch_size: int, steps: int, fewest: int, most: int) -> dict[str, int]:
        """About `steps` steps: small sets get many epochs, and large ones few."""
        per_epoch = math.ceil(rows / given.get("batch_size", batch_size))
        return {"batch_size": batch_size, "epochs": min(max(round(steps / per_epoch), fewest), most)}

    if kind == "table":
        batch_size = 64 if rows < 2_000 else 256 if rows < 200_000 else 1024
        return {
            "width": 128,
            "dropout": 0.1,
            "lr": 1e-2,
            "weight_decay": 0.01,
            **budget(batch_size, 1500, 6, 60),
        }
    if kind == "images":
        if "pretrained" in given:
            return {"lr": 5e-4, "weight_decay": 0.05, **budget(32, 2000, 5, 20)}
        return {"lr": 3e-3, "weight_decay": 0.05, **budget(64, 20_000, 10, 50)}
    if given["model"] == "mlp":
        return {"width": 256, "dropout": 0.3, "lr": 1e-3, "weight_decay": 0.05, **budget(128, 1500, 6, 20)}
    return {"width": 64, "dropout": 0.0, "lr": 3e-3, "weight_decay": 0.01, **budget(64, 12_000, 10, 60)}


def _check(given: dict[str, Any], kind: str) -> None:
    """Refuse an option that would otherwise be dropped in silence."""
    model, loss = given["model"], given["loss"]
    if model not in MODELS[kind]:
        raise InputError(
            f"--model {model} does not read {'a table' if kind == 'table' else kind}. Choose auto or one of "
            f"{', '.join(MODELS[kind])}, or name the input column with --smiles or --image."
        )
    for name in ("width", "dropout") if kind == "images" else ("pretrained",):
        if name in given:
            raise InputError(f"--{name} does not apply to --model {model}. Leave it out.")
    taken = [name for name in LOSS_OPTIONS if name in losses.options(loss)]
    for name in LOSS_OPTIONS:
        if name in given and name not in taken:
            others = f"It takes {', '.join('--' + option for option in taken)}." if taken else "Leave it out."
            raise InputError(f"The loss {loss} has no --{name}. {others}")
    if given.get("optimizer") == "pesg" and (
        loss not in ("aucm", "csq", "csh") or given.get("centers") == "tracked"
    ):
        raise InputError("--optimizer pesg needs --loss aucm, csq or csh, with learned centres.")
