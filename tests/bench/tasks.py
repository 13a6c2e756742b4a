"""What the executors' tests ask of workers. It imports little, so that they start quickly."""

import os
import time
from pathlib import Path

import numpy as np

arrivals = 0


def _arrive(value):
    global arrivals
    arrivals += 1
    return value


class Counted:
    """Counts how often it has reached a process."""

    def __init__(self, value):
        self.value = value

    def __reduce__(self):
        return _arrive, (self.value,)


def add(data, number):
    time.sleep(0.02)
    return data + number, os.getpid(), arrivals


def environment(data, name):
    return os.environ.get(name)


def die(data, marker):
    """End this process: always, or with a marker only the first time."""
    if marker is None or not Path(marker).exists():
        if marker:
            Path(marker).touch()
        os._exit(9)
    return data


def describe(data, _):
    return [(isinstance(array.base, np.memmap), array.tolist()) for array in data]


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def run_all(executor, tasks):
    waiting, values = list(tasks), {}
    while len(values) < len(tasks):
        while waiting and len(tasks) - len(waiting) - len(values) < executor.capacity():
            executor.submit(waiting.pop(0))
        values |= dict(executor.collect())
    return [values[task] for task in tasks]
