"""A trained model, and its form as model.json and weights.safetensors."""

import hashlib
import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from pydantic import Field
from torch import nn

from aucraft.bundle.folder import DESCRIPTION, recover, write_folder
from aucraft.calibration import Calibration
from aucraft.config import Record
from aucraft.data.dataset import Reader
from aucraft.data.labels import Target
from aucraft.data.source import Source
from aucraft.ensemble.members import Ensemble, Spec, TreesSpec, restore, under
from aucraft.errors import InputError
from aucraft.models.own import OWN
from aucraft.training.plan import MODELS

FORMAT_VERSION = 1
WEIGHTS, METRICS, REPORT = "weights.safetensors", "metrics.json", "report.html"


class Task(Record):
    target: Target
    calibration: Calibration
    offset: float


class WeightedMember(Record):
    member: Spec
    weights: tuple[float, ...]


class Description(Record):
    """The contents of model.json."""

    format_version: Literal[1] = 1
    written_by: str
    reader: Reader
    tasks: tuple[Task, ...] = Field(min_length=1)
    members: tuple[WeightedMember, ...] = Field(min_length=1)
    settings: dict[str, Any]
    data_fingerprint: str
    estimator: dict[str, Any] | None
    weights_sha256: str


@dataclass
class Model:
    """All that prediction needs."""

    reader: Reader
    targets: list[Target]
    calibrations: list[Calibration]
    ensemble: Ensemble
    settings: dict[str, Any]
    """The options that it was trained with."""
    data_fingerprint: str
    estimator: dict[str, Any] | None = None
    """What only scikit-learn needs to know, if it was trained there."""

    def score(self, source: Source, *, cache: bool = False) -> tuple[np.ndarray, dict[int, str]]:
        """Scores of shape (rows, tasks), and why some rows, which get NaN, cannot be scored."""
        reader = self.reader
        features = reader.read(source) if reader.kind == "table" else reader.read(source, cache=cache)
        errors = dict(features.errors)
        rows = np.setdiff1d(np.arange(len(features)), np.array(list(errors), dtype=np.int64))
        scores = np.full((len(features), len(self.targets)), np.nan)
        scores[rows] = self.ensemble.score(features, rows)
        wild = rows[~np.isfinite(scores[rows]).all(axis=1)]
        scores[wild] = np.nan
        return scores, errors | dict.fromkeys(wild.tolist(), "its values are too extreme to score")

    def save(self, folder: Path, extras: dict[str, str], *, overwrite: bool) -> None:
        """Write the folder, with `extras` as further files by name."""
        members = self.ensemble.members
        weights = safetensors.torch.save(
            {
                f"{index}.{name}": tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
                for index, member in enumerate(members)
                for name, tensor in member.tensors().items()
            }
        )
        description = Description(
            written_by=f"aucraft {version('aucraft')}",
            reader=self.reader,
            tasks=tuple(
                Task(target=target, calibration=calibration, offset=offset)
                for target, calibration, offset in zip(
                    self.targets, self.calibrations, self.ensemble.offset.tolist(), strict=True
                )
            ),
            members=tuple(
                WeightedMember(member=member.spec, weights=row)
                for member, row in zip(members, self.ensemble.weights.tolist(), strict=True)
            ),
            settings=self.settings,
            data_fingerprint=self.data_fingerprint,
            estimator=self.estimator,
            weights_sha256=hashlib.sha256(weights).hexdigest(),
        )
        texts = {DESCRIPTION: description.model_dump_json(indent=1), **extras}
        write_folder(
            folder, {WEIGHTS: weights} | {name: text.encode() for name, text in texts.items()}, overwrite
        )


def read_description(folder: Path) -> Description:
    recover(folder)
    if not (folder / DESCRIPTION).is_file():
        state = f"it has no {DESCRIPTION}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a model: {state}. Give the folder that `aucraft fit --out` wrote.")
    try:
        values = json.loads((folder / DESCRIPTION).read_bytes())
        found = values["format_version"]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _damaged(folder, f"{DESCRIPTION} cannot be read: {error!r}") from None
    if isinstance(found, int) and found > FORMAT_VERSION:
        raise InputError(
            f"{folder} has model format {found}, which is newer than this aucraft reads (up to {FORMAT_VERSION}). "
            "Upgrade aucraft."
        )
    try:
        return Description.parse(values, DESCRIPTION)
    except InputError as error:
        raise _damaged(folder, str(error).rstrip(".")) from None


def load_model(folder: Path, module: nn.Module | None = None) -> Model:
    """File names are fixed and networks come from a fixed list, so the folder can name no path and no code."""
    description = read_description(folder)
    if not (folder / WEIGHTS).is_file():
        raise _damaged(folder, f"{WEIGHTS} is missing")
    content = (folder / WEIGHTS).read_bytes()
    if hashlib.sha256(content).hexdigest() != description.weights_sha256:
        raise _damaged(folder, f"{WEIGHTS} does not match the checksum in {DESCRIPTION}")
    tasks = description.tasks
    try:
        tensors = safetensors.torch.load(content)
        members = []
        for index, entry in enumerate(description.members):
            own = under(f"{index}.", tensors)
            _check_member(entry.member, own, description.reader.kind, len(tasks))
            members.append(restore(entry.member, own, module))
        weights = np.array([entry.weights for entry in description.members]).reshape(len(members), len(tasks))
    except InputError:
        raise
    except (
        safetensors.SafetensorError,
        ArithmeticError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        cause = " ".join(repr(error).split())[:300]
        if module is not None:
            raise InputError(
                f"The weights in {folder} do not fit the module given as `model`: {cause}"
            ) from None
        raise _damaged(folder, f"{DESCRIPTION} does not describe its weights: {cause}") from None
    return Model(
        description.reader,
        [task.target for task in tasks],
        [task.calibration for task in tasks],
        Ensemble(members, weights, np.array([task.offset for task in tasks])),
        description.settings,
        description.data_fingerprint,
        description.estimator,
    )


def _check_member(spec: Spec, tensors: dict[str, torch.Tensor], kind: str, tasks: int) -> None:
    """Catch a description that disagrees with the rest before anything is built from it."""
    if isinstance(spec, TreesSpec):
        fits = len(spec.tasks) == tasks and bool(spec.blocks) == (kind == "molecules")
    else:
        stored = sum(tensor.numel() for tensor in tensors.values())
        sizes = [value for value in spec.arguments.values() if isinstance(value, int)]
        fits = (
            spec.inputs.partition("+")[0] in (*MODELS[kind], OWN)
            and spec.arguments["outputs"] == tasks
            and max(sizes) <= stored
        )
    if not fits:
        raise ValueError("a member does not fit the data, the targets or its weights")


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The model in {folder} is damaged ({cause}). Restore it from a copy, or train it again."
    )
