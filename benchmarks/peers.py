"""The same fits by other libraries, each at its fastest settings."""

import glum
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_limits


def glum_fit(book: pd.DataFrame, columns: list[str], link: str = "logit") -> glum.GeneralizedLinearRegressor:
    model = glum.GeneralizedLinearRegressor(family="binomial", link=link, alpha=0, drop_first=True)
    with threadpool_limits(1, "blas"):
        model.fit(book[columns], book["default"])
        model.errors = model.std_errors(
            book[columns], book["default"], robust=False, expected_information=True, dispersion=1
        )
    return model


def statsmodels_fit(book: pd.DataFrame, formula: str):
    fitted = smf.glm(formula, book, family=sm.families.Binomial()).fit()
    fitted.bse  # noqa: B018  (computed on first use)
    return fitted
