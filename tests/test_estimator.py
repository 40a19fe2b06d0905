import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rowfit
import train_dnn
from conftest import ROOT, python, table, wavy
from rowfit import Regressor
from rowfit.errors import InputError

QUICK = {"recipe": "adam", "steps": 150, "learning_rate": 0.03, "pauses": 1}


def every_dtype(rows, seed):
    rng, columns = np.random.default_rng(seed), wavy(rows, seed)
    kind, count, on = rng.choice(list("pqr"), rows), rng.integers(5, size=rows), rng.random(rows)
    x = pd.DataFrame(
        {
            "a": columns["a"],
            "b": pd.array(columns["b"], "Float32"),
            "kind": pd.Categorical(kind),
            "code": pd.Categorical(count * 7 % 5),
            "count": pd.Series(count, dtype="Int64").mask(on < 0.1),
            "on": pd.Series(on > 0.5, dtype="boolean").mask(on < 0.05),
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.random(rows), "D"),
            "word": pd.Series(rng.choice(["u", "v", None], rows), dtype=object),
            "remark": pd.Series([f"note {seed} {i}" for i in range(rows)], dtype="string"),
            "empty": None,
        }
    )
    y = columns["y"] + 2 * (kind == "q") + (on > 0.5)
    return x.set_axis(rng.permutation(rows) + 1000), y


def test_any_dtypes_quietly_and_through_pickle_and_a_folder(capfd):
    (x, y), (new, actual) = every_dtype(800, 0), every_dtype(200, 1)
    with warnings.catch_warnings(action="error"):
        fitted = Regressor().fit(x, y)
        predicted = fitted.predict(new)
    assert capfd.readouterr() == ("", "") and not list(Path().iterdir())
    assert predicted.shape == (200,) and (predicted - actual).std() < 0.3
    assert fitted.model_.encoder.kinds == {
        **dict.fromkeys(["a", "b", "count", "y"], "number"),
        **dict.fromkeys(["kind", "code", "on", "word"], "category"),
        "day": "date",
    }
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fitted))))
    assert (copy.predict(new.iloc[:, ::-1]) == predicted).all()
    interval = fitted.predict_interval(new)
    assert interval.index.equals(new.index)
    exported = rowfit.load(copy.save("saved")).predict(new)  # ONNX rounds differently.
    assert exported.to_numpy() == pytest.approx(interval.to_numpy(), abs=1e-5)
    with pytest.raises(InputError, match="exists already"):
        fitted.save("saved")


def test_it_gives_the_results_of_train_dnn():
    rows = pd.DataFrame(wavy()).round(6).assign(kind=list("pqr") * 200)[["kind", "a", "b", "y"]]
    run = train_dnn.train(train_dnn.Settings(data=table(**rows), test_size=0))
    fitted = Regressor().fit(rows.iloc[:, :-1], rows.y)
    assert rowfit.load(fitted.save("saved")).predict(rows).equals(rowfit.load(run).predict(rows))


def test_pipelines_searches_and_clones():
    rows = pd.DataFrame(wavy())
    x, y = rows[["a", "b"]].to_numpy(), rows.y.to_numpy()
    assert (
        cross_val_score(make_pipeline(StandardScaler(), Regressor(**QUICK)), x, y, cv=2).min() > 0.6
    )
    search = GridSearchCV(Regressor(**QUICK), {"hidden_units": [1, (16, 16)]}, cv=2).fit(x, y)
    assert search.best_params_ == {"hidden_units": (16, 16)}
    assert repr(clone(Regressor(steps=5))) == "Regressor(steps=5)"
    with pytest.raises(TypeError, match="stepps"):
        Regressor(stepps=5)


@parametrize_with_checks([Regressor(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_host_programs_settings_stay():
    program = f"""
import os, logging, warnings
warnings.filterwarnings("ignore", ".*unlike training")
before = dict(os.environ)
import pandas, rowfit
from rowfit import Regressor
rows = pandas.read_csv({str(ROOT / "tests/saved/1/network.csv")!r})
rowfit.load({str(ROOT / "tests/saved/1/network")!r}).predict(rows)
Regressor(recipe="adam", steps=5).fit(rows[["prediction"]], rows["upper"])
changed = {{k for k, _ in before.items() ^ os.environ.items() if not k.startswith("KMP_")}}
print(changed, logging.getLogger("tensorflow").level <= logging.WARNING)
"""
    assert python("-c", program, KERAS_BACKEND="jax").strip() == "set() True"
