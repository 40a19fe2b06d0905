import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
from rowfit.errors import Caution, InputError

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


def in_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def in_polars(frame):
    return pl.from_pandas(frame)


@pytest.mark.parametrize("convert", [in_arrow, in_polars])
def test_polars_and_arrow_frames_go_by_name(convert):
    x, y = every_dtype(200, 0)
    x = x.astype({"code": int})  # Polars has categories only of text.
    with_pandas = Regressor(**QUICK).fit(x, y)
    expected, shuffled = with_pandas.predict(x), convert(x.iloc[:, ::-1])
    theirs = convert(pd.DataFrame({"y": y}))["y"]
    fitted = Regressor(**QUICK).fit(convert(x), theirs)
    assert list(fitted.feature_names_in_) == list(x)
    for regressor in (with_pandas, fitted):
        assert (regressor.predict(shuffled) == expected).all()
        assert (regressor.predict(x.iloc[:, ::-1]) == expected).all()
    assert (fitted.model_.predict(shuffled).prediction == expected).all()
    explained = fitted.model_.explain(shuffled[:2])
    assert explained.sum(axis=1).to_numpy() == pytest.approx(expected[:2], abs=1e-4)
    with pytest.raises(InputError, match="missing: 'a'"):
        fitted.predict(convert(x.drop(columns="a")))
    with pytest.raises(InputError, match="takes a DataFrame"):
        fitted.model_.predict(theirs)

    settings = train_dnn.Settings(data=convert(x.assign(y=y)), test_size=0, **QUICK)
    assert (rowfit.load(train_dnn.train(settings)).predict(x).prediction.array == expected).all()


@pytest.mark.parametrize("names", [[2019, 2020], [0, 1], [1, 0], ["a", 7]])
def test_whole_numbers_are_names_too(names):
    rows = pd.DataFrame(wavy())
    x = rows[["a", "b"]].set_axis(names, axis=1)
    fitted = Regressor(**QUICK).fit(x, rows.y)
    expected = fitted.predict(x)
    assert (fitted.predict(x[names[::-1]]) == expected).all()
    assert (fitted.model_.predict(x[names[::-1]]).prediction == expected).all()
    with warnings.catch_warnings(action="ignore"):  # that the array has no names
        assert (fitted.predict(x.to_numpy()) == expected).all()


def test_fit_warns_of_what_the_reader_assumed():
    rows = pd.DataFrame(wavy())
    x = rows[["a"]].assign(b=rows.b.map("{:.2f}".format).str.replace(".", ","))
    with pytest.warns(UserWarning, match="decimal comma"):
        Regressor(**QUICK).fit(x, rows.y)


def test_predict_never_turns_off_another_threads_cautions():
    monkeypatch = pytest.MonkeyPatch()
    rows, far = pd.DataFrame(wavy()), pd.DataFrame({"a": [50.0], "b": [0.0]})
    fitted = Regressor(**QUICK).fit(rows[["a", "b"]], rows.y)
    predict_table = type(fitted.model_).predict_table

    def meanwhile(*arguments):
        monkeypatch.undo()
        with ThreadPoolExecutor(1) as pool, pytest.raises(Caution):
            pool.submit(fitted.predict_interval, far).result()
        return predict_table(*arguments)

    monkeypatch.setattr(type(fitted.model_), "predict_table", meanwhile)
    with warnings.catch_warnings(action="error", category=Caution):
        assert fitted.predict(far).shape == (1,)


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


# As with scikit-learn's own networks, a repeated row changes the batches and a weight doesn't.
UNEQUAL = {"check_sample_weight_equivalence_on_dense_data": "training is stochastic"}


@parametrize_with_checks([Regressor(**QUICK)], expected_failed_checks=lambda _: UNEQUAL)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


HOST = """
import gc, logging, multiprocessing, os, pickle, sys, warnings
warnings.filterwarnings("ignore", ".*unlike training|.*fork")
before = dict(os.environ)
import matplotlib, pandas, rowfit, train_dnn
from rowfit import Regressor

def state():
    loggers = map(logging.getLogger, ["", "tf2onnx", "matplotlib.font_manager"])
    levels = [(log.level, log.handlers[:]) for log in loggers]
    start_method = multiprocessing.get_start_method(allow_none=True)
    return dict(matplotlib.rcParams.copy()), levels, gc.get_threshold(), start_method

matplotlib.use("agg")
matplotlib.rcParams["font.size"] = 14
found = state()
rows = pandas.read_csv(sys.argv[1] + ".csv")
rowfit.load(sys.argv[1]).predict(rows)
x, y = rows[["prediction"]], rows["upper"]
fitted = Regressor(recipe="adam", steps=5).fit(x, y)
more = pandas.concat([x.assign(y=y + n) for n in range(9)])
run = train_dnn.train(train_dnn.Settings(data=more, recipe="adam", steps=5))
sys.modules["tf2onnx.convert"] = None  # so that this one is kept as a SavedModel
Regressor(recipe="adam", steps=5).fit(x, y)
assert (run / "report.png").exists() and state() == found
changed = {k for k, _ in before.items() ^ os.environ.items() if not k.startswith("KMP_")}
assert not changed and logging.getLogger("tensorflow").level <= logging.WARNING

def inherited():
    return fitted.predict(x)

if hasattr(os, "fork") and sys.platform != "darwin":
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(inherited).get(60) == fitted.predict(x)).all()
        assert (pool.apply_async(fitted.predict, [x]).get(60) == fitted.predict(x)).all()
        try:
            pool.apply_async(fitted.fit, [x, y]).get(60)
            sys.exit("A fork was allowed to train.")
        except ValueError as error:
            assert "spawn" in str(error)
"""


def test_the_host_programs_settings_stay_and_its_forks_predict():
    python("-c", HOST, ROOT / "tests/saved/1/network", KERAS_BACKEND="not_installed")


def test_only_rowfits_own_retracing_goes_unreported(caplog):
    from rowfit.support.backend import tf

    for n in range(6):
        tf.function(lambda x: x + 1, autograph=False)(n)
    assert "retracing" in caplog.text
