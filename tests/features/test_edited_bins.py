"""Bins that a modeller sets by hand."""

import numpy as np
import pandas as pd
import pytest

import creditglm
from creditglm import glm
from support import book, write_study


def test_groups_have_their_textbook_woe_and_stay_out_of_the_name():
    loans = book(3000)
    model = glm("default ~ woe(grade, groups = list(c('a', 'D'), 'B')) + woe(age, c(30, 50))", loans)
    assert model.params.index.tolist() == ["(Intercept)", "woe(grade)", "woe(age)"]
    assert model.term_tests().index.tolist() == ["woe(grade)", "woe(age)"]
    shares = pd.crosstab(loans["grade"].replace({"A": "A, D", "D": "A, D"}), loans["default"], normalize="columns")
    expected = np.log(shares[0] / shares[1])
    assert model.woe_tables()["grade"]["woe"].to_dict() == pytest.approx(expected.to_dict())


def test_two_binnings_of_one_column_keep_their_names():
    names = glm("default ~ woe(age, 30) + woe(age, 50)", book()).params.index[1:].tolist()
    assert names == ["woe(age, 30)", "woe(age, 50)"]


def test_other_takes_the_levels_that_no_group_names():
    bins = glm("default ~ woe(grade, groups = list(c('A', '(other)'), 'C'))", book()).woe_tables()["grade"]
    assert bins.index.tolist() == ["A, B, D", "C"]


def test_a_rare_label_goes_where_its_group_says(tmp_path):
    loans = book(2000)
    loans.loc[:2, "grade"], loans.loc[3:20, "grade"] = "E", "F"
    formulas = {"a": "default ~ woe(grade, groups = list(c('A', 'B'), c('C', 'D', 'E', 'F')))"}
    [model] = creditglm.run(write_study(tmp_path, loans, formulas=formulas, pool_below=50)).models.values()
    assert model.predict(pd.DataFrame({"grade": list("DEF")})).nunique(dropna=False) == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("edges", ["", ", c(5, 8, 9, 10, 11, 15)"])
def test_a_direction_is_forced(edges, seed):
    loans = book(1000, seed)  # the default rate rises with the rate
    rising, falling = (
        glm(f"default ~ woe(rate{edges}, monotone = '{sign}')", loans).woe_tables()["rate"]["default_rate"]
        for sign in "+-"
    )
    assert rising.is_monotonic_increasing
    assert falling.is_monotonic_decreasing
    assert len(rising) > 3 > len(falling)


@pytest.mark.parametrize("most", [1, 2, 3])
def test_the_bins_are_capped(most):
    tables = glm(f"default ~ woe(., max_bins = {most})", book(5000)).woe_tables()
    assert max(map(len, tables.values())) == len(tables["rate"]) == most


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("woe(home, groups = list(c('own', 'rnet')))", 'names "rnet", which no training row has. Did you mean "rent"'),
        ("woe(home, groups = list(c('own', 'rent'), 'OWN'))", '"OWN" is in two groups'),
        ("woe(home, groups = c('own', 'rent'))", "groups must be a list"),
        ("woe(age, groups = list(1, 2))", "groups are for categories"),
        ("woe(home, monotone = '+')", "a direction are for numbers"),
        ("woe(age, monotone = 'up')", "monotone must be"),
        ("woe(age, 30, max_bins = 3)", "max_bins is for bins that are learned"),
        ("woe(age, max_bins = 0)", "whole number from 1"),
    ],
)
@pytest.mark.parametrize("select", [None, 1])
def test_what_cannot_be_meant_is_refused(term, message, select):
    with pytest.raises(creditglm.CreditGLMError, match=message):
        glm(f"default ~ {term}", book(), select=select)
