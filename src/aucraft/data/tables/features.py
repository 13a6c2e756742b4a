"""A table once its cells are numbers."""

import hashlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from aucraft.data.source import fold
from aucraft.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from aucraft.batches import TableBatch


@dataclass
class TableFeatures:
    values: np.ndarray
    """(rows, features) float32: the numbers, with NaN for missing, then the category codes."""
    sources: list[str]
    """The column that each feature comes from."""
    category_sizes: list[int]
    """How many codes each category feature has, counting code 0."""
    errors: dict[int, str]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def categorical(self) -> list[int]:
        """Which columns of `matrix()` hold category codes."""
        return list(range(len(self.sources) - len(self.category_sizes), len(self.sources)))

    def inputs(self, model: str) -> "TableInputs":
        if model != "mlp":
            raise InputError(
                f"--model {model} cannot read a table of numbers and categories. Use mlp or auto."
            )
        return TableInputs(self.values, self.category_sizes)

    def matrix(self) -> np.ndarray:
        return self.values

    def identities(self) -> None:
        return None

    def fingerprint(self) -> str:
        layout = [[fold(name) for name in self.sources], self.category_sizes, len(self), list(self.errors)]
        digest = hashlib.sha256(json.dumps(layout).encode())
        digest.update(np.ascontiguousarray(self.values, dtype="<f4").reshape(-1).data)
        return digest.hexdigest()


@dataclass
class TableInputs:
    values: np.ndarray
    category_sizes: list[int]

    @property
    def network(self) -> str:
        return "table-mlp"

    @property
    def sizes(self) -> dict[str, Any]:
        columns = self.values.shape[1]
        # A wide table gets smaller embeddings, or they would be most of the cost and of the weights.
        bins, embedding = (24, 8) if columns <= 100 else (12, 4) if columns <= 500 else (4, 2)
        numbers = columns - len(self.category_sizes)
        return {"numbers": numbers, "categories": self.category_sizes, "bins": bins, "embedding": embedding}

    def batch(self, rows: "Tensor") -> "TableBatch":
        # Imported late, so that a mistake in a file is reported without waiting for torch.
        import torch

        from aucraft.batches import TableBatch

        chosen = torch.from_numpy(self.values.take(rows.numpy(), axis=0))
        split = chosen.shape[1] - len(self.category_sizes)
        return TableBatch(chosen[:, :split], chosen[:, split:].long())
