"""Taking runs to their results: from the store if they are there, otherwise through an executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import loky
import torch

from aucraft import console
from aucraft.bench.executors import Executor, LocalExecutor, Task, WorkerLost
from aucraft.bench.runs import Result, Run
from aucraft.bench.store import Store
from aucraft.bench.supply import Supply
from aucraft.bench.work import Job, execute
from aucraft.errors import InputError, require
from aucraft.training.devices import choose_device


def _gpus(device: str) -> list[str]:
    if device not in ("auto", "cuda"):
        return []
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def default_workers(threads: int, device: str) -> int:
    return len(_gpus(device)) or max(1, loky.cpu_count() // threads)


def start_executor(workers: int | None, scheduler: str | None, threads: int, device: str) -> Executor:
    if scheduler is None:
        choose_device(device)
        return LocalExecutor(workers or default_workers(threads, device), threads, _gpus(device))
    if workers is not None:
        raise InputError("With --scheduler the cluster supplies the workers. Leave --workers out.")
    require("distributed", "cluster", "--scheduler")
    from aucraft.bench.cluster import ClusterExecutor

    return ClusterExecutor(scheduler)


@dataclass
class Runner:
    store: Store
    executor: Executor
    device: str = "auto"
    retry_failed: bool = False
    time_share: float = 1.0
    """The part of its time limit that a run may use."""
    work: Callable[[Any, Job], tuple[Result, bytes | None]] = execute
    executed: set[str] = field(default_factory=set)
    _shared: set[str] = field(default_factory=set)

    def run(self, runs: Iterable[Run], supply: Supply, title: str) -> None:
        """See to it that the store has a result for each run. They start in the order given."""
        missing = {run.id: run for run in runs if self._missing(run)}
        starts = {run.start.id: run.start for run in missing.values() if run.start}
        # Each pre-training still to do, with the runs that wait for it.
        waiting: dict[str, list[Run]] = {
            key: [] for key, start in starts.items() if self._missing(start) or self._lost_weights(start)
        }
        ready = deque(starts[key] for key in waiting)
        for run in missing.values():
            (waiting[run.start.id] if run.start and run.start.id in waiting else ready).append(run)
        total = len(missing) + len(waiting)
        if not total:
            return
        console.note(f"{title}: {console.counted(total, 'run')} to do.")

        under_way = 0
        with console.progress(title, total) as advance:
            while ready or under_way:
                room = self.executor.capacity()
                while ready and under_way < room:
                    run = ready.popleft()
                    if self._submit(run, supply, keep_weights=run.id in waiting):
                        under_way += 1
                    else:
                        advance()
                for task, value in self.executor.collect() if under_way else ():
                    run = task.argument.run
                    if isinstance(value, WorkerLost):
                        value = Result.failure(run, "Its workers died, perhaps for lack of memory."), None
                    self._record(*value)
                    ready += waiting.pop(run.id, [])
                    under_way -= 1
                    advance()

    def release(self) -> None:
        """Let the workers drop the data that they hold."""
        while self._shared:
            self.executor.forget(self._shared.pop())

    def _missing(self, run: Run) -> bool:
        result = self.store.result(run.id)
        return result is None or (self.retry_failed and result.status != "ok" and run.id not in self.executed)

    def _lost_weights(self, start: Run) -> bool:
        result = self.store.result(start.id)
        return result is not None and result.status == "ok" and self.store.weights(start.id) is None

    def _submit(self, run: Run, supply: Supply, keep_weights: bool) -> bool:
        weights = self.store.weights(run.start.id) if run.start else None
        if run.start and weights is None:
            self._record(Result.failure(run, f"Its pre-training, run {run.start.id}, failed."), None)
            return False
        key = supply.key(run.model)
        if key not in self._shared:
            self.executor.share(key, supply.workload(run.model))
            self._shared.add(key)
        self.executor.submit(
            Task(self.work, key, Job(run, self.device, weights, keep_weights, self.time_share))
        )
        return True

    def _record(self, result: Result, weights: bytes | None) -> None:
        self.store.put(result, weights)
        self.executed.add(result.run_id)
        if result.status != "ok":
            console.note(f"Run {result.run_id} failed: {result.error}")
