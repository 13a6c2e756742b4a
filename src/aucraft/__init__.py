"""Train for AUROC and average precision directly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aucraft.estimator import AUCClassifier, load

__all__ = ["AUCClassifier", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the losses and the command line start without scikit-learn.
    if name in __all__:
        return getattr(import_module("aucraft.estimator"), name)
    if name in ("losses", "metrics", "optim", "sampling"):
        return import_module(f"aucraft.{name}")
    raise AttributeError(f"module 'aucraft' has no attribute {name!r}")
