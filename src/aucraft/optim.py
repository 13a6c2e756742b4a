"""The papers' optimisation: stock optimisers by name, PESG, CER and the stage schedule."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.optim.lr_scheduler import MultiStepLR

from aucraft.errors import InputError, suggest

__all__ = ["CER", "NAMES", "PESG", "create", "stage_schedule"]

_STOCK: dict[str, Callable[..., Optimizer]] = {
    "sgd": SGD,
    "momentum": partial(SGD, momentum=0.9),
    "adam": Adam,
    "amsgrad": partial(Adam, amsgrad=True),
    "adamw": AdamW,
}
NAMES = tuple(_STOCK)


def _groups(params: Iterable[Any]) -> list[dict[str, Any]]:
    """Parameters, or groups of them, as groups that can be read more than once."""
    given = list(params)
    if not given or not isinstance(given[0], dict):
        return [{"params": given}]
    return [
        {**group, "params": [group["params"]] if torch.is_tensor(group["params"]) else list(group["params"])}
        for group in given
    ]


def _not_negative(**values: float) -> None:
    for name, value in values.items():
        if not value >= 0:
            raise InputError(f"{name} must be 0 or more, not {value!r}.")


def create(
    name: str, params: Iterable[Any], *, lr: float, weight_decay: float = 0.0, **more: Any
) -> Optimizer:
    """The stock optimiser `name`, one of `NAMES`, fused where torch can; `more` goes to its constructor.

    `momentum` is heavy-ball SGD with 0.9. Weight decay is decoupled for `adamw`, and otherwise an L2 penalty.
    """
    if name not in _STOCK:
        raise InputError(f"There is no optimiser {name!r}. {suggest(name, NAMES)}")
    _not_negative(lr=lr, weight_decay=weight_decay)
    groups = _groups(params)
    tensors = [p for group in groups for p in group["params"]]
    # Fused SGD fails when a parameter gets its first gradient later than the others, as after a warm-up.
    if "adam" in name or name == "amsgrad":
        fusable = all(p.is_floating_point() and p.device.type in ("cpu", "cuda") for p in tensors)
        if fusable and "foreach" not in more:
            more.setdefault("fused", True)
    return _STOCK[name](groups, lr=lr, weight_decay=weight_decay, **more)


def stage_schedule(optimizer: Optimizer, milestones: Iterable[int], factor: float = 0.1) -> MultiStepLR:
    """Multiply the learning rate by `factor` at each milestone, counted in calls of its `step()`."""
    return MultiStepLR(optimizer, list(milestones), factor)


class CER:
    """Consecutive epoch regularisation, strength * ||w - reference||^2, beside any optimiser.

    The reference is the mean of the previous stage's iterates; in the first stage it is the weights as they
    are when this object is made. Call `apply()` between `backward()` and the optimiser's step, `record()`
    after the step, and `next_stage()` whenever the learning rate drops.
    """

    def __init__(self, params: Iterable[Tensor], strength: float) -> None:
        _not_negative(strength=strength)
        self.params = [p for p in params if p.requires_grad]
        self.strength = strength
        self.reference = [p.detach().clone() for p in self.params]
        self.mean = [p.detach().clone() for p in self.params]
        self.steps = 0

    @torch.no_grad()
    def apply(self) -> None:
        """Add the penalty's gradient, 2 strength (w - reference), to each parameter that has a gradient."""
        used = [(p, ref) for p, ref in zip(self.params, self.reference, strict=True) if p.grad is not None]
        if used and self.strength:
            offsets = torch._foreach_sub([p for p, _ in used], [ref for _, ref in used])
            gradients: list[Any] = [p.grad for p, _ in used]
            torch._foreach_add_(gradients, offsets, alpha=2 * self.strength)

    @torch.no_grad()
    def record(self) -> None:
        """Count the current weights in this stage's mean."""
        self.steps += 1
        if self.params:
            torch._foreach_lerp_(self.mean, self.params, 1 / self.steps)

    def next_stage(self) -> None:
        """Make the mean of the stage that ends the reference. A stage without steps changes nothing."""
        if self.steps:
            self.reference, self.steps = [mean.clone() for mean in self.mean], 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "reference": list(self.reference),
            "mean": [m.clone() for m in self.mean],
            "steps": self.steps,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if [tensor.shape for tensor in state["reference"]] != [p.shape for p in self.params]:
            raise InputError("The saved CER state is of other parameters. Create it over the same model.")
        self.reference, self.mean = (
            [saved.to(p, copy=True) for saved, p in zip(state[key], self.params, strict=True)]
            for key in ("reference", "mean")
        )
        self.steps = int(state["steps"])


class PESG(Optimizer):
    """Proximal epoch stochastic gradient: descent on v = (weights, a, b), and ascent on the dual alpha.

        v <- v - lr [grad_v + cer (v - reference) + weight_decay v]        alpha <- alpha + lr grad_alpha

    alpha is kept at 0 or more, except for `csq`. The reference is that of `CER`: call `next_stage()` whenever
    the learning rate drops.

    Args:
        params: The model's parameters, or groups of them. The loss's own are added if they are not there.
        loss_fn: `aucm`, `csq` or `csh` with centers="learned", which this switches to its min-max form.

    Reference: Yuan, Yan, Sonka and Yang, ICCV 2021.
    """

    def __init__(
        self,
        params: Iterable[Any],
        loss_fn: nn.Module,
        *,
        lr: float,
        cer: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        _not_negative(lr=lr, cer=cer, weight_decay=weight_decay)
        switch = getattr(loss_fn, "_primal_dual", None)
        if switch is None:
            raise InputError('PESG needs the loss aucm, csq or csh, created with centers="learned".')
        self._alpha, self._bounded = switch()
        groups = _groups(params)
        held = {id(p) for group in groups for p in group["params"]}
        groups[0]["params"] += [p for p in loss_fn.parameters() if id(p) not in held]
        super().__init__(groups, {"lr": lr, "cer": cer, "weight_decay": weight_decay})

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_alpha": self._alpha, "_bounded": self._bounded}

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is None:
                    continue
                if p is not self._alpha:
                    self._descend(p, group)
                    continue
                p.add_(p.grad, alpha=group["lr"])
                if self._bounded:
                    p.clamp_(min=0)
        return loss

    def _descend(self, p: Tensor, group: dict[str, Any]) -> None:
        direction: Any = p.grad
        if group["weight_decay"]:
            direction = direction.add(p, alpha=group["weight_decay"])
        state = self.state[p]
        if group["cer"]:
            if not state:
                state.update(reference=p.detach().clone(), mean=p.detach().clone(), steps=0)
            direction = direction.add(p - state["reference"], alpha=group["cer"])
        p.sub_(direction, alpha=group["lr"])
        if state:
            state["steps"] += 1
            state["mean"].lerp_(p, 1 / state["steps"])

    def next_stage(self) -> None:
        """Make the mean of the stage that ends the reference. A stage without steps changes nothing."""
        for state in self.state.values():
            if state.get("steps"):
                state.update(reference=state["mean"].clone(), steps=0)
