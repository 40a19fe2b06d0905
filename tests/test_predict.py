import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import normalize
import predict
import rowfit
import train_dnn
import train_linear
from conftest import ROOT, metrics, script, table, wavy, without_tensorflow
from rowfit.errors import InputError
from rowfit.learn import intervals


def sales(rows, seed):
    rng, columns = np.random.default_rng(seed), wavy(rows, seed)
    kind = rng.choice(["NA", "북쪽", "south"], rows)
    return pd.DataFrame(
        {
            "id": [f"{7_654_000 + n}" for n in range(rows)],
            "secret": rng.choice(["hush-one", "hush-two"], rows),
            "a $": columns["a"],
            "b": columns["b"],
            "kind": kind,
            "day": pd.date_range("2020-01-01", periods=rows).strftime("%d/%m/%Y"),
            "y": columns["y"] + (kind == "NA"),
        }
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "房价 [모델] 100%"
    folder.mkdir()
    sales(500, 0).to_csv(folder / "sales.csv", index=False)
    settings = train_dnn.Settings(
        data=folder / "sales.csv", drop=("secret",), out=folder, teams=("plain",)
    )
    return Path(shutil.move(train_dnn.train(settings), folder / "moved elsewhere"))


def predicted(text, **options):
    Path("new.csv").write_text(text, encoding="utf-8")
    predict.predict(predict.Settings(Path("new.csv"), Path("p.csv"), **options))
    with Path("p.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_moved_run_gives_one_answer_alone_in_a_batch_and_in_a_new_process(run):
    new, model = sales(40, 1), rowfit.load(run)
    batch = model.predict(new)
    alone = pd.concat([model.predict(new[i : i + 1]) for i in range(40)])
    assert alone.to_numpy() == pytest.approx(batch.to_numpy(), abs=1e-5)
    new.iloc[::-1, ::-1].to_csv("new.csv", index=False)
    done = script("scripts/predict.py", "--data", "new.csv", "--output", "p.csv", "--run", run)
    assert (done.returncode, done.stderr) == (0, "")
    assert pd.read_csv("p.csv").iloc[::-1, -3:].to_numpy() == pytest.approx(
        batch.to_numpy(), abs=1e-5
    )
    error = np.sqrt(np.mean((batch.prediction - new.y) ** 2))
    assert error < 0.4
    assert float(re.search(r"target: RMSE ([\d.]+)", done.stdout)[1]) == pytest.approx(error, 1e-4)
    assert model.predict(new[:0]).shape == (0, 3)


def test_cells_stay_as_typed_except_for_formulas(run, capsys):
    header = "prediction,kind,a $,b,day,=note"
    rows = predicted(
        f'{header}\n007,NA,-1.50,,01/02/2020,=1+1\n-x,mars,9,-1e0,02/02/2020,"a, ""b"""\n', run=run
    )
    assert [row[:6] for row in rows] == [
        ["prediction", "kind", "a $", "b", "day", "'=note"],
        ["007", "NA", "-1.50", "", "01/02/2020", "'=1+1"],
        ["'-x", "mars", "9", "-1e0", "02/02/2020", 'a, "b"'],
    ]
    assert rows[0][6:] == ["prediction_2", "lower", "upper"]
    assert all(float(row[7]) < float(row[6]) < float(row[8]) for row in rows[1:])
    assert "1 row(s) lie outside" in capsys.readouterr().out


def test_a_program_is_warned_of_a_cell_that_cannot_be_read(run):
    rows = sales(9, 1).astype({"b": object})
    rows.loc[3, "b"] = "about 2"
    with pytest.warns(UserWarning, match="'about 2'"):
        assert rowfit.load(run).predict(rows).notna().all(axis=None)


def test_missing_columns_are_named_and_inputs_are_protected(run):
    with pytest.raises(InputError, match="missing: 'b', 'day'"):
        predicted("a $,kind\n1,NA\n", run=run)
    assert not Path("p.csv").exists()
    for output in (Path("new.csv"), run / "model.json", run.parent / "sales.csv"):
        with pytest.raises(InputError, match="is an input"):
            predict.predict(predict.Settings(Path("new.csv"), output, run))


def test_a_run_keeps_no_dropped_column_or_identifier(run):
    stored = b"".join(path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert b"south" in stored
    assert b"hush" not in stored and b"7654001" not in stored
    assert {feature.column for feature in rowfit.load(run).encoder.features} == {
        "a $",
        "b",
        "kind",
        "day",
    }


def test_the_newest_finished_run_that_suits_the_columns_is_used(capsys):
    def line(**columns):
        return train_linear.train(train_linear.Settings(data=table(**columns)))

    line(a=[1, 2, 3, 4], y=[1, 2, 3, 4])
    wanted = line(a=[1, 2, 3, 4], y=[2, 4, 6, 8])
    (line(a=[1, 2, 3, 4], y=[3, 6, 9, 12]) / "metrics.json").unlink()  # as if killed
    line(b=[1, 2, 3, 4], y=[4, 8, 12, 16])
    assert float(predicted("a\n10\n")[1][1]) == pytest.approx(20)
    assert wanted.name in capsys.readouterr().out.split("Run ")[-1]
    with pytest.raises(InputError, match="missing: 'b'"):
        predicted("c\n10\n")


def test_a_headerless_linear_model_goes_by_position_and_needs_no_tensorflow():
    Path("t.txt").write_text("12 1 1\n22 2 1\n15 1 2.5\n34 3 2\n")
    run = train_linear.train(train_linear.Settings(data=Path("t.txt"), target="column_1"))
    assert metrics(run)["coefficients"] == pytest.approx({"column_2": 10, "column_3": 2})
    assert float(predicted("5,3\n")[1][2]) == pytest.approx(56)
    assert float(predicted("0,5,3\n")[1][3]) == pytest.approx(56)
    with pytest.raises(InputError, match="by position"):
        predicted("1,2,3,4\n")
    Path("new.csv").write_text("5,3\n")
    done = script(
        "scripts/predict.py", "--data", "new.csv", "--output", "p.csv", env=without_tensorflow()
    )
    assert (done.returncode, done.stderr) == (0, "")


@given(st.integers(19, 200), st.sampled_from([0.5, 0.8, 0.9, 0.95]))
def test_a_new_uniform_score_is_covered_as_often_as_asked(count, coverage):
    expected_order_statistics = np.arange(1, count + 1) / (count + 1)
    assert intervals.half_width(expected_order_statistics, coverage) == pytest.approx(coverage)


def test_too_few_scores_for_the_coverage_widen_the_interval():
    assert intervals.half_width(np.ones(4), 0.99) == pytest.approx(4.604, abs=1e-3)  # Student's t


@pytest.mark.parametrize("kind", ["network", "linear"])
def test_runs_saved_in_format_1_keep_opening(kind):
    saved = ROOT / "tests/saved/1"
    expected = pd.read_csv(saved / f"{kind}.csv")
    got = rowfit.load(saved / kind).predict(expected)
    assert got.to_numpy() == pytest.approx(expected[list(got)].to_numpy(), abs=1e-4)


def test_a_scaled_table_saved_in_format_1_keeps_opening():
    saved = ROOT / "tests/saved/1"
    data, expected = (
        normalize.load(normalize.Settings(out=saved)),
        pd.read_csv(saved / "scaled.csv"),
    )
    assert np.column_stack([data.x, data.y]) == pytest.approx(expected.iloc[:, :-1].to_numpy())
    assert (data.split.validation == (expected.split == "validation")).all()
