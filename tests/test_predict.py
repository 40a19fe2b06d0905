import csv
import re
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import predict
import rowfit
import train_dnn
import train_linear
from conftest import metrics, script, table, wavy, without_tensorflow
from rowfit.errors import InputError
from rowfit.model import intervals
from rowfit.support import files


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
    assert pd.read_csv("p.csv").iloc[::-1, -4:-1].to_numpy() == pytest.approx(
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
    assert rows[0][6:] == ["prediction_2", "lower", "upper", "caution"]
    assert all(float(row[7]) < float(row[6]) < float(row[8]) for row in rows[1:])
    assert [row[9] for row in rows[1:]] == ["b: blank", "a $: out of range; kind: new"]
    assert "2 row(s) are unlike training's" in capsys.readouterr().out


def test_a_program_is_warned_of_a_cell_that_cannot_be_read(run):
    rows = sales(9, 1).astype({"b": object})
    rows.loc[3, "b"] = "about 2"
    with pytest.warns(UserWarning, match="'about 2'"):
        assert rowfit.load(run).predict(rows).notna().all(axis=None)


def test_a_path_a_dict_and_a_list_of_dicts_are_rows_too(run):
    new, model = sales(3, 1).assign(remark=["near St. Mary", None, "x"]), rowfit.load(run)
    new.to_csv("new.csv", index=False)
    expected = model.predict(new).to_numpy()
    for rows in ("new.csv", Path("new.csv"), new.to_dict("list"), new.to_dict("records")):
        assert model.predict(rows).to_numpy() == pytest.approx(expected)
    assert model.predict(new.iloc[0].to_dict()).to_numpy() == pytest.approx(expected[:1])
    for wrong in (None, 7, [1, 2], new.to_numpy(), {"b": [1], "kind": [1, 2]}, "absent.csv"):
        with pytest.raises(InputError):
            model.predict(wrong)


SPELLINGS = {  # for each column, cells that training never saw in this form, and their meaning
    "disk": [("1 TB", "1000 GB"), ("512GB", "512 GB"), (64, "64 GB"), (None, "")],
    "rent": [("$1,234", "$1234"), ("USD 1.5k", "$1500"), (1.234, "$1.2340"), (-999, "-999")],
    "share": [("12%", "12%"), (35, "35%"), ("0.5 %", "0.5%")],
    "pool": [("None", "None"), ("SMALL", "Small"), ("NA", "NA")],
    "garden": [(1, "yes"), (False, "no"), ("TRUE", "yes")],
    "day": [
        ("02/03/2021", "2021-03-02"),
        (datetime(2021, 5, 6), "2021-05-06"),
        (20210708, "2021-07-08"),
    ],
}


@pytest.fixture(scope="module")
def with_units(tmp_path_factory):
    rng = np.random.default_rng(0)
    numbers = rng.integers(10, 900, (4, 200))
    rows = {
        "disk": [f"{n} GB" for n in numbers[0]],
        "rent": [f"${3 * n:,}" if n > 60 else "-999" for n in numbers[1]],
        "share": [f"{n / 10}%" for n in numbers[2]],
        "pool": rng.choice(["None", "Small", "Large"], 200),
        "garden": rng.choice(["yes", "no"], 200),
        "day": pd.date_range("2021-01-01", periods=200).strftime("%d/%m/%Y"),
        "y": numbers.sum(axis=0),
    }
    folder = tmp_path_factory.mktemp("units")
    settings = train_linear.Settings(data=table(folder / "t.csv", **rows), out=folder)
    return rowfit.load(train_linear.train(settings)), folder


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(*map(st.sampled_from, SPELLINGS.values())), min_size=1, max_size=5))
def test_a_row_gets_one_answer_alone_in_any_batch_and_from_any_source(with_units, pairs):
    model, folder = with_units
    typed, meant = (
        pd.DataFrame(
            [[cell[side] for cell in row] for row in pairs], columns=list(SPELLINGS), dtype=object
        )
        for side in (0, 1)
    )
    expected = model.predict(meant).to_numpy()
    typed.to_csv(folder / "new.csv", index=False)
    typed.to_excel(folder / "new.xlsx", index=False)
    for source in (typed, folder / "new.csv", folder / "new.xlsx"):
        assert model.predict(source).to_numpy() == pytest.approx(expected)
    for i, row in enumerate(typed.to_dict("records")):
        assert model.predict(row).to_numpy()[0] == pytest.approx(expected[i])


def test_a_level_that_pandas_takes_for_a_blank_keeps_its_meaning():
    path = table(pool=["None", "Large", "Large"] * 9, y=[100, 200, 202] * 9)
    model = rowfit.load(train_linear.train(train_linear.Settings(data=path)))
    assert model.predict(pd.read_csv(path)).prediction[0] == pytest.approx(100)


@pytest.mark.parametrize("units", ["kg,", "[kg],[-]", "(1000 t),text", "m2,", "-,"])
@pytest.mark.parametrize("count", [1, 5])
def test_a_row_of_units_gets_no_prediction(units, count):
    train_linear.train(train_linear.Settings(data=table(a=[1, 2, 3, 5], y=[2, 4, 6, 10])))
    rows = predicted(f"a,name\n{units}\n" + "3,x\n" * count)
    assert [float(row[2]) for row in rows[1:]] == pytest.approx([6] * count)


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


def test_a_lacking_target_and_a_finished_run_come_first_and_a_better_run_is_named(capsys):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    path = table(a=a, b=b, rent=a - b, price=a + 3 * b + rng.normal(0, 0.1, 200))

    def line(target, *features, **more):
        settings = train_linear.Settings(data=path, target=target, features=features, **more)
        return train_linear.train(settings)

    def chosen(text):
        capsys.readouterr()
        predicted(text)
        return (said := capsys.readouterr().out).split()[1], said

    good, poor, cut_short = (
        line("price", "a", "b", name="both: a/b"),
        line("price", "a"),
        line("price", "b"),
    )
    files.write_json(cut_short / "metrics.json", metrics(cut_short) | {"interrupted": True})
    rent = line("rent", "a", "b")
    assert good.name.endswith("_linear_both_a_b")
    assert chosen("a,b\n1,2\n")[0] == chosen("a,b,rent,price\n1,2,3,4\n")[0] == str(rent)
    run, said = chosen("a,b,rent\n1,2,3\n")
    assert run == str(poor) and f"add --run {good}" in said
    assert "clearly better" not in chosen("a\n1\n")[1]
    assert chosen("b\n1\n")[0] == str(cut_short)
