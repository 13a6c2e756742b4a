"""Where runs execute: one interface, and the worker processes of this machine behind it."""

import io
import mmap
import os
import pickle
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from typing import Any, Protocol

import loky
import numpy as np

_ATTEMPTS = 2


class WorkerLost(Exception):
    """Every worker that took the task died with it."""


@dataclass(eq=False)
class Task:
    """A call of `function(data, argument)`, where `data` is what was shared under `key`."""

    function: Callable[[Any, Any], Any]
    key: str
    argument: Any
    attempts: int = 0


class Executor(Protocol):
    def capacity(self) -> int:
        """How many tasks may be under way at once."""

    def share(self, key: str, data: Any) -> None:
        """Make data available to tasks. It travels to each worker once."""

    def forget(self, key: str) -> None: ...

    def submit(self, task: Task) -> None: ...

    def collect(self) -> list[tuple[Task, Any]]:
        """Wait a while for tasks to end. Each comes with its value, or with a WorkerLost."""

    def close(self) -> None: ...


class _SameMachinePickler(pickle.Pickler):
    """Sends a mapped file by name, so that images too many for memory are not copied into every worker."""

    def reducer_override(self, value: Any) -> Any:
        file = value.base if type(value) is np.ndarray else None
        if not isinstance(file, np.memmap) or file.mode != "r" or not isinstance(file.base, mmap.mmap):
            return NotImplemented
        if value.__array_interface__ != file.__array_interface__ or not file.flags.c_contiguous:
            return NotImplemented  # a part or another view of the file
        return _map, (file.filename, file.dtype, "r", file.offset, file.shape)


@dataclass
class _Slot:
    """One worker process. It has a pool to itself, so that its death touches no other run."""

    env: dict[str, str]
    pool: Any = None
    holds: set[str] = field(default_factory=set)
    task: Task | None = None
    future: Any = None


class LocalExecutor:
    """Processes that start on first use, and then stay. Each sees one of `gpus`, in turn."""

    def __init__(self, workers: int, threads: int = 1, gpus: Sequence[str] = ()) -> None:
        env = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        # loky would take the data that a worker holds for a leak, and replace the worker.
        env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"
        self._slots = [
            _Slot(env | {"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else env)
            for index in range(workers)
        ]
        self._shared: dict[str, bytes] = {}
        self._lifeline, self._held_end = Pipe(duplex=False)

    def capacity(self) -> int:
        return len(self._slots)

    def share(self, key: str, data: Any) -> None:
        parcel = io.BytesIO()
        _SameMachinePickler(parcel, pickle.HIGHEST_PROTOCOL).dump(data)
        self._shared[key] = parcel.getvalue()

    def forget(self, key: str) -> None:
        del self._shared[key]
        for slot in self._slots:
            slot.holds.discard(key)

    def submit(self, task: Task) -> None:
        self._send(next(slot for slot in self._slots if slot.task is None), task)

    def _send(self, slot: _Slot, task: Task) -> None:
        if slot.pool is None:
            slot.pool = loky.ProcessPoolExecutor(
                1, initializer=_begin, initargs=(self._lifeline,), env=slot.env
            )
        parcel = None if task.key in slot.holds else self._shared[task.key]
        try:
            slot.future = slot.pool.submit(_call, task, parcel, frozenset(slot.holds))
        except loky.BrokenProcessPool:  # it died while idle
            self._stop(slot)
            self._send(slot, task)
        slot.holds.add(task.key)
        slot.task = task

    def collect(self) -> list[tuple[Task, Any]]:
        futures.wait([slot.future for slot in self._slots if slot.task], return_when=futures.FIRST_COMPLETED)
        ended = []
        for slot in self._slots:
            if slot.task is None or not slot.future.done():
                continue
            task, slot.task = slot.task, None
            try:
                ended.append((task, slot.future.result()))
            except _Forgotten:
                slot.holds.clear()
                self._send(slot, task)
            except loky.BrokenProcessPool:
                self._stop(slot)
                task.attempts += 1
                if task.attempts < _ATTEMPTS:
                    self._send(slot, task)
                else:
                    ended.append((task, WorkerLost()))
        return ended

    def _stop(self, slot: _Slot) -> None:
        if slot.pool is not None:
            slot.pool.shutdown(kill_workers=True)
        slot.pool = None
        slot.holds.clear()

    def close(self) -> None:
        for slot in self._slots:
            self._stop(slot)
        self._held_end.close()
        self._lifeline.close()


# What follows runs in the workers.

_held: dict[str, Any] = {}


class _Forgotten(Exception):
    """loky replaced the process, and its data went with it."""


def _map(*arguments: Any) -> np.ndarray:
    return np.asarray(np.memmap(*arguments))


def _begin(lifeline: Any) -> None:
    """Leave Ctrl-C to the search, and do not outlive it."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing is ever sent: this returns when the search's end closes
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _call(task: Task, parcel: bytes | None, keep: frozenset[str]) -> Any:
    for key in _held.keys() - keep:
        del _held[key]
    if parcel is not None:
        _held[task.key] = pickle.loads(parcel)
    if task.key not in _held:
        raise _Forgotten
    return task.function(_held[task.key], task.argument)
