"""A user's own nn.Module, fitted to the shape that the training loop expects."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aucraft.errors import InputError
from aucraft.models.base import Network

OWN = "own"


class OwnNetwork(Network):
    """Hands a copy of `module` the rows unscaled, as one tensor of shape (rows, *shape)."""

    def __init__(self, module: nn.Module, *, outputs: int, shape: Sequence[int]) -> None:
        super().__init__()
        self.module, self.outputs, self.shape = copy.deepcopy(module), outputs, tuple(shape)
        self.head = nn.Identity()
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise InputError("The module given as `model` has no parameters to train.")

    def forward(self, batch: Tensor) -> Tensor:
        scores = self.module(batch.reshape(-1, *self.shape).to(next(self.parameters()).dtype))
        if scores.shape == (len(batch), 2) and self.outputs == 1:  # a logit for each class
            scores = scores[:, 1] - scores[:, 0]
        if scores.numel() != len(batch) * self.outputs:
            raise InputError(
                f"The module given as `model` returned shape {tuple(scores.shape)} for {len(batch)} rows. "
                "It must return one raw score for each row."
            )
        return scores.reshape(len(batch), self.outputs)


@dataclass
class OwnInputs:
    """Flattened rows, with the module that reads them."""

    values: np.ndarray
    module: nn.Module
    shape: Sequence[int]
    network: str = OWN

    @property
    def sizes(self) -> dict[str, Any]:
        return {"shape": list(self.shape)}

    def batch(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self.values[rows.numpy()])

    def wrap(self, **arguments: Any) -> OwnNetwork:
        return OwnNetwork(self.module, **arguments)
