"""Other regressors, each at its defaults. It imports no rowfit, so any Python can run it."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

TIME_LIMITS = {"AutoGluon": 60, "AutoGluon 30 s": 30, "AutoGluon 5 s": 5}
NAMES = ["CatBoost", *TIME_LIMITS, "LightGBM", "RealMLP", "scikit-learn MLP"]


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def predict(
    name: str, train: pd.DataFrame, test: pd.DataFrame, **changes: Any
) -> tuple[np.ndarray, float]:
    """Predictions, and the time from the table in memory to the fitted model."""
    x = pd.concat([train, test], ignore_index=True).iloc[:, :-1]
    y = train.iloc[:, -1].to_numpy(float)
    text = [column for column in x if not pd.api.types.is_numeric_dtype(x[column])]
    x[text] = x[text].fillna("blank").astype("category")
    if name in ("scikit-learn MLP", "RealMLP"):  # These take no blanks.
        x = x.fillna(train.median(numeric_only=True))
    model = build(name, text)
    if changes:
        model.set_params(**changes)
    started = time.perf_counter()
    model.fit(x[: len(y)], y)
    seconds = time.perf_counter() - started
    return np.ravel(model.predict(x[len(y) :])), seconds


def predict_in(
    python: Path, name: str, train: pd.DataFrame, test: pd.DataFrame
) -> tuple[np.ndarray, float]:
    """The same in another environment, for a peer that can't be installed beside rowfit."""
    with TemporaryDirectory() as scratch:
        train.to_csv(Path(scratch, "train.csv"), index=False)
        test.to_csv(Path(scratch, "test.csv"), index=False)
        subprocess.run([python.absolute(), "-P", __file__, name], cwd=scratch, check=True)
        prediction, seconds = json.loads(Path(scratch, "result.json").read_bytes())
    return np.array(prediction), seconds


class AutoGluon:
    """At its defaults, but for a time limit."""

    def __init__(self, seconds: int) -> None:
        from autogluon.tabular import TabularPredictor

        self.predictor, self.seconds = TabularPredictor, seconds

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> None:
        self.folder = TemporaryDirectory()
        label = max(x.columns, key=len) + " (target)"  # longer than any column's name
        text = dict.fromkeys(x.select_dtypes("category"), object)  # Only then does it read words.
        self.model = self.predictor(label, "regression", path=self.folder.name, verbosity=0)
        self.model.fit(x.astype(text).assign(**{label: y}), time_limit=self.seconds)

    def predict(self, x: pd.DataFrame) -> pd.Series:
        return self.model.predict(x.astype(dict.fromkeys(x.select_dtypes("category"), object)))


def build(name: str, text: list[Any]) -> Any:
    if name == "CatBoost":
        from catboost import CatBoostRegressor

        return CatBoostRegressor(cat_features=text or None, verbose=0, allow_writing_files=False)
    if name in TIME_LIMITS:
        return AutoGluon(TIME_LIMITS[name])
    if name == "LightGBM":
        from lightgbm import LGBMRegressor

        return LGBMRegressor(verbose=-1)
    if name == "RealMLP":
        from pytabkit import RealMLP_TD_Regressor

        return RealMLP_TD_Regressor(device="cpu", random_state=0)
    from sklearn import compose, neural_network, pipeline, preprocessing

    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    inputs = compose.make_column_transformer(
        (one_hot, text), remainder=preprocessing.StandardScaler()
    )
    network = pipeline.make_pipeline(inputs, neural_network.MLPRegressor(random_state=0))
    return compose.TransformedTargetRegressor(network, transformer=preprocessing.StandardScaler())


if __name__ == "__main__":
    values, taken = predict(sys.argv[1], read(Path("train.csv")), read(Path("test.csv")))
    Path("result.json").write_text(json.dumps([values.tolist(), taken]), encoding="utf-8")
