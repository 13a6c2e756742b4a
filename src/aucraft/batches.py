"""The tensors that pass from packed data to a network."""

from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

import torch
from torch import Tensor


@dataclass
class Batch:
    """A few named tensors that move between devices together."""

    def to(self, device: torch.device) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {name: value.to(device) for name, value in values.items() if isinstance(value, Tensor | Batch)}
        return replace(self, **moved)


class Inputs(Protocol):
    """Every row of a data set, packed once in the form that one network reads."""

    @property
    def network(self) -> str:
        """The name in `aucraft.models` of the network that reads these batches."""

    @property
    def sizes(self) -> dict[str, Any]:
        """The arguments of that network which depend on the data, as plain JSON values."""

    def batch(self, rows: Tensor) -> Batch | Tensor:
        """These rows, in this order, on the CPU. A row may repeat."""


@dataclass
class TableBatch(Batch):
    numbers: Tensor  # (rows, numeric columns) float32, unscaled; NaN is missing
    categories: Tensor  # (rows, categorical columns) int64; 0 is missing or unknown
