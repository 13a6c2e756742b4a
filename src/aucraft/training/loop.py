"""The training loop: a cross-entropy warm-up, then the chosen loss, keeping the best epoch."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucraft import console
from aucraft.batches import Inputs
from aucraft.data.splits import Split
from aucraft.errors import DivergenceError
from aucraft.models.base import Network
from aucraft.sampling import PositiveRateSampler
from aucraft.training import ranks
from aucraft.training.averaging import Average
from aucraft.training.checkpoint import load_state, save_state
from aucraft.training.devices import HALF_TYPES, choose_device, repeatable, reseed
from aucraft.training.networks import new_network
from aucraft.training.plan import LOSS_OPTIONS, Plan
from aucraft.training.scoring import METRIC_TITLES, metric_value, score_together
from aucraft.training.step import Stepper

CHECKPOINT_SECONDS = 60.0
_STEPS_BETWEEN_CHECKS = 25

Watch = Callable[[Network], Mapping[str, float]]
Judge = Callable[[np.ndarray, np.ndarray], float]


@dataclass
class Epoch:
    epoch: int
    loss: str
    steps: int = 0
    train_seconds: float = 0.0
    lr: float = 0.0
    train_loss: float = 0.0
    valid_score: float = math.nan
    extra: dict[str, float] = field(default_factory=dict)


@dataclass
class Trained:
    network: Network
    """With the weights of the best epoch, in eval mode."""
    history: list[Epoch]
    best_epoch: int
    timed_out: bool

    @property
    def valid_score(self) -> float:
        return self.history[self.best_epoch - 1].valid_score


def train(
    inputs: Inputs,
    labels: np.ndarray,
    split: Split,
    plan: Plan,
    *,
    start: Mapping[str, Tensor] | None = None,
    watch: Watch | None = None,
    judge: Judge | None = None,
    checkpoint: Path | None = None,
    deadline: float = math.inf,
    title: str | None = None,
) -> Trained:
    """Train on `split.train` and choose the epoch on `split.valid`. The test rows are never touched.

    `start` holds weights to begin from. `watch` adds its own measurements to each epoch's entry.
    `judge` takes the validation labels and scores, in place of the plan's metric. A `checkpoint` file is kept
    up to date, and resumed from if it exists. At `deadline`, a reading of `time.monotonic()`, the epoch is
    cut short and training ends.
    """
    judge = judge or partial(metric_value, plan.metric, max_fpr=plan.max_fpr)
    device = choose_device(plan.device)
    if plan.time_limit:
        deadline = min(deadline, time.monotonic() + plan.time_limit)
    with repeatable(device):
        reseed(device, plan.seed)
        network = new_network(inputs, labels.shape[1], plan, split.train, start).to(device)
        run = _Run(network, inputs, labels, split, plan, checkpoint, deadline)
        with console.progress(title or plan.model, plan.epochs * len(run.sampler)) as advance:
            advance(len(run.history) * len(run.sampler) + run.current.steps)
            while not run.finished():
                run.train_epoch(advance)
                entry = run.close_epoch(judge, watch)
                status = f"{entry.loss}, validation {METRIC_TITLES[plan.metric]} {entry.valid_score:.4f}"
                advance(0, f"epoch {entry.epoch}: {status}")
    network.load_state_dict(run.best_weights)
    network.zero_grad()
    return Trained(network.eval(), run.history, run.best_epoch, run.timed_out)


class _Run:
    """All that changes while one network trains, and so all that a checkpoint holds."""

    def __init__(
        self,
        network: Network,
        inputs: Inputs,
        labels: np.ndarray,
        split: Split,
        plan: Plan,
        checkpoint: Path | None,
        deadline: float,
    ) -> None:
        self.network, self.inputs, self.plan = network, inputs, plan
        self.checkpoint, self.deadline = checkpoint, deadline
        self.device = next(network.parameters()).device
        self.rows = torch.as_tensor(np.array(split.train, dtype=np.int64))
        self.valid_rows, self.valid_labels = split.valid, labels[split.valid]
        self.sampler = PositiveRateSampler(
            labels[split.train], plan.batch_size, plan.positive_rate or None, seed=plan.seed
        )
        # Heads that are trained apart count as so many copies of each task.
        with torch.no_grad():
            heads = network.eval().heads(inputs.batch(self.rows[:2]).to(self.device)).shape[-1]
        self.labels = torch.from_numpy(np.repeat(labels[split.train], heads, axis=1))
        self.average = Average(network, max(len(self.sampler), 100)) if plan.averaging else None

        self.history: list[Epoch] = []
        self.best_epoch = 0
        self.best_weights: dict[str, Tensor] = {}
        self.timed_out = False
        self.saved_at = time.monotonic()
        if checkpoint is not None and ranks.agree(checkpoint.exists()):
            self._restore(load_state(checkpoint))
        else:
            self.stepper = self._new_stepper()
            self.current = Epoch(1, self.stepper.plan.loss)

    @property
    def judged(self) -> Network:
        """The network that is validated and kept."""
        return self.average.network if self.average else self.network

    def finished(self) -> bool:
        stale = len(self.history) - max(self.best_epoch, self.plan.warmup_epochs)
        return self.timed_out or len(self.history) >= self.plan.epochs or 0 < self.plan.patience <= stale

    def _new_stepper(self) -> Stepper:
        plan, epochs = self.plan, self.plan.epochs - self.plan.warmup_epochs
        if len(self.history) < plan.warmup_epochs:
            epochs = plan.warmup_epochs
            optimizer = "sgd" if plan.optimizer == "pesg" else plan.optimizer
            plan = plan.replace(loss="ce", optimizer=optimizer, **dict.fromkeys(LOSS_OPTIONS))
        elif plan.warmup_epochs:
            plan = plan.replace(lr=plan.lr * plan.lr_after_warmup)
        if plan.loss == "aucm" and not (plan.positive_rate or plan.prevalence):
            # A plainly shuffled batch may hold no positive, so its own rate will not do.
            plan = plan.replace(prevalence=self.labels.nanmean().item())
        return Stepper(self.network, self.labels, plan, epochs * len(self.sampler))

    def train_epoch(self, advance: Callable[..., None]) -> None:
        entry, half = self.current, HALF_TYPES.get(self.plan.precision)
        self.network.train()
        total = torch.zeros((), device=self.device)
        started = time.perf_counter()

        def settle() -> None:
            """Read the running loss. That waits for the device, so it is not done at every step."""
            nonlocal started
            entry.train_loss += total.item()
            total.zero_()
            entry.train_seconds += time.perf_counter() - started
            started = time.perf_counter()
            if not math.isfinite(entry.train_loss):
                raise self._diverged()

        for positions in self.sampler:
            reseed(self.device, self.plan.seed, entry.epoch, entry.steps, ranks.rank())
            # Batch norm needs two rows, and a rank whose shard is empty still has to take part in the step.
            index = torch.tensor(positions + [0] * (2 - len(positions)))
            with torch.autocast(self.device.type, half, enabled=half is not None):
                scores = self.network.heads(self.inputs.batch(self.rows[index]).to(self.device)).flatten(1)
            if len(positions) < 2:
                scores, index = scores[: len(positions)], index[: len(positions)]
            entry.lr = max(entry.lr, self.stepper.lr)
            total += self.stepper(scores, self.labels[index].to(self.device), index.to(self.device))
            if self.average:
                self.average.update(self.stepper.steps)
            entry.steps += 1
            advance()
            if self.deadline < math.inf and ranks.agree(time.monotonic() > self.deadline):
                self.timed_out = True
                break
            if entry.steps % _STEPS_BETWEEN_CHECKS == 0 and entry.steps < len(self.sampler):
                settle()
                if time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
                    self._save()
        settle()
        entry.train_loss /= entry.steps

    def close_epoch(self, judge: Judge, watch: Watch | None) -> Epoch:
        """Validate, keep the weights if they are the best so far, and get ready for the next epoch."""
        entry, plan = self.current, self.plan
        ranks.share(self.judged.buffers())
        scores = score_together(self.judged, self.inputs, self.valid_rows, self.valid_labels.shape[1])
        if not np.isfinite(scores).all():
            raise self._diverged()
        entry.valid_score = judge(self.valid_labels, scores)
        entry.extra = dict(watch(self.judged)) if watch else {}
        # A tie goes to the later epoch: where validation is easy, the longer-trained model is the safer one.
        if not self.history or not entry.valid_score < self.history[self.best_epoch - 1].valid_score:
            self.best_epoch = entry.epoch
            self.best_weights = {name: value.clone() for name, value in self.judged.state_dict().items()}
        self.history.append(entry)

        if len(self.history) == plan.warmup_epochs:
            self.network.load_state_dict(self.best_weights)
            if plan.reset_head:
                reseed(self.device, plan.seed, entry.epoch)
                self.network.reset_head()
            self.judged.load_state_dict(self.network.state_dict())
            self.stepper = self._new_stepper()
        self.current = Epoch(entry.epoch + 1, self.stepper.plan.loss)
        if not self.timed_out:
            self._save()
        return entry

    def _diverged(self) -> DivergenceError:
        half = ", or use --precision bf16 or fp32" if self.plan.precision == "fp16" else ""
        return DivergenceError(
            f"Training diverged in epoch {self.current.epoch}: the scores or the {self.current.loss} loss are "
            f"no longer finite. Try an --lr well below {self.plan.lr:g}{half}."
        )

    def _save(self) -> None:
        if self.checkpoint is None or ranks.rank():
            return
        state = {
            "network": self.network.state_dict(),
            "average": self.average.network.state_dict() if self.average else None,
            "stepper": self.stepper.state_dict(),
            "sampler": self.sampler.state_dict(),
            "epochs": [asdict(entry) for entry in (*self.history, self.current)],
            "best_epoch": self.best_epoch,
            "best_weights": self.best_weights,
        }
        save_state(self.checkpoint, state)
        self.saved_at = time.monotonic()

    def _restore(self, state: dict[str, Any]) -> None:
        *self.history, self.current = (Epoch(**entry) for entry in state["epochs"])
        self.best_epoch, self.best_weights = state["best_epoch"], state["best_weights"]
        self.network.load_state_dict(state["network"])
        if self.average:
            self.average.network.load_state_dict(state["average"])
        self.stepper = self._new_stepper()
        self.stepper.load_state_dict(state["stepper"])
        self.sampler.load_state_dict(state["sampler"])
