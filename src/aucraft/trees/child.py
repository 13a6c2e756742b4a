"""Calls made in a child process that holds no OpenMP runtime but LightGBM's.

It is a plain subprocess, reused between calls. multiprocessing would not do: it imports the caller's
`__main__`, and torch with it, and a daemonic worker (as Dask's are) may not use it at all. Calls and results
are pickled over the child's own pipes, and never touch a file.
"""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

# Each brings an OpenMP runtime. LightGBM imports scikit-learn if it can, and does without it otherwise.
_BARRED = {"torch", "sklearn"}
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_idle: defaultdict[int, list[subprocess.Popen]] = defaultdict(list)  # by owner, so that a fork starts its own


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)` in a child. Threads that call at once get a child each."""
    process = _take()
    assert process.stdin and process.stdout
    try:
        pickle.dump((function, arguments), process.stdin, protocol=5)
        process.stdin.flush()
        failed, result = pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        _stop(process)
        raise RuntimeError(
            f"The process that runs LightGBM ended with status {process.returncode}. "
            "If it printed no reason, it may have run out of memory."
        ) from None
    except BaseException:  # Ctrl-C, say: the child is in the middle of a call that nobody wants now
        _stop(process)
        raise
    _idle[os.getpid()].append(process)
    if failed:
        raise result
    return result


def _take() -> subprocess.Popen:
    with contextlib.suppress(IndexError):
        while (process := _idle[os.getpid()].pop()).poll() is not None:
            _stop(process)
        return process
    command = [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _stop(process: subprocess.Popen) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:  # leaving the block closes the pipes and reaps the child
        pass
    process.wait()


@atexit.register
def stop_idle() -> None:
    for process in _idle.pop(os.getpid(), []):
        _stop(process)


class _Bar:
    """An import hook that hides the barred packages."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in _BARRED:
            raise ModuleNotFoundError(f"{name} may not share a process with LightGBM", name=name)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def serve(parent: int) -> None:
    """The child's life: answer calls until the parent closes the pipe or dies."""
    sys.meta_path.insert(0, _Bar())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both, and the parent decides
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    calls, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed can get among the replies
    while calls.peek(1):
        replies.write(_answer(*pickle.load(calls)))
        replies.flush()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((False, function(*arguments)))
    except Exception as error:
        return pickle.dumps((True, error))
