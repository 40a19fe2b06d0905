"""rowfit.Regressor: train_dnn.py as a scikit-learn regressor."""

import inspect
import warnings
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, validation

import rowfit
from rowfit import console, runs
from rowfit.errors import require
from rowfit.explain import scores
from rowfit.model.model import COVERAGE
from rowfit.report import documents
from rowfit.report.documents import Saved
from rowfit.support import files, host
from rowfit.support.settings import typed
from rowfit.table.layout import frames
from rowfit.train import ensemble

normalize, train_dnn = console.scripts("normalize", "train_dnn")

# fit() is handed its rows, and trains on them all, so these settings have no meaning here.
NOT_HERE: tuple[str, ...] = ("data", "target", "out", "encoding", "sheet", "test_size", "test_data")
NOT_HERE += ("name", "watch", "weight_column")
# Edits to the network in train_dnn.py count. Those in normalize.py are about another table.
DEFAULTS = {
    field.name: None if field.name in normalize.NAMES else field.default
    for field in fields(train_dnn.Settings)
    if field.name not in NOT_HERE
}
DEFAULTS["random_state"] = None  # scikit-learn's name for `seed`


class Regressor(RegressorMixin, BaseEstimator):
    """Takes train_dnn.py's settings by name. None leaves a setting to the recipe."""

    def __init__(self, **settings: Any) -> None:
        inspect.signature(Regressor).bind(**settings)  # It refuses a name that isn't a setting.
        for name, value in (DEFAULTS | settings).items():
            setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Regressor:
        frame = _as_frame(X, least_rows=2)
        validation.validate_data(self, frame, y, skip_check_array=True)
        targets = _as_targets(y)
        validation.check_consistent_length(frame, targets)
        if not hasattr(self, "feature_names_in_"):  # Then the columns go by position.
            frame, name = frame.set_axis(range(frame.shape[1]), axis=1), frame.shape[1]
        else:
            name = files.free_name(str(getattr(y, "name", None) or "y"), frame.columns)
        parts = [frame.reset_index(drop=True), targets.rename(name)]
        own: dict[str, Any] = dict.fromkeys(NOT_HERE) | {"test_size": 0}
        if sample_weight is not None:
            weight: str | int = files.free_name("sample_weight", [*frame.columns, name])
            if isinstance(name, int):
                weight, parts[1].name = name, name + 1
            parts.insert(1, _as_weights(sample_weight, len(frame)).rename(weight))
            own["weight_column"] = str(weight)
        own["data"] = pd.concat(parts, axis=1)

        settings = train_dnn.Settings(**self._settings() | own)
        data = normalize.prepare(train_dnn.with_recipe(settings))
        extremes = [extreme.describe(data.encoder.target) for extreme in data.extremes]
        for note in [*data.table.notes, *extremes]:
            warnings.warn(note, stacklevel=2)
        host.claim_tensorflow()
        plans = train_dnn.plan_teams(settings, data)
        outcome = ensemble.fit_and_try(train_dnn.fit_team, plans, data)
        self.config_ = scores.configuration(plans, data, typed(settings))
        self.metrics_ = scores.of_network(outcome, data, interrupted=False)
        # Saving exports the networks to ONNX, which unlike TensorFlow still runs after a fork.
        with TemporaryDirectory() as run:
            runs.finish(Path(run), outcome.model, self.metrics_)
            self.model_ = rowfit.load(run)
        self._fitted = data, outcome
        return self

    def _settings(self) -> dict[str, Any]:
        settings = self.get_params()
        if (state := settings.pop("random_state")) is not None:
            is_number = isinstance(state, Integral)
            seed = int(state if is_number else validation.check_random_state(state).randint(2**31))
            require(
                settings["seed"] in (DEFAULTS["seed"], seed), "Give seed or random_state, not both."
            )
            settings["seed"] = seed
        return settings

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds neither the table nor TensorFlow's networks."""
        return {name: value for name, value in super().__getstate__().items() if name != "_fitted"}

    def predict(self, X: Any) -> np.ndarray:
        """One number a row. Cautions are about intervals, so it gives none."""
        frame = self._new_rows(X)
        table, _ = self.model_.read(frame)
        columns, _ = self.model_.predict_table(table, COVERAGE)
        return columns["prediction"].copy()

    def predict_interval(
        self, X: Any, coverage: float = COVERAGE, cautions: bool = False
    ) -> pd.DataFrame:
        """The columns prediction, lower and upper, as `model_.predict` gives them."""
        frame = self._new_rows(X)
        return self.model_.predict(frame, coverage, cautions)

    def _new_rows(self, X: Any) -> pd.DataFrame:
        """Columns go by name if they have one both here and in training."""
        validation.check_is_fitted(self)
        frame = _as_frame(X, least_rows=0)
        if hasattr(self, "feature_names_in_") and frames.is_frame(X):
            return frame
        validation.validate_data(self, frame.to_numpy(), reset=False, skip_check_array=True)
        return frame.set_axis(getattr(self, "feature_names_in_", frame.columns), axis=1)

    def save(self, folder: str | Path) -> Path:
        """Write a run folder, with its report, for `rowfit.load` and predict.py."""
        validation.check_is_fitted(self)
        run = Path(folder)
        # A Mac's Finder leaves a hidden file in a folder that it has only shown.
        is_free = not run.exists() or (run.is_dir() and not any(run.glob("[!.]*")))
        require(is_free, f"{run} exists already, and a run never overwrites anything.")
        files.write_json(run / "config.json", self.config_)
        runs.finish(run, self.model_, self.metrics_)
        if runs.needs_tensorflow(run):
            warnings.warn(runs.export_note(run), stacklevel=2)
        try:
            require(hasattr(self, "_fitted"), "A pickle doesn't hold the rows that it is made of.")
            host.claim_tensorflow()
            data, outcome = self._fitted
            documents.write_all(Saved(run, data, self.config_, outcome, dict(self.metrics_)))
        except Exception as error:
            warnings.warn(f"The model is saved, but no report. {error}", stacklevel=2)
        return run

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


# scikit-learn finds an estimator's settings in this signature, and help() shows it.
Regressor.__init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    + [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=v) for k, v in DEFAULTS.items()]
)


def _as_frame(X: Any, least_rows: int) -> pd.DataFrame:
    if frames.is_frame(X):
        frame = frames.to_pandas(X)
        if list(frame.columns) == list(range(frame.shape[1])):  # pandas' way to have no names
            return frame
        # scikit-learn takes only strings for names, but years are names too.
        return frame.set_axis([str(name) for name in frame.columns], axis=1)
    X = np.array(X, dtype=object) if isinstance(X, list) else X  # Or numbers would become text.
    array = validation.check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows
    )
    return pd.DataFrame(array).infer_objects()


def _as_targets(y: Any) -> pd.Series:
    if not isinstance(y, pd.Series):
        y = pd.Series(validation.column_or_1d(y, warn=True))
    y = y.reset_index(drop=True).infer_objects()
    if isinstance(y.dtype, pd.CategoricalDtype):
        y = y.astype(object).infer_objects()
    return y.astype(float) if y.dtype.kind == "b" else y


def _as_weights(weights: Any, rows: int) -> pd.Series:
    array = np.full(rows, weights, float) if np.isscalar(weights) else np.asarray(weights, float)
    require(
        array.shape == (rows,), f"sample_weight needs one number for each of the {rows:,} rows."
    )
    return pd.Series(array)
