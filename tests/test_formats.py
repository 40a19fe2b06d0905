"""What each stored format saved must keep opening. The files in saved/ are never made again."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import normalize
import rowfit
import train_dnn
from conftest import ROOT, metrics
from rowfit.runs import records
from rowfit.support.files import FORMAT_VERSION

SAVED = ROOT / "tests/saved"
VERSIONS = [str(version) for version in range(1, FORMAT_VERSION + 1)]
RUNS = [f"{version}/{kind}" for version in VERSIONS for kind in ("network", "linear")]
RUNS += ["3/forecast"]


@pytest.mark.parametrize("run", RUNS)
def test_a_run_predicts_as_it_did_and_is_explained(run):
    expected, model = pd.read_csv(SAVED / f"{run}.csv"), rowfit.load(SAVED / run)
    got = model.predict(expected)
    assert got.to_numpy() == pytest.approx(expected[list(got)].to_numpy(), abs=1e-4)
    explained = model.explain(expected)
    assert explained.sum(axis=1).to_numpy() == pytest.approx(expected.prediction, abs=1e-4)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_scaled_table_opens_and_trains(version):
    out = shutil.copytree(SAVED / version, "out")
    data, expected = normalize.load(normalize.Settings()), pd.read_csv(f"{out}/scaled.csv")
    assert np.column_stack([data.x, data.y]) == pytest.approx(expected.iloc[:, :-1].to_numpy())
    assert (data.split.validation == (expected.split == "validation")).all()

    assert json.loads((SAVED / version / "scaled.json").read_bytes())["format_version"] == int(
        version
    )
    scores = metrics(train_dnn.train(train_dnn.Settings(steps=100)))
    assert scores["validation_rmse"] < 0.9 * scores["mean_baseline_rmse"]


def test_the_newest_formats_files_hold_every_kind_of_record():
    files = (SAVED / VERSIONS[-1]).rglob("*.json")
    found = {
        tag for file in files for tag in re.findall(r'"type": "(\w+)"', file.read_text("utf-8"))
    }
    assert records.TAGS.keys() - found == set()
