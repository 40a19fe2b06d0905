import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import normalize
from conftest import ROOT, SHARED, needs_shared, table, wavy
from normalize import Settings, prepare
from rowfit.errors import InputError
from rowfit.model import unfamiliar
from rowfit.prepare import split
from rowfit.table import Reading, open_sheet

UNSPLIT = {"validation_size": 0, "test_size": 0}


def columns(data):
    return {column.name: column.kind for column in data.encoder.columns}


def test_the_bundled_table_has_its_published_sums():
    housing = pd.read_csv(ROOT / "data/california_housing.csv")
    sums = housing[["total_rooms", "households", "median_house_value"]].sum().tolist()
    assert (len(housing), sums) == (20_640, [54_402_150, 10_310_499, 4_269_504_061])


def test_the_scaled_table_is_fitted_on_training_rows_and_keeps_the_target():
    normalize.normalize(Settings(scaling="linear", validation_size=5000, test_size=3640))
    scaled, source = pd.read_csv("out/scaled.csv"), pd.read_csv(normalize.HOUSING)
    train = scaled.split == "train"
    assert scaled.split.value_counts().to_dict() == {
        "train": 12000,
        "validation": 5000,
        "test": 3640,
    }
    assert (scaled.median_house_value == source.median_house_value).all()
    ratio = source.total_rooms / source.population
    expected = 2 * (ratio - ratio[train].min()) / np.ptp(ratio[train]) - 1
    assert scaled.rooms_per_person.to_numpy() == pytest.approx(expected)
    assert abs(source.longitude[train].mean() - source.longitude[~train].mean()) < 0.1


def test_held_out_rows_do_not_inform_the_encoding():
    rows = wavy() | {"shop": [f"s{i % 60}" for i in range(600)]}
    before = prepare(Settings(data=table(**rows), target="y"))
    rows["a"], rows["y"] = (np.where(before.split.train, rows[n], 1e6 + rows[n]) for n in "ay")
    after = prepare(Settings(data=table(**rows), target="y"))
    assert after.encoder == before.encoder
    assert (after.x[after.split.train] == before.x[before.split.train]).all()


def test_later_steps_use_the_saved_table_until_its_source_changes(capsys):
    made = normalize.normalize(Settings(data=table(**wavy()), scaling="z-score"))
    loaded = normalize.load(Settings())
    assert "table.csv" in capsys.readouterr().out.splitlines()[-1]
    assert (loaded.x == made.x).all() and (loaded.split.blocks == made.split.blocks).all()
    assert loaded.encoder == made.encoder

    before = Path("out/scaled.csv").read_bytes()
    assert not normalize.load(Settings(test_size=0)).split.test.any()
    assert Path("out/scaled.csv").read_bytes() == before

    table(**wavy(rows=100))
    again = normalize.load(Settings())
    assert (len(again.y), again.request.scaling) == (100, "z-score")
    Path("table.csv").unlink()
    assert len(normalize.load(Settings()).y) == 100


def test_a_damaged_or_newer_scaled_table_is_refused():
    normalize.normalize(Settings(data=table(**wavy())))
    Path("out/scaled.csv").write_text("a,b,y,split\n1,2,3,train\n")
    with pytest.raises(InputError, match="no longer matches"):
        normalize.load(Settings())
    Path("out/scaled.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer rowfit"):
        normalize.load(Settings())


@pytest.mark.parametrize("locked", ["scaled.csv", "scaled.json"])
def test_a_failed_replace_never_pairs_one_tables_rows_with_anothers_scaling(locked, monkeypatch):
    before, replace = normalize.normalize(Settings(data=table(**wavy()))), Path.replace

    def refuse(scratch, path):
        if path.name == locked:
            raise PermissionError("open in Excel")
        replace(scratch, path)

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(InputError, match="Could not write"):
        normalize.normalize(Settings(data=Path("table.csv"), scaling="z-score"))
    if locked == "scaled.csv":
        assert normalize.load(Settings()).encoder == before.encoder
    else:
        with pytest.raises(InputError, match="no longer matches"):
            normalize.load(Settings())


def test_a_users_split_column_survives_and_an_input_is_never_overwritten():
    rows = wavy()
    normalize.normalize(Settings(data=table(split=rows["a"], y=rows["y"])))
    assert list(pd.read_csv("out/scaled.csv")) == ["split", "y", "split_2"]
    with pytest.raises(InputError, match="is an input"):
        normalize.normalize(Settings(data=Path("out/scaled.csv"), target="y"))


def test_each_kind_of_column_is_recognised():
    n, rng = 200, np.random.default_rng(0)
    path = table(
        **{"": range(n), "OrderID": range(n), "shop_id": rng.integers(5, size=n)},
        year=range(1800, 2000),
        uv_index=rng.integers(10, size=n),
        paid=rng.integers(2, size=n),
        remark=[f"note {i}" for i in range(n)],
        same=7,
        region=rng.choice(["NA", "None", "EU"], n),
        day=pd.date_range("2020-01-01", periods=n),
        zip=rng.choice([10115, 80331], n),
        y=np.where(np.arange(n) < 3, np.nan, rng.random(n)),
    )
    data = prepare(Settings(data=path, categorical=("zip",)))
    assert columns(data) == {
        **dict.fromkeys(["year", "uv_index", "paid"], "number"),
        **dict.fromkeys(["shop_id", "region", "zip"], "category"),
        "day": "date",
    }
    assert "Left out 3 row(s) with no y." in data.table.notes
    chosen = prepare(Settings(data=path, features=("orderid", "paid", "year"), drop=("year",)))
    assert list(columns(chosen)) == ["OrderID", "paid"]


def test_blanks_unseen_levels_and_weekends_are_encoded():
    path = table(
        size=[1, 2, np.nan, 9] * 10,
        kind=["a", "a", "a", "b"] * 10,
        day=pd.date_range("2024-01-01", periods=40),
        y=range(40),
    )
    encoding = prepare(Settings(data=path, **UNSPLIT, scaling="none")).encoder
    new = pd.DataFrame({"size": [None, 2], "kind": ["c", "B"], "day": ["2024-01-06", "2024-01-08"]})
    rows = encoding.read(open_sheet(new), Reading())
    x, found = encoding.transform(rows), unfamiliar.find(encoding, rows)
    got = {feature.name: x[:, j].tolist() for j, feature in enumerate(encoding.features)}
    assert (got["size"], got["size (blank)"]) == ([2, 2], [1, 0])
    assert (got["kind=b"], got["day (weekend)"]) == ([0.25, 1], [1, 0])
    assert unfamiliar.cautions(found, 2).tolist() == ["size: blank; kind: new", ""]


def test_a_rare_spelling_joins_its_level_but_common_ones_stay_apart():
    path = table(kind=["aa", "Aa", "north"] * 30 + ["NORTH", "north."], y=range(92))
    assert prepare(Settings(data=path, **UNSPLIT)).encoder.columns[0].levels == [
        "Aa",
        "aa",
        "north",
    ]


def test_thousands_of_levels_become_a_mean_that_leaves_out_the_rows_own_target():
    rng = np.random.default_rng(0)
    level, effect, noise = (
        rng.integers(2000, size=12_000),
        rng.normal(size=2000),
        rng.normal(size=12_000),
    )
    data = prepare(Settings(data=table(shop=[f"s{n}" for n in level], y=effect[level] + noise)))
    assert data.x.shape[1] == 1
    assert np.corrcoef(data.x[:, 0], effect[level])[0, 1] > 0.8
    assert abs(np.corrcoef(data.x[data.split.train, 0], noise[data.split.train])[0, 1]) < 0.04


def test_flags_give_way_to_means_where_they_would_swamp_a_large_table():
    codes = np.random.default_rng(0).integers(30, size=(9000, 40))
    total = codes.sum(axis=1)  # Every column matters.
    rows = pd.DataFrame(codes).astype("category").assign(two=codes[:, 0] > 9, y=total)
    roles = [feature.role for feature in prepare(Settings(data=rows)).encoder.features]
    assert roles == ["mean"] * 40 + ["flag"]
    assert prepare(Settings(data=rows[:600])).x.shape[1] > 1000


def test_ratios_take_awkward_names_and_never_use_the_target():
    path = table(**{"speed (m/s)": [2.0, 6, 8, 9], "mass": [1.0, 2, 0, 3], "y": [1, 2, 3, 4]})
    ratio = Settings(
        data=path, ratios=("r=speed (m/s)/mass",), scaling="none", validation_size=0, test_size=0
    )
    assert prepare(ratio).x[:, 2:].tolist() == [[2, 0], [3, 0], [3, 1], [3, 0]]
    with pytest.raises(InputError, match="give the target away"):
        prepare(Settings(data=path, ratios=("r=y/mass",)))
    assert "rooms_per_person" not in columns(prepare(Settings(target="population")))
    assert "rooms_per_person" not in columns(prepare(Settings(drop=("total_rooms",))))
    normalize.normalize(Settings())
    assert "rooms_per_person" not in columns(normalize.load(Settings(drop=("population",))))


def test_time_and_group_splits_keep_their_rows_apart():
    rng = np.random.default_rng(0)
    when, who = rng.integers(50, size=600), rng.integers(30, size=600)
    path = table(when=when, who=who, **wavy())
    timed = prepare(Settings(data=path, time_column="when"))
    assert when[timed.split.train].max() < when[timed.split.validation].min()
    assert when[timed.split.validation].max() < when[timed.split.test].min()
    grouped = prepare(Settings(data=path, group_column="who"))
    assert "who" not in columns(grouped)
    assert (
        pd.Series(grouped.split.part * 100 + grouped.split.blocks).groupby(who).nunique() == 1
    ).all()


def test_copies_of_a_row_stay_together_even_with_different_ids():
    rows = {name: np.tile(values, 3) for name, values in wavy(200).items()}
    data = prepare(Settings(data=table(id=range(600), **rows)))
    assert (data.split.part.reshape(3, -1) == data.split.part[:200]).all()
    assert (data.split.blocks.reshape(3, -1) == data.split.blocks[:200]).all()


def test_test_rows_can_come_from_a_file_with_other_column_order():
    other = wavy(50, seed=1)
    test = table("test.csv", y=other["y"], b=other["b"], a=other["a"])
    data = prepare(Settings(data=table(**wavy()), test_data=test, scaling="none"))
    assert data.x[data.split.test, 0] == pytest.approx(other["a"])
    assert (data.split.train.sum(), data.split.validation.sum()) == (480, 120)


@given(st.integers(30, 500), st.integers(0, 10), st.integers(0, 10), st.integers(0, 99))
def test_a_split_has_exactly_the_sizes_asked_for(rows, validation, test, seed):
    part = split.split_rows(split.shuffled(np.arange(rows), seed), validation, test)
    assert np.bincount(part, minlength=3).tolist() == [rows - validation - test, validation, test]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"target": "word"}, "holds text"),
        ({"target": "same"}, "nothing to predict"),
        ({"features": ("same",)}, "No column is left"),
        ({"features": ("y",)}, "can't also be"),
        ({"test_size": 0.9}, "too few"),
        ({"test_size": -1}, "fraction"),
        ({"validation_size": 2.5}, "whole number"),
        ({"column_scaling": ("a",)}, "COLUMN=METHOD"),
        ({"time_column": "word"}, "date or number.*'p'.*--date-format"),
        ({"group_column": "word"}, "only 2 groups"),
    ],
)
def test_mistakes_get_a_message(changes, message):
    path = table(word=["p", "q"] * 300, same=1, **wavy())
    with pytest.raises(InputError, match=message):
        prepare(Settings(data=path, **changes))


@needs_shared
@pytest.mark.parametrize(
    ("name", "changes", "rows", "mean", "used"),
    [
        ("Advertising.csv", {}, 200, 14.0225, 3),
        ("auto-mpg.csv", {"target": "mpg"}, 398, 23.5146, 7),  # A car's name adds nothing.
        ("boston_house_prices.csv", {}, 506, 22.5328, 13),
        ("california_korean.csv", {"encoding": "cp949"}, 17_000, 207_300.912, 8),
        ("financial_sample.csv", {"target": "Profit"}, 700, 24_133.860, 15),
        (
            "SeoulBikeData.csv",
            {"encoding": "cp1252", "target": "Rented Bike Count"},
            8760,
            704.602,
            13,
        ),
    ],
)
def test_real_files(name, changes, rows, mean, used):
    data = prepare(Settings(data=SHARED / "files" / name, **changes))
    assert (len(data.y), len(data.encoder.columns)) == (rows, used)
    assert data.y.mean() == pytest.approx(mean, abs=1e-3)
