"""The errors that a user can mend, as opposed to faults in aucraft."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

__all__ = ["DivergenceError", "InputError"]


class InputError(ValueError):
    """Bad data, options or paths. The message names the cause and the remedy."""


class DivergenceError(InputError):
    """Training produced NaN or infinite values."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the first few."""
    by_fold = {choice.strip().casefold(): choice for choice in choices}
    near = difflib.get_close_matches(name.strip().casefold(), by_fold, n=1)
    if near:
        return f"Did you mean {by_fold[near[0]]!r}?"
    names = [repr(choice) for choice in by_fold.values()]
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"The choices are {', '.join(names[:12])}{more}."


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module.partition('.')[0]}, which is not installed. "
            f'In the aucraft checkout, run: pip install ".[{extra}]"'
        ) from error
