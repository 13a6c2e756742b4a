"""The kinds of member that can be trained, and training one of them on one split."""

import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import nn

from aucraft import trees
from aucraft.data.splits import Split
from aucraft.ensemble.members import (
    Member,
    NetworkMember,
    NetworkSpec,
    Spec,
    TreesMember,
    TreesSpec,
    Views,
    restore,
)
from aucraft.models.own import OwnInputs
from aucraft.training import ranks
from aucraft.training.checkpoint import load_state, save_state
from aucraft.training.devices import choose_device
from aucraft.training.loop import Epoch, train
from aucraft.training.networks import network_arguments
from aucraft.training.plan import Plan
from aucraft.training.scoring import defined_tasks


@dataclass
class Fitted:
    """A trained member, and how its training went."""

    member: Member
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    timed_out: bool = False
    seconds: float = 0.0


@dataclass(frozen=True)
class Job:
    """What one member is trained on."""

    views: Views
    labels: np.ndarray
    split: Split
    seed: int
    title: str
    deadline: float = math.inf
    checkpoint: Path | None = None


@dataclass(frozen=True)
class NetworkPart:
    name: str
    inputs: str
    plan: Plan
    module: nn.Module | None = None
    """The user's own network, in place of the plan's."""
    shape: tuple[int, ...] = ()
    """The shape in which that network takes a row."""

    def fit(self, job: Job) -> Fitted:
        if self.module is None:
            inputs = job.views.inputs(self.inputs)
        else:
            inputs = OwnInputs(job.views.matrix(()), self.module, self.shape)
        plan = self.plan.replace(seed=job.seed, time_limit=None)
        trained = train(
            inputs,
            job.labels,
            job.split,
            plan,
            checkpoint=job.checkpoint,
            deadline=job.deadline,
            title=job.title,
        )
        arguments = network_arguments(inputs, job.labels.shape[1], plan)
        spec = NetworkSpec(inputs=self.inputs, network=inputs.network, arguments=arguments)
        return Fitted(
            NetworkMember(spec, trained.network), trained.history, trained.best_epoch, trained.timed_out
        )


@dataclass(frozen=True)
class TreesPart:
    name: str
    method: Literal["random", "extra", "boosted"]
    blocks: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def fit(self, job: Job) -> Fitted:
        matrix = job.views.matrix(self.blocks)
        tasks = defined_tasks(job.labels[job.split.train])
        grown = {}
        for done, task in enumerate(np.flatnonzero(tasks).tolist()):
            labels = job.labels[:, task]
            rows, valid = (part[~np.isnan(labels[part])] for part in (job.split.train, job.split.valid))
            now = time.monotonic()
            deadline = now + (job.deadline - now) / (tasks.sum() - done) if job.deadline < math.inf else None
            common = {
                "seed": job.seed,
                "threads": torch.get_num_threads(),
                "deadline": deadline,
                **self.options,
            }
            if self.method == "boosted":
                held = (matrix[valid], labels[valid]) if defined_tasks(labels[valid]) else None
                categorical = getattr(job.views.features, "categorical", ())
                grown[task] = trees.fit_boosted(
                    matrix[rows], labels[rows], valid=held, categorical=categorical, **common
                )
            else:
                grown[task] = trees.fit_forest(matrix[rows], labels[rows], kind=self.method, **common)
        spec = TreesSpec(
            blocks=self.blocks,
            columns=matrix.shape[1],
            tasks=tasks.tolist(),
            probabilities=self.method != "boosted",
        )
        return Fitted(TreesMember(spec, grown), timed_out=time.monotonic() > job.deadline)


Part = NetworkPart | TreesPart


def fit_part(part: Part, job: Job) -> Fitted:
    """Train a member, or fetch it from beside the job's checkpoint if an earlier run finished it."""
    finished = job.checkpoint and job.checkpoint.with_suffix(".member")
    if finished and ranks.agree(finished.exists()):
        state = load_state(finished)
        spec: Spec = TypeAdapter(Spec).validate_python(state["spec"])
        member = restore(spec, state["tensors"], getattr(part, "module", None))
        if isinstance(member, NetworkMember) and isinstance(part, NetworkPart):
            member.network.to(choose_device(part.plan.device))
        history = [Epoch(**entry) for entry in state["history"]]
        return Fitted(member, history, state["best_epoch"], seconds=state["seconds"])

    started = time.perf_counter()
    fitted = part.fit(job)
    fitted.seconds = time.perf_counter() - started
    if job.checkpoint and finished and not fitted.timed_out and not ranks.rank():
        state = {
            "spec": fitted.member.spec.model_dump(),
            "tensors": fitted.member.tensors(),
            "history": [asdict(entry) for entry in fitted.history],
            "best_epoch": fitted.best_epoch,
            "seconds": fitted.seconds,
        }
        save_state(finished, state)
        job.checkpoint.unlink(missing_ok=True)
    return fitted
