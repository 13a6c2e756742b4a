"""The scikit-learn face of the workflow that `aucraft fit` runs."""

import os
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import nn

from aucraft import console
from aucraft.bundle.model import load_model
from aucraft.config import FitOptions, ReadOptions
from aucraft.data.labels import Target
from aucraft.data.source import Source
from aucraft.data.tables import frame_source
from aucraft.ensemble.parts import NetworkPart
from aucraft.errors import InputError
from aucraft.training.plan import resolve
from aucraft.workflows.fit import Fit, fit_dataset, read_results
from aucraft.workflows.prepare import prepare_source

__all__ = ["AUCClassifier", "load"]

_PASSED_ON = ("metric", "loss", "smiles", "epochs", "batch_size", "width", "lr", "time_limit", "device")


class AUCClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier trained for AUROC or average precision.

    `fit` keeps some rows back to choose the epoch, the calibration and the threshold. It keeps none for a
    test, unless `options` sets `test_fraction`, since cross-validation around it does that job.

    Args:
        metric: "auroc", "ap" or "pauc".
        loss: One of `aucraft.losses.NAMES`. By default the metric picks it.
        model: A `--model` name, or an `nn.Module` that maps a batch of rows to one raw score each. The
            module is copied; the trained copy is `module_`.
        positive: The class to rank first. By default 1, true or yes, otherwise the rarer class.
        smiles: The column of molecules. A column named smiles is found by itself.
        epochs, batch_size, width, lr, time_limit, device: As the flags of `aucraft fit`.
        options: Any other option of `aucraft fit`, by its name with underscores.
        random_state: As everywhere in scikit-learn.
        verbose: Show notes and progress on standard error.

    Attributes:
        classes_: The two labels, sorted. As scikit-learn requires, higher scores mean `classes_[1]`.
        positive_class_: The one that training treated as positive.
        results_: The contents of metrics.json.
    """

    def __init__(
        self,
        *,
        metric: str = "auroc",
        loss: str | None = None,
        model: str | nn.Module = "auto",
        positive: Any = None,
        smiles: str | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        width: int | None = None,
        lr: float | None = None,
        time_limit: float | None = None,
        device: str = "auto",
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.metric = metric
        self.loss = loss
        self.model = model
        self.positive = positive
        self.smiles = smiles
        self.epochs = epochs
        self.batch_size = batch_size
        self.width = width
        self.lr = lr
        self.time_limit = time_limit
        self.device = device
        self.options = options
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = not isinstance(self.model, nn.Module)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def fit(self, X: ArrayLike | pd.DataFrame, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on `X`. Rows that share a value in `groups` never straddle an inner split."""
        started = time.monotonic()
        self.__dict__.pop("_fit", None)
        X = self._table(X, reset=True, y=y)
        source = self._source(X)
        check_consistent_length(source.frame, y, groups)
        name = getattr(y, "name", None)
        target = _free_name(source, name if isinstance(name, str) else "label")
        source.frame = source.frame.assign(**{target: self._read_labels(y)})
        roles = {"target": target, "positive": () if self.positive is None else str(self.positive)}
        if groups is not None:
            roles["group"] = group = _free_name(source, "groups")
            source.frame = source.frame.assign(**{group: column_or_1d(groups)})
        options = self._options(roles)

        with console.verbose(self.verbose):
            bare = not isinstance(X, pd.DataFrame) or isinstance(self.model, nn.Module)
            dataset = prepare_source(source, options, keep_all=bare)
            own = None
            if isinstance(self.model, nn.Module):
                plan = resolve(options, "table", len(dataset.split.train))
                plan = plan.replace(lr=options.lr or 1e-3)
                own = NetworkPart(type(self.model).__name__, "own", plan, self.model, np.shape(X)[1:])
            fitted = fit_dataset(dataset, started=started, own=own)
        if dataset.set_aside:
            row, reason = next(iter(dataset.set_aside.items()))
            count = console.counted(len(dataset.set_aside), "row")
            warnings.warn(f"Set aside {count}. Row {row}: {reason}", stacklevel=2)

        classes = frame_source(pd.DataFrame({target: self.classes_}))
        fitted.model.estimator = {
            "classes": [
                value if isinstance(value, str | int | float) else str(value)
                for value in self.classes_.tolist()
            ],
            "positive_index": int(dataset.targets[0].read(classes).argmax()),
            "columns": [name for name in source.frame.columns if name not in (target, roles.get("group"))],
            "named": hasattr(self, "feature_names_in_"),
        }
        return self._adopt(fitted)

    def _read_labels(self, y: ArrayLike) -> np.ndarray:
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise InputError("y contains NaN or another missing value. Drop those rows first.")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes. "
                "Pass `y == positive_class`, or use OneVsRestClassifier."
            )
        return labels

    def _options(self, roles: dict[str, Any]) -> FitOptions:
        values = {name: getattr(self, name) for name in _PASSED_ON} | dict(self.options or {})
        if not values.get("split_column"):
            values.setdefault("test_fraction", 0)
        seed = self.random_state
        values["seed"] = (
            seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
        )
        values["model"] = "mlp" if isinstance(self.model, nn.Module) else self.model
        return FitOptions.parse(values | roles, "AUCClassifier")

    def _table(self, X: Any, *, reset: bool, y: Any = "no_validation") -> np.ndarray | pd.DataFrame:
        """`X` checked as scikit-learn expects, except that named columns are matched by name, not by place."""
        if isinstance(X, torch.Tensor):
            X = X.detach().cpu().numpy()
        if isinstance(X, pd.Series) and X.name is not None and not pd.api.types.is_numeric_dtype(X):
            X = X.to_frame()
        elif hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if isinstance(self.model, nn.Module):
            validate_data(self, X, y, reset=reset, skip_check_array=True)
            return check_array(X, dtype=np.float32, allow_nd=True, estimator=self, input_name="X")
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self, input_name="X")
        elif not reset and hasattr(self, "feature_names_in_"):
            return X
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        return X

    def _source(self, X: np.ndarray | pd.DataFrame, names: list[str] | None = None) -> Source:
        source = frame_source(X if isinstance(X, pd.DataFrame) else X.reshape(len(X), -1))
        if names is not None:
            if len(names) != source.frame.shape[1]:
                raise InputError(
                    f"X has {source.frame.shape[1]} values a row, but the model takes {len(names)}."
                )
            source.frame = source.frame.set_axis(names, axis=1)
        reading = {
            key: value for key, value in (self.options or {}).items() if key in ReadOptions.model_fields
        }
        return replace(source, options=source.options.replace(**reading))

    def _adopt(self, fitted: Fit) -> Self:
        self._fit = fitted
        self._notes = fitted.model.estimator or _notes_for(fitted)
        if not hasattr(self, "classes_"):
            self.classes_ = np.array(self._notes["classes"])
        self.positive_class_ = self.classes_[self._notes["positive_index"]]
        self.results_ = fitted.results.model_dump(mode="json")
        if isinstance(self.model, nn.Module):
            self.module_ = fitted.model.ensemble.members[0].network.module  # type: ignore[union-attr]
        return self

    def _scores(self, X: Any) -> np.ndarray:
        """The model's scores, (rows, tasks), where higher means the positive class."""
        check_is_fitted(self)
        X = self._table(X, reset=False)
        by_name = isinstance(X, pd.DataFrame) and self._notes["named"]
        source = self._source(X, None if by_name else self._notes["columns"])
        scores, errors = self._fit.model.score(source)
        if errors:
            position, reason = min(errors.items())
            warnings.warn(
                f"{len(errors)} of {len(scores)} rows cannot be scored, so they score NaN and are predicted "
                f"negative. Row {source.frame.index[position]}: {reason}",
                stacklevel=3,
            )
        return scores

    def decision_function(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Ranking scores, above 0 where `predict` gives `classes_[1]`. Several targets give a column each."""
        scores = _squeezed(self._scores(X))
        return scores if self._notes["positive_index"] else -scores

    def predict_proba(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Calibrated probabilities of `classes_`; for several targets, of each one's positive class."""
        columns = zip(self._scores(X).T, self._fit.model.calibrations, strict=True)
        chances = np.column_stack([calibration.probability(scores) for scores, calibration in columns])
        if chances.shape[1] > 1:
            return chances
        return np.hstack([1 - chances, chances] if self._notes["positive_index"] else [chances, 1 - chances])

    def predict(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """The class at the model's threshold. With rare positives that is the best validation F1, not 0.5."""
        flagged = _squeezed(self._scores(X)) > 0
        return self.classes_[(flagged == bool(self._notes["positive_index"])).astype(int)]

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model folder that `aucraft.load` and the command line open."""
        check_is_fitted(self)
        self._fit.save(Path(folder), overwrite=overwrite)


def load(folder: str | os.PathLike[str], *, model: nn.Module | None = None) -> AUCClassifier:
    """Open a model folder as a fitted classifier.

    A folder holds no code, so one trained with your own network needs an instance of it as `model`.
    """
    fitted = Fit(load_model(Path(folder), model), read_results(Path(folder)))
    settings = fitted.model.settings
    own = any(getattr(member.spec, "network", None) == "own" for member in fitted.model.ensemble.members)
    if model is not None and not own:
        raise InputError(f"{folder} holds one of aucraft's own networks, so leave out `model`.")
    classifier = AUCClassifier(
        **{name: settings[name] for name in _PASSED_ON if name in settings and name != "device"},
        model=settings.get("model", "auto") if model is None else model,
        random_state=settings.get("seed"),
    )._adopt(fitted)
    notes = classifier._notes
    classifier.n_features_in_ = len(notes["columns"])
    if model is not None:
        classifier.n_features_in_ = fitted.model.ensemble.members[0].spec.arguments["shape"][0]  # type: ignore[union-attr]
    if notes["named"] and model is None:
        classifier.feature_names_in_ = np.array(notes["columns"], dtype=object)
    return classifier


def _notes_for(fitted: Fit) -> dict[str, Any]:
    """What `fit` would have noted, for a model that the command line trained."""
    model = fitted.model
    pair = _label_pair(model.targets[0]) if len(model.targets) == 1 else [0, 1]
    return {
        "classes": sorted(pair),
        "positive_index": sorted(pair).index(pair[1]),
        "columns": list(model.reader.columns),
        "named": True,
    }


def _label_pair(target: Target) -> list[Any]:
    """The negative and the positive label, typed as pandas would read them."""
    texts = list(target.verdicts)
    if {text.lower() for text in texts} == {"true", "false"}:
        return [text.lower() == "true" for text in texts]
    with suppress(ValueError):
        return [int(text) for text in texts]
    return texts


def _free_name(source: Source, name: str) -> str:
    while source.find(name) is not None:
        name += "_"
    return name


def _squeezed(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores
