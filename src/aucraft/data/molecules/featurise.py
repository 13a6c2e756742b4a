"""Getting parts for many molecules: from the cache where it has them, and otherwise on all cores."""

import multiprocessing
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import loky
import numpy as np

from aucraft import console
from aucraft.data.molecules import cache as shards
from aucraft.data.molecules.parts import CHECKED, RECIPES, compute
from aucraft.data.molecules.ragged import Part, join, take
from aucraft.errors import require

_TASK = 128  # molecules handed to a worker at a time
_SHARD = 64 * _TASK  # molecules saved at a time: an interrupted run keeps the shards that it finished
_WORK_PER_WORKER = 4_000  # in parses of a SMILES: a few times what it costs to start a worker


def featurise(names: Sequence[str], texts: Sequence[str], *, cache: bool) -> dict[str, Part]:
    """The named parts of one or more distinct texts, in their order."""
    require("rdkit.Chem", "molecules", "Reading SMILES")
    keys = shards.keys_of(texts)
    pieces = {name: list(shards.load(name, keys)) if cache else [] for name in names}

    # Parts that lack the same molecules are computed together, on one parse.
    lacking = defaultdict(list)
    for name in names:
        missing = np.ones(len(texts), bool)
        for positions, _ in pieces[name]:
            missing[positions] = False
        if missing.any():
            lacking[missing.tobytes()].append(name)
    for mask, group in lacking.items():
        wanted = np.flatnonzero(np.frombuffer(mask, bool))
        title = "Reading molecules" if CHECKED in group else f"Computing {', '.join(group)}"
        work = len(wanted) * (1 + sum(RECIPES[name].cost for name in group))
        with _mapper(work) as mapped, console.progress(title, len(wanted)) as advance:
            for positions in _cut(wanted, _SHARD):
                tasks = [[texts[position] for position in task] for task in _cut(positions, _TASK)]
                results = []
                for task, result in zip(tasks, mapped(partial(compute, group), tasks), strict=True):
                    results.append(result)
                    advance(len(task))
                for name in group:
                    part = join([result[name] for result in results])
                    pieces[name].append((positions, part))
                    if cache:
                        shards.save(name, keys[positions], part)
    return {name: _in_order(pieces.pop(name)) for name in names}


def _cut(values: np.ndarray, size: int) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def _in_order(pieces: list[tuple[np.ndarray, Part]]) -> Part:
    positions, parts = zip(*pieces, strict=True)
    return take(join(parts), np.concatenate(positions).argsort())


@contextmanager
def _mapper(work: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map`, over as many processes as the work repays. They end with the block, to free their memory."""
    workers = min(loky.cpu_count(), work // _WORK_PER_WORKER)
    if workers < 2 or multiprocessing.current_process().daemon:  # a daemon may have no children
        yield map
        return
    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_follow,
        initargs=(os.getpid(),),
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )

    def mapped(function: Callable[..., Any], tasks: Sequence[Any]) -> Iterator[Any]:
        # Not pool.map: it cancels its futures on Ctrl-C, and loky's shutdown then trips over them.
        return (future.result() for future in [pool.submit(function, task) for task in tasks])

    try:
        yield mapped
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
