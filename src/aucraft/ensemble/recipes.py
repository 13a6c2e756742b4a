"""Which parts `--model auto` blends for each kind of data.

Every setting here was chosen on out-of-fold scores, and follows the amount of data, never the clock, so that
the same data and seed give the same model.
"""

import math
from typing import Any

from aucraft.data.dataset import Dataset
from aucraft.ensemble.parts import NetworkPart, Part, TreesPart
from aucraft.training.plan import DEFAULT_LOSSES, resolve

_FINGERPRINTS = ("morgan", "fcfp", "maccs", "atom-pairs")
_ALL_BLOCKS = (*_FINGERPRINTS, "descriptors")
# Trees are grown for each task apart, where one network serves all.
_MOST_TASKS_FOR_TREES = 20
_MOST_ROWS_A_TREE = 50_000
# Featurising is never cut short. With less time than this, descriptors and MACCS keys would use most of it.
_SECONDS_A_MOLECULE = 0.008

# Stopping on the log-loss is steadier than on the metric itself, and gave a better AP.
_BOOSTING: dict[str, Any] = {
    "metric": "binary_logloss",
    "rounds": 1500,
    "patience": 60,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 3,
    "min_data_in_leaf": 10,
    "cat_smooth": 20,
    "min_data_per_group": 20,
}


def auto_parts(dataset: Dataset, rows: int) -> list[Part]:
    """The parts for folds of `rows` training rows, the surest first."""
    if dataset.kind == "images":
        plan = resolve(dataset.options, dataset.kind, rows, dataset.options.image_size)
        return [NetworkPart(plan.model, plan.model, plan)]
    parts = _molecule_parts(dataset, rows) if dataset.kind == "molecules" else _table_parts(dataset, rows)
    many = len(dataset.targets) > _MOST_TASKS_FOR_TREES
    return [part for part in parts if not (many and isinstance(part, TreesPart))]


def _table_parts(dataset: Dataset, rows: int) -> list[Part]:
    columns = dataset.features.matrix().shape[1]
    pace = 2.5 if rows > 200_000 else 1  # many rows make large steps safe, and small ones slow
    boosting = _BOOSTING | {"feature_fraction": 0.5 if columns > 3 else 1.0}
    tried = max(min(round(0.6 * columns), 20), round(math.sqrt(columns)))
    return [
        TreesPart(
            "boosted trees", "boosted", (), boosting | {"num_leaves": 24, "learning_rate": 0.04 * pace}
        ),
        TreesPart("extra trees", "extra", (), _forest(rows, leaf=3) | {"max_features": tried}),
        _network(dataset, rows, "MLP", "mlp", share=0.5),
        TreesPart(
            "small boosted trees", "boosted", (), boosting | {"num_leaves": 6, "learning_rate": 0.07 * pace}
        ),
    ]


def _molecule_parts(dataset: Dataset, rows: int) -> list[Part]:
    boosting = {"extra_trees": True, "feature_fraction": 0.15, "max_bin": 63, "learning_rate": 0.07}
    if (dataset.options.time_limit or math.inf) < _SECONDS_A_MOLECULE * len(dataset.labels):
        return [
            TreesPart("Morgan forest", "random", ("morgan",), _forest(rows, leaf=2)),
            _network(dataset, rows, "GINE", "gine", share=0.35),
        ]
    return [
        TreesPart("boosted trees", "boosted", _ALL_BLOCKS, _BOOSTING | boosting),
        # The one part that does without descriptors, and so errs differently.
        TreesPart("fingerprint forest", "random", _FINGERPRINTS, _forest(rows, leaf=2)),
        _network(dataset, rows, "fingerprint MLP", "mlp", share=0.4),
        _network(dataset, rows, "GINE with descriptors", "gine+descriptors", share=0.35),
        TreesPart("extra trees", "extra", _ALL_BLOCKS, _forest(rows, leaf=2)),
    ]


def _forest(rows: int, leaf: int) -> dict[str, Any]:
    sample = {"bootstrap": True, "max_samples": _MOST_ROWS_A_TREE} if rows > 2 * _MOST_ROWS_A_TREE else {}
    return {"trees": 100, "criterion": "entropy", "min_samples_leaf": leaf, **sample}


def _network(dataset: Dataset, rows: int, name: str, inputs: str, share: float) -> NetworkPart:
    """A network with this `share` of its usual epochs, since there is one for each fold."""
    options = dataset.options.replace(model=inputs.partition("+")[0])
    if options.loss is None and options.optimizer != "pesg" and DEFAULT_LOSSES[options.metric] != "soap":
        # After the warm-up a sigmoid is saturated on the very rows that are still ranked wrongly.
        options = options.replace(normalize=options.normalize or "none")
    if options.epochs is None:
        epochs = max(round(share * resolve(options, dataset.kind, rows).epochs), 3)
        options = options.replace(epochs=epochs + (options.warmup_epochs or 0))
    return NetworkPart(name, inputs, resolve(options, dataset.kind, rows))
