"""One update of the weights: the loss, the optimiser, CER and the learning-rate schedule together."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aucraft import losses, optim
from aucraft.training import ranks
from aucraft.training.plan import Plan


class Stepper:
    """Trains `network` under `plan.loss` for `total_steps` steps. `labels` are those of the training rows."""

    def __init__(self, network: nn.Module, labels: np.ndarray | Tensor, plan: Plan, total_steps: int) -> None:
        self.plan, self.total_steps, self.steps = plan, total_steps, 0
        self.stage_ends = sorted(round(share * total_steps) for share in plan.milestones)
        weights = [parameter for parameter in network.parameters() if parameter.requires_grad]

        options = plan.loss_options()
        implied = {"max_fpr": plan.max_fpr, "defer_steps": round(0.8 * total_steps)}
        options |= {name: value for name, value in implied.items() if name in losses.options(plan.loss)}
        self.loss = losses.create(plan.loss, labels=labels, **options).to(weights[0].device)
        if weights[0].dtype == torch.float64:
            self.loss.double()

        self.optimizer: torch.optim.Optimizer
        self.cer = None
        if plan.optimizer == "pesg":
            self.optimizer = optim.PESG(
                weights, self.loss, lr=plan.lr, cer=plan.cer, weight_decay=plan.weight_decay
            )
        else:
            weights += self.loss.parameters()
            self.optimizer = optim.create(plan.optimizer, weights, lr=plan.lr, weight_decay=plan.weight_decay)
            self.cer = optim.CER(weights, plan.cer) if plan.cer else None
        self.parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        self.scaler = torch.amp.GradScaler(weights[0].device.type, enabled=plan.precision == "fp16")

    @property
    def lr(self) -> float:
        """The learning rate of the next step."""
        if self.plan.schedule == "stages":
            return self.plan.lr * self.plan.stage_factor ** sum(self.steps >= end for end in self.stage_ends)
        if self.plan.schedule == "cosine":
            # The short ramp keeps a fresh optimiser from undoing the warm-up or the pretrained weights.
            ramp = min(1.0, (self.steps + 1) / (0.03 * self.total_steps))
            return self.plan.lr * ramp * (1 + math.cos(math.pi * self.steps / self.total_steps)) / 2
        return self.plan.lr

    def __call__(self, scores: Tensor, labels: Tensor, index: Tensor) -> Tensor:
        """Step on the network's `scores` for one batch, and return the loss's value."""
        if self.steps and self.steps in self.stage_ends:
            for staged in (self.optimizer, self.cer):
                if isinstance(staged, optim.PESG | optim.CER):
                    staged.next_stage()
        for group in self.optimizer.param_groups:
            group["lr"] = self.lr
        for parameter in self.parameters:
            parameter.grad = None

        value = self.loss(scores, labels, index)
        self.scaler.scale(value).backward()
        ranks.average_gradients(self.parameters)
        if self.cer:
            self.scaler.unscale_(self.optimizer)
            self.cer.apply()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        if self.cer:
            self.cer.record()
        self.steps += 1
        return value.detach()

    def _stateful(self) -> dict[str, Any]:
        parts = {"loss": self.loss, "optimizer": self.optimizer, "scaler": self.scaler, "cer": self.cer}
        return {name: part for name, part in parts.items() if part is not None}

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, **{name: part.state_dict() for name, part in self._stateful().items()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
