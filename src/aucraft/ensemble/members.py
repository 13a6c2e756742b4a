"""The members of a model, how each is stored, and how they score rows together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn

from aucraft import models
from aucraft.config import Record
from aucraft.data.features import Features
from aucraft.data.molecules import MoleculeFeatures
from aucraft.errors import InputError
from aucraft.models.base import Network
from aucraft.models.own import OWN, OwnInputs, OwnNetwork
from aucraft.training.scoring import score_rows
from aucraft.trees import Trees


class Views:
    """The forms in which members read one set of features, each made once."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.inputs = cache(features.inputs)
        self.matrix = cache(partial(_matrix, features))


def _matrix(features: Features, blocks: tuple[str, ...]) -> Any:
    """What trees read. Only molecules have `blocks`, and they are held sparse, which is ten times smaller."""
    if not isinstance(features, MoleculeFeatures):
        return features.matrix()
    chunks = np.array_split(np.arange(len(features)), len(features) // 1000 + 1)
    return sparse.vstack([sparse.csr_matrix(features.matrix(blocks, rows)) for rows in chunks], format="csr")


class NetworkSpec(Record):
    kind: Literal["network"] = "network"
    inputs: str
    """Which form of the features it reads."""
    network: str
    arguments: dict[str, Any]


class TreesSpec(Record):
    kind: Literal["trees"] = "trees"
    blocks: tuple[str, ...]
    columns: int
    tasks: tuple[bool, ...]
    """Which tasks have trees. The others score 0."""
    probabilities: bool
    """Whether the trees give probabilities, which are then turned into log-odds."""


Spec = Annotated[NetworkSpec | TreesSpec, Field(discriminator="kind")]


@dataclass
class NetworkMember:
    spec: NetworkSpec
    network: Network

    def score(self, views: Views, rows: np.ndarray) -> np.ndarray:
        if isinstance(self.network, OwnNetwork):
            inputs = OwnInputs(views.matrix(()), self.network.module, self.network.shape)
            return score_rows(self.network, inputs, rows)
        return score_rows(self.network, views.inputs(self.spec.inputs), rows)

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.network.state_dict())


@dataclass
class TreesMember:
    spec: TreesSpec
    trees: dict[int, Trees]

    def score(self, views: Views, rows: np.ndarray) -> np.ndarray:
        matrix = views.matrix(self.spec.blocks)[rows]
        scores = np.zeros((len(rows), len(self.spec.tasks)))
        for task, trees in self.trees.items():
            values = trees.predict(matrix)
            # The margin keeps a unanimous forest from outvoting every other member.
            scores[:, task] = np.log((values + 0.01) / (1.01 - values)) if self.spec.probabilities else values
        return scores

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{task}.{name}": torch.from_numpy(np.array(array))
            for task, trees in self.trees.items()
            for name, array in trees.to_arrays().items()
        }


Member = NetworkMember | TreesMember


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def restore(spec: Spec, tensors: Mapping[str, Tensor], module: nn.Module | None = None) -> Member:
    """The member that `spec` and `tensors()` describe. A user's own network needs its `module` again."""
    if isinstance(spec, TreesSpec):
        trees = {}
        for task in np.flatnonzero(spec.tasks).tolist():
            arrays = {name: value.numpy() for name, value in under(f"{task}.", tensors).items()}
            trees[task] = Trees.from_arrays(arrays, features=spec.columns)
        return TreesMember(spec, trees)
    with torch.random.fork_rng(
        []
    ):  # drawing weights that are about to be replaced must not move the caller's seed
        if spec.network != OWN:
            network = models.build(spec.network, **spec.arguments)
        elif module is not None:
            network = OwnNetwork(module, **spec.arguments)
        else:
            raise InputError(
                "This model was trained with your own nn.Module, whose code a model folder does not hold. "
                "Open it in Python with aucraft.load(folder, model=your_module)."
            )
    network.load_state_dict(tensors)
    return NetworkMember(spec, network.eval())


@dataclass
class Ensemble:
    """Scores a row as `offset` plus each member's score times its row of `weights`."""

    members: list[Member]
    weights: np.ndarray
    """(members, tasks)"""
    offset: np.ndarray
    """(tasks,)"""

    def score(self, features: Features, rows: np.ndarray) -> np.ndarray:
        views = Views(features)
        total = np.tile(self.offset, (len(rows), 1))
        if len(rows):
            for member, weight in zip(self.members, self.weights, strict=True):
                total += weight * member.score(views, rows)
        return total

    def to(self, device: torch.device) -> "Ensemble":
        for member in self.members:
            if isinstance(member, NetworkMember):
                member.network.to(device)
        return self
