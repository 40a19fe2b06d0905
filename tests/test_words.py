"""Text columns: their words are used, leak nothing, and are not stored."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

import normalize
import rowfit
import train_dnn
import train_linear
from conftest import metrics, table
from rowfit.prepare.tags import Tags
from rowfit.prepare.words import Words

FILLER = [f"filler{n}" for n in range(60)]


def adverts(rows, seed, good="marble", bad="mouldy", filler=FILLER, space=" "):
    rng = np.random.default_rng(seed)
    mood = rng.integers(-1, 2, rows)
    words = [[*rng.choice(filler, 6), [bad, "", good][m + 1]] for m in mood]
    titles = [space.join(rng.permutation(each)) for each in words]
    size = rng.normal(size=rows)
    return pd.DataFrame(
        {"title": titles, "size": size, "y": 3 * mood + size + rng.normal(0, 0.3, rows)}
    )


def test_the_weights_are_those_of_ridge_regression_on_tf_idf():
    rows = adverts(200, 0)
    terms = TfidfVectorizer(ngram_range=(1, 2), min_df=2, binary=True, smooth_idf=False)
    z = (rows.y - rows.y.mean()) / rows.y.std(ddof=0)
    ridge = Ridge(1.0, fit_intercept=False, tol=1e-9).fit(terms.fit_transform(rows.title), z)
    new = adverts(30, 1).title
    expected = ridge.predict(terms.transform(new)) * rows.y.std(ddof=0) + rows.y.mean()
    words = Words.fit(rows.title.to_numpy(), rows.y.to_numpy())
    assert words.predict(new.to_numpy()) == pytest.approx(expected, abs=1e-3)


def test_no_row_and_no_member_learns_from_the_fold_that_it_holds_out():
    rows, blocks = adverts(300, 0), np.arange(300) % 20
    texts, y, fold = rows.title.to_numpy(), rows.y.to_numpy(), blocks % 5
    words, learned = Words.fit(texts, y), fold[:, None] != np.arange(5)
    before = words.held_out(texts, y, blocks, learned)
    after = words.held_out(texts, y + 5 * (fold == 2), blocks, learned)
    same = np.isclose(before, after)
    assert same[:, 2].all() and same[fold == 2].all() and not same[fold != 2][:, :2].any()


@pytest.mark.parametrize(
    "language",
    [
        {},
        {
            "good": "豪华",
            "bad": "破旧",
            "filler": list("东南西北楼房街道区园小大新近"),
            "space": "",
        },
    ],
)
def test_words_predict_texts_never_seen_and_are_not_stored(language):
    run = train_dnn.train(train_dnn.Settings(data=adverts(800, 0, **language), teams="smooth"))
    new = adverts(300, 1, **language)
    assert (rowfit.load(run).predict(new).prediction - new.y).std() < 0.7
    stored = b"".join(path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert language.get("good", "marble").encode() not in stored


def test_identifiers_and_idle_words_stay_out_unless_asked_for():
    rows = adverts(600, 0).assign(
        title=adverts(600, 1).title, ref=[f"ORD-{n:06}-{n % 7}" for n in range(600)]
    )

    def used(**changes):
        data = normalize.prepare(normalize.Settings(data=rows, target="y", **changes))
        return [feature.name for feature in data.encoder.features]

    assert used() == ["size"]
    assert used(text="title") == ["title (words)", "size"]


def test_a_text_is_judged_by_what_it_adds_to_the_other_columns():
    rows, new = (adverts(800, seed) for seed in (0, 1))
    rows, new = (own.assign(y=own.y + 100 * own["size"]) for own in (rows, new))
    regressor = rowfit.Regressor(recipe="fast").fit(rows[["title", "size"]], rows.y)
    assert (regressor.predict(new) - new.y).std() < 1.2  # Without the text it is 2.5.

    rows = adverts(800, 0)
    mood = rows.title.str.contains("marble") * 1 - rows.title.str.contains("mouldy")
    data = normalize.prepare(normalize.Settings(data=rows.assign(mood=mood), target="y"))
    assert "title" in data.encoder.left_out


@pytest.mark.parametrize("spell", [", ".join, "|".join, lambda tags: str(list(tags))])
def test_each_tag_of_a_list_gets_its_own_coefficient(spell):
    rng = np.random.default_rng(0)
    names, worth = np.array(["pool", "gym", "lift", "view", "oven", "desk"]), np.arange(6) - 2.5
    has = rng.random((300, 6)) < 0.4
    cells = [spell(rng.permutation(names[own]).tolist()) for own in has]
    run = train_linear.train(train_linear.Settings(data=table(extras=cells, y=9 + has @ worth)))
    expected = {f"extras has {name}": own for name, own in zip(names, worth, strict=True)}
    assert metrics(run)["coefficients"] == pytest.approx(expected)
    new = {"extras": [spell(["Desk", "sauna", "pool"]), spell(["sauna"])]}
    result = rowfit.load(run).predict(new, cautions=True)
    assert result.prediction[0] == pytest.approx(9) and list(result.caution) == ["", "extras: new"]


def test_names_places_sentences_and_routes_are_no_lists():
    rng = np.random.default_rng(0)
    places = [f"Town {n}, County {n % 9}" for n in range(300)]
    sentences = [", ".join(f"w{n}" for n in rng.zipf(1.2, 9)) for _ in range(2000)]
    routes = [f"{start}/{end}" for start in "ABCDEF" for end in "ABCDEF" if start != end]
    for cells in (["New York", "New Jersey", "York", "N/A"], places, sentences, routes):
        assert Tags.find(rng.choice(np.array(cells, object), 2000)) is None


@pytest.mark.parametrize(
    ("trainer", "dearer"), [(train_dnn, 8), (train_linear, 8), (train_linear, 0)]
)
def test_a_blank_text_means_the_same_in_training_as_in_a_new_row(trainer, dearer):
    def mostly_blank(rows, seed):
        frame = adverts(rows, seed)
        has_title = np.arange(rows) % 3 == 0
        y = np.where(has_title, frame.y + dearer, frame["size"] + frame.y % 0.1)
        return frame.assign(title=frame.title.where(has_title, ""), y=y)

    quickly = {"recipe": "fast"} if trainer is train_dnn else {}
    settings = trainer.Settings(data=table(**mostly_blank(900, 0)), text="title", **quickly)
    new = mostly_blank(900, 1)
    errors = rowfit.load(trainer.train(settings)).predict(new).prediction - new.y
    assert abs(errors[new.title == ""].mean()) < 0.2 and abs(errors[new.title != ""].mean()) < 0.5
