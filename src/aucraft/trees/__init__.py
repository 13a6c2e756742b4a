"""Forests and boosted trees: fitted by scikit-learn and LightGBM, kept and run as plain arrays.

Nothing here imports torch, and prediction needs NumPy alone.
"""

from aucraft.trees.boosted import fit_boosted
from aucraft.trees.forest import fit_forest
from aucraft.trees.model import Trees

__all__ = ["Trees", "fit_boosted", "fit_forest"]
