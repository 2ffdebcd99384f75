"""Blanks under missing="drop", and infinities, against R."""

import json

import numpy as np
import pandas as pd
import pytest

from creditglm import CreditGLMError, Model, glm
from support import DATA

LOANS = pd.read_csv(DATA / "r_blanks.csv")
CASES = json.loads((DATA / "r_blanks.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_terms_are_worked_out_before_rows_are_dropped_and_a_cap_takes_an_infinity(case):
    model = glm(case["formula"], LOANS, missing="drop", weights="w" if case["weighted"] else None)
    assert model.record.statistics.rows == case["rows"]
    np.testing.assert_allclose(model.params, case["estimate"], rtol=1e-6)
    stored = Model.from_json(model.to_json(), "it").score(LOANS.loc[model.fitted_values.index])
    np.testing.assert_allclose(stored["probability"], model.fitted_values)


def test_a_capped_infinity_has_no_slope():
    model, below = glm("y ~ pmin(ratio, 60)", LOANS), LOANS["ratio"] < 60
    slopes = (
        model.fitted_values * (1 - model.fitted_values) * model.params.iloc[1] * (below + (LOANS["ratio"] == 60) / 2)
    )
    assert model.marginal_effects()["effect"].item() == pytest.approx(slopes.mean(), rel=1e-4)


@pytest.mark.parametrize("right", ["ratio", "pmax(ratio, 1)", "ns(ratio, 2)", "pmin(ratio, 60) + ratio"])
def test_an_infinity_that_meets_no_cap_is_refused(right):
    with pytest.raises(CreditGLMError, match='"ratio" is not a finite number in 20 training rows'):
        glm(f"y ~ {right}", LOANS.assign(ratio=LOANS["x"].mask(LOANS.index < 20, np.inf)))


def test_a_word_is_no_infinity_and_an_infinity_new_to_the_model_is_only_extrapolated_to():
    applicants = pd.DataFrame({"ratio": ["high", "Inf", 70]})
    assert glm("y ~ pmin(ratio, 60)", LOANS).score(applicants)["status"].tolist() == [
        '"ratio" is not a finite number: high',
        "ok",
        "ok",
    ]
    model = glm("y ~ pmin(ratio, 60)", LOANS[LOANS["income"] > 0])
    assert model.predict(applicants[1:]).nunique(dropna=False) == 1
    assert model.score(applicants[1:])["probability"].isna().tolist() == [True, False]
