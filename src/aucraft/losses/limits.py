"""What each option may be. An option means the same in every loss that takes it."""

import math
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any

from aucraft.errors import InputError

_Rule = tuple[Callable[[float], bool], str]

_POSITIVE: _Rule = (lambda x: x > 0, "a number above 0")
_NOT_NEGATIVE: _Rule = (lambda x: x >= 0, "a number, 0 or more")
_UP_TO_ONE: _Rule = (lambda x: 0 < x <= 1, "above 0 and at most 1")
_NUMBERS: dict[str, _Rule] = {
    "margin": _NOT_NEGATIVE,
    "floor": _NOT_NEGATIVE,
    "power": _NOT_NEGATIVE,
    "scale": _POSITIVE,
    "lam": _POSITIVE,
    "tau": _POSITIVE,
    "eta": _POSITIVE,
    "gamma": _UP_TO_ONE,
    "max_fpr": _UP_TO_ONE,
    "prevalence": (lambda x: 0 < x < 1, "between 0 and 1"),
    "beta": (lambda x: 0 < x < 1, "between 0 and 1"),
    "defer_steps": (lambda x: x >= 0 and x % 1 == 0, "a whole number, 0 or more"),
    "anchors": (lambda x: x >= 1 and x % 1 == 0, "a whole number, 1 or more"),
    "bins": (lambda x: x >= 2 and x % 1 == 0, "a whole number, 2 or more"),
}


def number(name: str, value: Any) -> float:
    """`value` as a float, if the option `name` allows it."""
    allowed, words = _NUMBERS[name]
    if not (isinstance(value, Real) and math.isfinite(value) and allowed(float(value))):
        raise InputError(f"{name} must be {words}, not {value!r}.")
    return float(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value
