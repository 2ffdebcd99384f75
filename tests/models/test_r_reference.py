"""31 fits from R 4.2's glm and brglm2."""

import contextlib

import numpy as np
import pytest

import creditglm
from support import R_CASES, read


@pytest.mark.parametrize("name", R_CASES)
def test_fit_equals_r(name):
    case = R_CASES[name]
    firth = case["estimator"] == "firth"
    with pytest.warns(creditglm.SeparationWarning) if firth else contextlib.nullcontext():
        model = creditglm.glm(
            case["formula"],
            read(case["file"]),
            event=case["event"],
            link=case["link"],
            categorical=case["categorical"],
            weights=case["weights"] or None,
            missing="drop",
        )

    estimate, error = (np.array(case[key], dtype=float) for key in ("estimate", "std_error"))
    assert list(model.params.index) == case["terms"]
    assert model.record.estimator == case["estimator"]
    np.testing.assert_allclose(model.params / error, estimate / error, rtol=0, atol=1e-4)
    np.testing.assert_allclose(model.bse, error, rtol=1e-5)
    assert model.deviance == pytest.approx(case["residual_deviance"], rel=1e-6)
    if not firth:
        for key in ("null_deviance", "df_null", "df_residual", "aic", "bic"):
            assert model.metrics[key] == pytest.approx(case[key], rel=1e-6)
        np.testing.assert_allclose(model.fitted_values[:5], case["first_fitted"], rtol=1e-5)
