"""An applicant alone is scored as in a table, whatever the types that pandas has for the row."""

import numpy as np
import pandas as pd
import pytest

from creditglm import glm
from support import book

FORMULAS = [
    "default ~ rate + age + grade + code",
    "default ~ woe(rate, c(0.3, 11.3)) + s(age, special = 69) + grade * home + s(code)",
    "default ~ cut(rate, c(-Inf, 0.3, 11.3, Inf)) + age + code",
]
TYPES = [
    {},
    {"rate": "float32", "grade": "category", "age": "Int64", "code": "float64"},
    {"rate": "Float32", "grade": object, "home": "string", "age": object, "code": "category"},
]


@pytest.mark.parametrize("types", TYPES)
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_row_a_dict_and_a_series_score_as_the_table_does(formula, types):
    place = np.arange(1500)
    loans = book(1500).assign(code=place % 4, rate=lambda table: table.rate.mask(place % 9 == 0, 0.3))
    model = glm(formula, loans, categorical=["code"]).changed(extrapolates=False, cutoff=0.1)
    new = loans[:12].assign(rate=[0.3, 11.3, np.nan, np.inf, 900, *range(8, 15)], age=[*range(60, 71), None])
    new.loc[5:7, "grade"], new.loc[8, "code"] = [" a ", "unheard of", None], 7
    new = new.astype(types)[model.columns]
    expected = model.score(new, accept_scale=model.columns)
    assert 3 < expected["probability"].count() < 12
    for row in range(len(new)):
        values = {name: new[name].iloc[row] for name in new}
        for applicant in (new.iloc[[row]], values, pd.Series(values, dtype=object)):
            pd.testing.assert_frame_equal(model.score(applicant).set_axis([row]), expected.iloc[[row]])
