"""Formulas against R, and the ways in which other tools get them silently wrong."""

import numpy as np
import pandas as pd
import pytest

import creditglm
from creditglm import CreditGLMError, glm
from support import R_EXTRAS, book, german


@pytest.mark.parametrize("case", R_EXTRAS["formulas"], ids=lambda case: case["formula"])
def test_names_order_and_numbers_equal_r(case):
    loans = german().assign(y=lambda frame: frame["credit_risk"] == "bad")
    model = glm(case["formula"], loans[:900])
    estimate, error = (np.array(case[key], dtype=float) for key in ("estimate", "std_error"))
    assert list(model.params.index) == case["terms"]
    np.testing.assert_allclose(model.params / error, estimate / error, atol=1e-4)
    np.testing.assert_allclose(model.bse, error, rtol=1e-5)
    assert model.null_deviance == pytest.approx(case["null_deviance"], rel=1e-6)
    if case["new_rows"]:
        np.testing.assert_allclose(model.predict(loans[900:905]), case["new_rows"], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("default ~ rate - typo", 'no column "typo"'),
        ("default ~ rate + default", "target cannot also be a predictor"),
        ("default ~ rate + I(default * 2)", "target cannot also be a predictor"),
        ("default ~ incme", 'Did you mean "income"'),
        ("default ~ np.log(rate)", 'cannot compute "np.log"'),
        ("default ~ I(__import__('os'))", "cannot compute"),
        ("default ~ local_variable", "no column"),
        ("default ~ log(grade)", "needs numbers"),
        ("default ~ log(rate - 10)", "not a finite number in"),
        ("default ~ scale(rate, 0, age)", "scale must be numbers"),
        ("default ~ rate +", "end of the formula"),
        ("rate", '"~"'),
        ('default ~ I(grade == "Z")', 'No training row has the level "Z"'),
    ],
)
def test_refusals(formula, message):
    local_variable = np.arange(600)  # noqa: F841
    with pytest.raises(CreditGLMError, match=message):
        glm(formula, book())


def test_an_error_points_at_its_place():
    with pytest.raises(CreditGLMError) as refusal:
        glm("default ~ rate + typo + age", book())
    *_, formula, marks = str(refusal.value).splitlines()
    assert formula[marks.index("^") : marks.rindex("^") + 1] == "typo"


def test_powers_are_powers_in_floating_point():
    loans = book().assign(big=lambda frame: frame["age"] * 1_000_000)
    by_hand = loans.assign(square=loans["age"] ** 2.0, cube=loans["big"] ** 3.0)
    expected = glm("default ~ square + cube", by_hand).params.to_numpy()
    np.testing.assert_allclose(glm("default ~ I(age^2) + I(big**3)", loans).params, expected)


def test_names_match_loosely_and_no_column_shadows_a_function():
    loans = book().rename(columns={"income": "a.b", "grade": "C", "rate": " Interest Rate (%)"})
    model = glm("DEFAULT ~ log(a.b) + C(C) + interest_rate", loans)
    np.testing.assert_allclose(model.params, glm("default ~ log(income) + grade + rate", book()).params)
    with pytest.raises(CreditGLMError, match="fits several columns"):
        glm("default ~ AGE", book().assign(Age=1))


def test_dot_leaves_out_row_numbers_dates_and_weights():
    loans = book().assign(X=range(1, 601), made=pd.Timestamp("2024-01-01"), w=2.0)
    assert glm("default ~ .", loans, weights="w").columns == ["age", "income", "rate", "grade", "home"]


@pytest.mark.parametrize("kind", ["int64", "Int64", "int64[pyarrow]", "str"])
def test_dot_leaves_out_a_borrowers_id_that_repeats(kind):
    rng, loans = np.random.default_rng(0), book()[["rate", "default"]]
    loans["customer_id"] = pd.Series(rng.integers(10_000, 10_200, 600)).astype(kind)
    loans["branch_id"], loans["key"] = rng.integers(1, 9, 600), rng.normal(size=600)
    assert glm("default ~ .", loans).columns == ["rate", "branch_id", "key"]
    assert "customer_id" in glm("default ~ . + customer_id", loans.astype({"customer_id": int})).columns


def test_what_is_learned_does_not_depend_on_the_scoring_batch():
    loans = book()
    model = glm("default ~ I(age - mean(age)) + scale(rate) + poly(income, 2) + cut(age, 3)", loans)
    assert model.predict(loans.iloc[[7]]).item() == pytest.approx(model.fitted_values[7])


def test_coefficient_names_stay_unique():
    loans = book().assign(
        x=lambda frame: np.where(frame["age"] > 40, "11", "0"),
        x1=lambda frame: frame["home"].map({"own": "1"}).fillna("0"),
    )
    assert list(glm("default ~ x + x1", loans).params.index) == ["(Intercept)", "x11", "x11.1"]


def test_a_wide_design_is_refused_naming_the_id():
    loans = book(20_000).assign(customer=lambda frame: [f"c{n % 6000}" for n in frame.index])
    with pytest.raises(CreditGLMError, match=r'"customer" has 6,000 levels and is probably an id'):
        creditglm.glm("default ~ rate + customer", loans)


def test_a_trimmed_mean_is_not_taken_for_a_plain_one():
    with pytest.raises(CreditGLMError, match="must be TRUE or FALSE"):
        glm("default ~ I(age - mean(age, 0.1))", book())
