"""Every option, declared once for flags, TOML files, run ids and the model folder."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from aucraft.errors import InputError, suggest

# Spelt out here, not taken from aucraft.losses, so that --help needs no torch.
LossName = Literal[
    "psq", "psh", "ph", "pl", "psm", "pbh", "csq", "csh", "ch", "cl", "aucm", "soap",
    "ce", "cb-ce", "focal", "ldam", "smoothap", "fastap", "minmax", "pauc-cvar", "pauc-kl", "tpauc",
]  # fmt: skip
ModelName = Literal[
    "auto", "mlp", "gine", "mpnn", "ml-mpnn", "resnet20", "resnet18", "resnet34", "densenet121"
]
MetricName = Literal["auroc", "ap", "pauc", "trapezoid"]


def _as_texts(value: Any) -> Any:
    """Let TOML and Python callers give one name, or a number, where a list of texts is meant."""
    values = [value] if isinstance(value, str | int | float) else value
    return tuple(str(item) for item in values) if isinstance(values, list | tuple) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]


class Record(BaseModel):
    """Frozen values that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "Options") -> Self:
        """Validate `values`, turning the first complaint into one plain message."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"])
            if first["type"] == "extra_forbidden":
                hint = suggest(key, cls.model_fields) if len(first["loc"]) == 1 else "Remove it."
                raise InputError(f"{where}: unknown key {key!r}. {hint}") from None
            raise InputError(f"{where}: {key or 'value'}: {first['msg']}.") from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        return self.parse({**self.model_dump(exclude_unset=True), **changes})


class ReadOptions(Record):
    """What settles an ambiguous file."""

    encoding: str | None = None
    """Text encoding of the file. Default: UTF-8, UTF-16 or cp1252, whichever reads it."""
    separator: str | None = None
    """The character between cells. Default: found from the header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: found from the numbers."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read a date such as 01/02/2024."""
    sheet: str | None = None
    """The sheet of an Excel workbook. Default: the one that names the target."""


class DataOptions(ReadOptions):
    """The roles of the columns, and the split."""

    target: Texts = ()
    """The column to predict. Repeat it for several tasks; an empty cell is a missing label."""
    positive: Texts = ()
    """The positive label; repeat it to pool classes. Default: 1, true or yes, else the rarer value."""
    smiles: str | None = None
    """Use this column of molecules alone. A column named smiles is found by itself."""
    image: str | None = None
    """Use this column of image paths or bytes alone."""
    image_size: Annotated[int, Field(ge=8, le=2048)] | None = None
    """Side of the square that images are resized to. Default: their own size, at most 224."""
    ignore: Texts = ()
    """Leave this column out. Repeat it for several."""
    split_column: str | None = None
    """A column that holds train, valid and (optionally) test."""
    group: str | None = None
    """Rows that share a value of this column never straddle a split."""
    split: Literal["scaffold", "random"] | None = None
    """How to split. Default: scaffold for molecules, otherwise random and stratified."""
    valid_fraction: Fraction | None = None
    """Share of the rows that picks the best epoch and the threshold."""
    test_fraction: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Share of the rows kept back for the reported figures."""


class TrainOptions(Record):
    """The model and its training. None stands for the default of the chosen model and loss."""

    metric: MetricName = "auroc"
    """What to maximise and select on. It picks the default loss."""
    max_fpr: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The false-positive rate up to which partial AUROC counts."""
    loss: LossName | None = None
    """The loss to train the network with."""
    model: ModelName = "auto"
    """One network, or auto for a blend of networks and trees."""
    width: Annotated[int, Field(ge=1, le=8192)] | None = None
    """Hidden width of the MLP or graph network."""
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Dropout rate of the MLP or graph network."""
    pretrained: str | None = None
    """Start an image network from these weights: a Hugging Face name or a local folder."""
    augment: bool = True
    """Crop, shift and turn training images a little."""
    flips: bool = True
    """Mirror training images. Turn it off where left and right differ."""
    epochs: Count | None = None
    """Epochs in all, the warm-up included."""
    warmup_epochs: Annotated[int, Field(ge=0)] | None = None
    """Epochs of cross-entropy before the chosen loss takes over."""
    reset_head: bool = False
    """Draw the last layers afresh after the warm-up, as the SOAP authors do."""
    patience: Annotated[int, Field(ge=0)] | None = None
    """Stop after this many epochs without a better validation score; 0 never stops early."""
    batch_size: Annotated[int, Field(ge=2)] | None = None
    """Rows in a step, over all ranks together."""
    positive_rate: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Share of positives in each batch; 0 shuffles the rows plainly."""
    optimizer: Literal["adamw", "adam", "amsgrad", "sgd", "momentum", "pesg"] | None = None
    """The update rule."""
    lr: Positive | None = None
    """Learning rate."""
    lr_after_warmup: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the learning rate that the chosen loss gets after a warm-up."""
    schedule: Literal["cosine", "stages", "constant"] | None = None
    """How the learning rate falls."""
    milestones: tuple[Fraction, ...] = (0.6, 0.8)
    """Where a stage ends, as shares of the steps."""
    stage_factor: Fraction = 0.1
    """What the learning rate is multiplied by at each milestone."""
    weight_decay: NonNegative | None = None
    """Weight decay: decoupled for adamw, otherwise an L2 penalty."""
    cer: NonNegative = 0.0
    """Consecutive epoch regularisation: the pull towards the previous stage's mean weights."""
    averaging: bool | None = None
    """Validate and keep a moving average of the weights."""
    normalize: Literal["none", "sigmoid", "l1", "l2", "batchnorm"] | None = None
    """What the loss does to the raw scores."""
    margin: Positive | None = None
    """The loss's margin."""
    scale: Positive | None = None
    """The loss's scale."""
    gamma: Annotated[float, Field(gt=0, le=1)] | None = None
    """Weight of the newest batch in the loss's running estimates."""
    surrogate: Literal["psh", "ph", "pl", "psm"] | None = None
    """The pairwise surrogate inside soap and the partial-AUC losses."""
    floor: NonNegative | None = None
    """Lower bound of SOAP's running denominators."""
    prevalence: Fraction | None = None
    """The positive rate at which the loss takes its objective."""
    centers: Literal["tracked", "learned"] | None = None
    """Whether a composite loss tracks its class centres or learns them."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the split, the weights and the batches."""
    time_limit: Positive | None = None
    """Stop training after this many seconds and keep the best model so far."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps. Default: cuda where there is one."""
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    """Floating-point precision of the forward pass."""


class FitOptions(TrainOptions, DataOptions):
    """All that `fit` takes."""


def read_toml(path: Path) -> dict[str, Any]:
    """The contents of a TOML file, or a message that names what is wrong with it."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
