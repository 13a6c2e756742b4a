"""Boosted trees, grown by LightGBM.

On macOS, torch's wheel carries its own OpenMP runtime and LightGBM's loads Homebrew's. Two in one process
crash it as soon as both have started threads, whichever was imported first (lightgbm-org/LightGBM#6595,
pytorch/pytorch#191933). So on macOS LightGBM is only ever imported in a child process that cannot import
torch. Elsewhere the two live together, and LightGBM runs in this process, which saves a copy of the data.
Either way only the model's text comes back, and prediction never needs LightGBM.
"""

import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from aucraft.errors import InputError
from aucraft.trees import child
from aucraft.trees.matrices import labelled, require_rows
from aucraft.trees.model import Trees
from aucraft.trees.packing import Linked, floor32, pack

IN_CHILD = sys.platform == "darwin"


def fit_boosted(
    matrix: Any,
    labels: np.ndarray,
    *,
    valid: tuple[Any, np.ndarray] | None = None,
    rounds: int | None = None,
    patience: int = 50,
    seed: int = 0,
    threads: int = 1,
    deadline: float | None = None,
    categorical: Sequence[int] = (),
    **parameters: Any,
) -> Trees:
    """A boosted model that predicts the raw margin. Rows with a NaN label are skipped.

    Args:
        valid: A matrix and labels to stop early on: the trees up to the best `metric` (by default AUROC)
            are kept, once `patience` rounds bring no better. Labels that lack a class cannot stop it.
        rounds: The most trees. Default: 2,000 when stopping early, otherwise LightGBM's 100.
        deadline: A value of `time.monotonic()` after which no tree is begun, the first excepted.
        categorical: The columns that hold category codes: whole numbers from 0, or NaN.
        **parameters: LightGBM's, whose defaults hold.
    """
    train = labelled(matrix, labels)
    require_rows(train[1])
    valid = labelled(*valid) if valid is not None else None
    if valid is not None and len(np.unique(valid[1])) < 2:
        valid = None
    if rounds is None:
        rounds = 2000 if valid else 100
    if rounds < 1:
        raise InputError(f"Boosting needs at least one round, not {rounds}.")
    defaults = {
        "objective": "binary",
        "metric": "auc",
        "seed": seed % 2**31,
        "num_threads": threads,
        "verbosity": -1,
        "deterministic": True,
        "force_col_wise": not parameters.get("force_row_wise"),  # else it would choose by a stopwatch
    }
    job = (
        train,
        valid,
        defaults | parameters,
        [int(each) for each in categorical],
        rounds,
        patience,
        deadline,
    )
    return from_text(child.call(_train, *job) if IN_CHILD else _train(*job), matrix.shape[1])


def _train(
    train: tuple[Any, np.ndarray],
    valid: tuple[Any, np.ndarray] | None,
    parameters: dict[str, Any],
    categorical: list[int],
    rounds: int,
    patience: int,
    deadline: float | None,
) -> str:
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM could not load its OpenMP library ({error}). Install it: `brew install libomp` "
            "on macOS, or the package libgomp1 on Debian and Ubuntu."
        ) from None
    kept, best = 0, -np.inf

    def after_round(state: Any) -> None:
        nonlocal kept, best
        done = state.iteration + 1
        if state.evaluation_result_list:
            score, higher_is_better = state.evaluation_result_list[0][2:4]
            if (score := score if higher_is_better else -score) > best:
                kept, best = done, score
        else:
            kept = done
        if 0 < patience <= done - kept or (deadline is not None and time.monotonic() >= deadline):
            raise lightgbm.EarlyStopException(state.iteration, [])

    data = lightgbm.Dataset(*train, categorical_feature=categorical or "auto")
    try:
        booster = lightgbm.train(
            parameters,
            data,
            rounds,
            valid_sets=[data.create_valid(*valid)] if valid else None,
            callbacks=[after_round],
            keep_training_booster=True,
        )
    except lightgbm.basic.LightGBMError as error:  # the caller must not need LightGBM to catch it
        raise InputError(f"LightGBM refused its data or parameters: {str(error).strip()}") from None
    return booster.model_to_string(num_iteration=max(kept, 1))


def from_text(text: str, features: int) -> Trees:
    """The trees of a model in LightGBM's text format."""
    blocks = text.partition("\nend of trees")[0].split("\nTree=")[1:]
    fields = (dict(line.split("=", 1) for line in block.splitlines() if "=" in line) for block in blocks)
    return pack([_linked(each) for each in fields], features, averaged=False)


def _linked(fields: dict[str, str]) -> Linked:
    """LightGBM numbers splits and leaves apart. Here the leaves follow the splits."""

    def read(name: str, dtype: Any = np.int32) -> np.ndarray:
        return np.array(fields.get(name, "").split(), dtype=dtype)

    # Bit 0: a test of categories. Bit 1: missing goes left. Above them, what counts as missing.
    decision, threshold = read("decision_type"), read("threshold", np.float64)
    tests_category, missing = decision & 1 == 1, decision >> 2
    if fields.get("is_linear") == "1" or (missing[~tests_category] == 1).any():
        raise InputError("LightGBM's linear_tree and zero_as_missing cannot be stored. Leave them off.")
    missing_left = np.where(missing == 2, decision & 2 == 2, threshold >= 0)  # if never met, NaN is read as 0

    ends, words = read("cat_boundaries"), read("cat_threshold", "<u4")
    sets = {int(node): int(threshold[node]) for node in np.flatnonzero(tests_category)}
    categories = {node: words[ends[index] : ends[index + 1]].tobytes() for node, index in sets.items()}

    value = read("leaf_value", np.float64)
    children = np.stack([read("left_child"), read("right_child")], axis=1)
    children = np.where(children < 0, len(decision) + ~children, children)
    return Linked(
        children=np.concatenate([children, np.zeros((len(value), 2), children.dtype)]),
        feature=np.append(read("split_feature"), np.full(len(value), -1)),
        threshold=floor32(np.append(threshold, np.zeros(len(value)))),
        missing_left=np.append(missing_left, np.zeros(len(value), bool)),
        value=np.append(np.zeros(len(decision)), value),
        categories=categories,
    )
