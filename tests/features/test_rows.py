"""Targets, blanks, levels and dtypes, in training and at scoring."""

import numpy as np
import pandas as pd
import pytest

from creditglm import CreditGLMError, UnscoredRowsWarning, glm, glm_grid
from creditglm.data.labels import to_factor
from support import LINKS, book

FORMULA = "default ~ rate + age + grade"


@pytest.mark.parametrize(
    ("labels", "event"),
    [(("good", "bad"), "bad"), (("paid", "default"), "Default"), ((1, 2), 2), ((False, True), None)],
)
def test_the_declared_event_is_what_is_modelled(labels, event):
    loans = book()
    relabelled = loans.assign(default=loans["default"].map(dict(enumerate(labels))))
    np.testing.assert_allclose(glm(FORMULA, relabelled, event).params, glm(FORMULA, loans, 1).params)


@pytest.mark.parametrize(
    ("values", "event", "message"),
    [
        ([1], 1, "only the value"),
        ([0, 1, 2], 1, '3 values: "0", "1", "2"'),
        ([1, 2], None, "which one"),
        ([0, 1], 5, "never"),
    ],
)
def test_an_unclear_target_is_refused(values, event, message):
    with pytest.raises(CreditGLMError, match=message):
        glm(FORMULA, book().assign(default=np.resize(values, 600)), event)


def test_blanks_take_the_median_with_an_indicator_or_a_level():
    loans = book()
    loans.loc[::7, "rate"], loans.loc[::9, "grade"] = None, None
    by_hand = loans.assign(gap=loans["rate"].isna()).fillna({"rate": loans["rate"].median(), "grade": "Z"})
    model = glm("default ~ rate + grade", loans)
    assert list(model.params.index[-2:]) == ["grade(blank)", "is.na(rate)TRUE"]
    np.testing.assert_allclose(model.params, glm("default ~ rate + grade + gap", by_hand).params)
    with pytest.raises(CreditGLMError, match='"rate" is blank in 86 rows'):
        glm(FORMULA, loans, missing="error")


def test_all_variants_use_the_same_rows():
    loans = book().assign(noise=lambda frame: frame["income"].where(frame.index % 5 > 0))
    grid = glm_grid({"plain": "default ~ rate", "noisy": "default ~ rate + noise"}, loans, missing="drop")
    assert {model.record.statistics.rows for model in grid.values()} == {480}
    assert len(grid) == 6


def test_every_row_comes_back_in_order_with_a_status():
    model = glm("default ~ log(income) + grade", book(), missing="drop")
    applicants = pd.DataFrame(
        {"grade": ["b ", "Z", 3, "A", "A", "A"], "income": [5e4, 5e4, 5e4, 0, None, "lots"]}, list("fedcba")
    )
    scores = model.score(applicants)
    assert list(scores.index) == list("fedcba")
    assert scores["probability"].notna().tolist() == [True] + [False] * 5
    assert scores["status"].tolist() == [
        "ok",
        '"grade" has a level unseen in training: Z',
        '"grade" has a level unseen in training: 3',
        '"income" is far outside its training range of 5,100 to 130,000: 0',
        '"income" is blank',
        '"income" is not a finite number: lots',
    ]
    with pytest.warns(UnscoredRowsWarning, match="5 rows"):
        model.predict(applicants)


@pytest.mark.parametrize("term", ["log(income)", "offset(log(income))", "grade:log(income)", "woe(log(income))"])
def test_a_value_that_is_no_number_gives_no_probability_wherever_it_stands(term):
    scores = glm(f"default ~ rate + {term}", book()).score({"rate": 5, "income": 0, "grade": "A"})
    assert scores["probability"].isna().all()
    assert scores["status"].item() == '"income" is far outside its training range of 5,100 to 130,000: 0'


def test_rare_levels_can_be_pooled():
    loans = book()
    loans.loc[:11, "grade"] = ["E", "F", "G"] * 4
    model = glm(FORMULA, loans, pool_below=5)
    assert model.params.index[-1] == "grade(other)"
    assert model.predict(loans.iloc[[0, 0]].assign(grade=["E", "G"])).nunique() == 1


def test_prediction_goes_by_name_and_keeps_the_offset():
    loans = book()
    model = glm("default ~ age + offset(rate / 10)", loans)
    expected = 1 / (1 + np.exp(-model.params.iloc[0] - model.params["age"] * loans["age"] - loans["rate"] / 10))
    np.testing.assert_allclose(model.predict(loans.iloc[:, ::-1]), expected)
    assert model.predict({"rate": loans["rate"][0], "age": loans["age"][0]}).item() == pytest.approx(expected[0])


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("seed", range(3))
def test_row_order_scale_dtype_and_index_change_nothing(link, seed):
    loans = book(seed=seed)
    expected, scale = glm(FORMULA, loans, link=link), 10.0 ** (9 * (seed - 1) + 1)
    kinds = [pd.CategoricalDtype(list("ZDCBA")), "string", object]
    changed = loans.sample(frac=1, random_state=seed).set_axis([0] * 600)
    changed = changed.astype({"grade": kinds[seed], "age": ["Int64", "float32", "uint8"][seed], "default": "boolean"})
    model = glm(FORMULA, changed.assign(rate=changed["rate"] * scale), link=link)
    assert model.params.index.equals(expected.params.index)
    for figures in ("params", "bse"):
        np.testing.assert_allclose(
            getattr(model, figures) * [1, scale, 1, 1, 1, 1], getattr(expected, figures), atol=1e-6
        )


@pytest.mark.parametrize("seed", range(20))
def test_every_row_keeps_its_label_whatever_their_order_and_dtype(seed):
    rng = np.random.default_rng(seed)
    labels = pd.Series(rng.choice(np.array(["a", "b", None], dtype=object), [1, 2, 9, 30_000][seed % 4]))
    column = (labels.sort_values() if seed % 3 else labels).astype(["category", "str", object][seed % 5 % 3])
    found = to_factor(column)
    assert found.codes.min() >= 0
    assert np.take(found.levels, found.codes).tolist() == column.astype(object).fillna("(blank)").tolist()
