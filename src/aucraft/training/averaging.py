"""A moving average of a network's weights, which usually ranks better than the last step's."""

import copy

import torch
from torch import Tensor

from aucraft.models.base import Network


def _moving(network: Network) -> list[Tensor]:
    """All that training changes: the weights and batch norm's statistics."""
    statistics = [buffer for name, buffer in network.named_buffers() if ".running_" in f".{name}"]
    return [tensor.detach() for tensor in (*network.parameters(), *statistics)]


class Average:
    """Follows `source`, remembering about `horizon` steps."""

    def __init__(self, source: Network, horizon: int) -> None:
        self.network = copy.deepcopy(source)
        self.horizon = horizon
        self._mine, self._theirs = _moving(self.network), _moving(source)

    def update(self, steps: int) -> None:
        # Early on the memory is short, so that the starting weights are soon forgotten.
        torch._foreach_lerp_(self._mine, self._theirs, 1 / min(self.horizon, 1 + steps / 5))
