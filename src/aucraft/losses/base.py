"""The contract that every loss keeps, in one place. A loss itself is only its `_formula`."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from aucraft.classes import training_classes
from aucraft.errors import InputError
from aucraft.losses import ranks
from aucraft.losses.arrays import Array
from aucraft.losses.batch import Batch
from aucraft.losses.limits import choice
from aucraft.losses.normalize import NORMALIZATIONS, SPANS
from aucraft.losses.routes import Result, on_numpy, on_torch

_HALVES = (torch.float16, torch.bfloat16)


class _Attach(torch.autograd.Function):
    """The one autograd node of a step: a value, and its gradients with respect to `sources`, all known."""

    @staticmethod
    def forward(ctx: Any, known: tuple[Tensor, ...], *sources: Tensor) -> Tensor:
        ctx.gradients = known[1:]
        return known[0].clone() if torch.compiler.is_compiling() else known[0]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("aucraft's losses have first derivatives only: do not pass create_graph=True.")
        return None, *[gradient * upstream for gradient in ctx.gradients]


# Past the wrapper that serves torch.func, which these losses do not support and a small step feels.
_attach_eagerly = super(torch.autograd.Function, _Attach).apply


def option_names(kind: type) -> tuple[str, ...]:
    return tuple(name for name in inspect.signature(kind).parameters if name != "labels")


class Loss(nn.Module):
    """The base of every loss: `loss_fn(scores, labels, index=None)` gives a scalar to minimise.

    Attributes:
        needs_pairs: Whether the loss learns only from batches that hold both classes.
        check_inputs: On an accelerator, wait once a step for the checks of labels and index, to raise a
            clear error. If False, the checks are assertions on the device and nothing waits.
        join_ranks: Under torch.distributed, train on the batch joined over all ranks. Set it to False
            where the ranks train unrelated models.
    """

    needs_pairs: ClassVar[bool] = True
    check_inputs = True
    join_ranks = True

    _needs_index = False
    _path = "auto"
    _numpy = True

    def __init__(self, labels: Any = None, normalize: str = "none") -> None:
        super().__init__()
        self.normalize = choice("normalize", normalize, NORMALIZATIONS)
        self._rows, self._tasks = 0, 1
        self._stateful = False
        # State with a column for each task, by name, with the value that it starts from.
        self._per_task: dict[str, float] = {}
        # Without labels, the first training batch tells the number of tasks.
        self._unsized = labels is None
        if labels is not None:
            positive, negative = training_classes(labels)
            self._rows, self._tasks = positive.shape
            self._read_labels(positive, negative)

    def _read_labels(self, positive: Array, negative: Array) -> None:
        """Keep what the loss needs of the (rows, tasks) masks of the training labels."""

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        """The objective on this batch, and the estimate of its gradient with respect to `batch.h`."""
        raise NotImplementedError

    def forward(self, scores: Tensor, labels: Tensor, index: Tensor | None = None) -> Tensor:
        """The loss of raw `scores`, (B,) or (B, T); `index` is each row's position in the training labels."""
        scores, labels, tasks = _checked(scores, labels)
        index = _checked_index(index, len(scores)) if self._needs_index and self.training else None
        if self._stateful:
            self._prepare(tasks, scores.device)

        if self.training and self.join_ranks and (world := ranks.world_size()) > 1:
            shape = (len(scores), tasks)
            *joined, start = ranks.join(scores.detach().reshape(shape), labels.detach().reshape(shape), index)
            value, gradient, own = self._step(*joined)  # type: ignore[arg-type]
            # DDP averages over ranks. Every rank has the whole gradient of the loss's own parameters.
            gradient = gradient[start : start + shape[0]].reshape(scores.shape) * world
        else:
            value, gradient, own = self._step(scores, labels, index)
        attach = _Attach.apply if torch.compiler.is_compiling() else _attach_eagerly
        if own:
            return attach((value, gradient, *[g for _, g in own]), scores, *[p for p, _ in own])
        return attach((value, gradient), scores)

    def _step(self, scores: Tensor, labels: Tensor, index: Tensor | None) -> Result:
        if not scores.numel():
            return scores.new_zeros(()), torch.zeros_like(scores), []
        if index is None and self._needs_index and self.training:
            raise InputError(
                f"{type(self).__name__} was created with labels, so in training mode it needs each row's "
                "position in them: call loss_fn(scores, labels, index), or create it without labels."
            )
        compiling = torch.compiler.is_compiling()
        if scores.is_cpu and self._numpy and not compiling:
            return on_numpy(self._normalized_formula, scores, labels, index, self._rows)
        wait = self.check_inputs and not compiling
        return on_torch(self._normalized_formula, scores, labels, index, self._rows, wait)

    def _normalized_formula(self, batch: Batch) -> tuple[Array, Array]:
        batch.h, backward = NORMALIZATIONS[self.normalize](batch)
        batch.span = SPANS.get(self.normalize)
        value, gradient = self._formula(batch)
        return value, backward(gradient)

    # State

    def _keep(self, name: str, state: Tensor) -> None:
        self.register_buffer(name, state)
        self._stateful = True

    def _keep_per_task(self, name: str, rows: int, start: float = 0.0, learned: bool = False) -> None:
        state = torch.full((rows, self._tasks), start)
        if learned:
            self.register_parameter(name, nn.Parameter(state))
        else:
            self._keep(name, state)
        self._per_task[name] = start

    def _prepare(self, tasks: int, device: torch.device) -> None:
        if self._unsized:
            if self.training:
                self._resize(tasks)
                self._unsized = False
        elif tasks != self._tasks:
            raise InputError(
                f"The scores have {tasks} task(s), but this {type(self).__name__} holds the state of "
                f"{self._tasks}. Create one loss for each set of tasks."
            )
        state: Any = next(iter(self._buffers.values()))
        if state.device != device and not torch.compiler.is_compiling():
            with torch.inference_mode(False):
                self.to(device)

    def _resize(self, tasks: int) -> None:
        if tasks == self._tasks:
            return
        self._tasks = tasks
        for name, start in self._per_task.items():
            old = getattr(self, name)
            new = old.new_full((len(old), tasks), start)
            if isinstance(old, nn.Parameter):
                old.data, old.grad = new, None  # the same object, which an optimiser may hold already
            else:
                setattr(self, name, new)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kw: Any) -> None:
        names = [name for name in self._per_task if prefix + name in state_dict]
        if names and not self._rows:
            self._resize(state_dict[prefix + names[0]].shape[-1])
            self._unsized = all(bool((state_dict[prefix + n] == self._per_task[n]).all()) for n in names)
        super()._load_from_state_dict(state_dict, prefix, *args, **kw)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def at_least_float32(state: Tensor) -> Tensor:
            # Half precision would round the steps of a running mean away.
            moved = fn(state)
            return state.to(moved.device, torch.float32) if moved.dtype in _HALVES else moved

        return super()._apply(at_least_float32, recurse)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in option_names(type(self)))


def _checked(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, int]:
    """Scores of at least float32, labels of the same size, and the number of tasks."""
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        kind = scores.dtype if isinstance(scores, Tensor) else type(scores).__name__
        raise InputError(f"scores must be a floating-point tensor, not {kind}. Pass the model's raw output.")
    if not isinstance(labels, Tensor):
        labels = torch.tensor(labels)
    if scores.dtype in _HALVES:
        scores = scores.float()
    if labels.dtype in _HALVES:
        labels = labels.float()
    shape, given = scores.shape, labels.shape
    tasks = shape[1] if len(shape) == 2 else 1
    if len(shape) not in (1, 2) or (
        shape != given and not (tasks == 1 and given in ((shape[0],), (shape[0], 1)))
    ):
        raise InputError(
            f"scores has shape {tuple(shape)} and labels {tuple(given)}. Both must be (rows,), (rows, 1) or "
            "(rows, tasks), with one score for each label."
        )
    return scores, labels, tasks


def _checked_index(index: Tensor | None, rows: int) -> Tensor | None:
    if index is None or not rows:
        return None
    if not isinstance(index, Tensor):
        index = torch.tensor(index)
    if index.dtype != torch.int64:
        if index.is_floating_point() or index.dtype == torch.bool:
            raise InputError(f"index is {index.dtype}. Pass each row's position in the labels, as integers.")
        index = index.long()
    if index.shape != (rows,):
        if index.shape != (rows, 1):
            raise InputError(f"index has shape {tuple(index.shape)}. Pass one entry for each of {rows} rows.")
        index = index[:, 0]
    return index
