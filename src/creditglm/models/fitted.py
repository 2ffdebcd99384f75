"""A model that still has its training rows, and so can be questioned about them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from creditglm.arrays import Floats
from creditglm.metrics.normal import two_sided_p
from creditglm.models import effects, inference
from creditglm.models.cross_table import cross_table
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.models.statistics import deviance_residuals
from creditglm.solver.links import Link

if TYPE_CHECKING:
    from statsmodels.genmod.generalized_linear_model import GLMResults


class FittedModel(Model):
    """A `Model` that still has its training rows, as `glm` returns it. The examples of its methods go on from this one.

    Attributes
    ----------
    fitted_values, deviance_residuals : Series
        For each training row.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> model = creditglm.glm("credit_risk ~ duration + housing", loans, event="bad")
    >>> round(float(model.fitted_values.mean()), 3)
    0.3
    """

    def __init__(self, record: ModelRecord, spec: ModelSpec, covariance_root: Floats | None) -> None:
        super().__init__(record)
        self.spec = spec
        self._root = covariance_root

    @classmethod
    def fit(cls, fitter: Fitter, link: Link, guess: dict[str, float] | None = None) -> FittedModel:
        """Fit what `fitter` holds under this link."""
        found = fitter.estimate(link, guess)
        record = fitter.record(link, found).model_copy(update={"extrapolates": True})
        return cls(record, fitter.spec, found.covariance_root)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle is a stored model, and holds no borrower's row."""
        return Model, (self.record,), {} if self._root is None else {"covariance_root": self._root}

    def __copy__(self) -> FittedModel:
        return FittedModel(self.record, self.spec, self._root)

    def __deepcopy__(self, memo: dict[int, object]) -> FittedModel:
        return self.__copy__()  # nothing in it is ever changed

    @cached_property
    def covariance_root(self) -> Floats:
        """As for a stored model, however wide it is."""
        return super().covariance_root if self._root is None else self._root

    @property
    def fitted_values(self) -> pd.Series:
        """The probability of the event for each training row."""
        rows = self.spec.sample.rows
        return pd.Series(self.link.probability(self.prediction(rows).eta), rows.frame.index, name="probability")

    @property
    def deviance_residuals(self) -> pd.Series:
        """The signed root of each training row's part of the deviance."""
        problem = self.spec.sample.problem(self.spec.layout)
        residuals = deviance_residuals(problem, self.link, self.beta)
        return pd.Series(residuals, self.spec.sample.rows.frame.index, name="residual")

    def term_tests(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, given all terms that do not contain it.

        Returns
        -------
        DataFrame
            With `df`, `lr_statistic` and `p_value`.

        Examples
        --------
        >>> model.term_tests()["lr_statistic"].round(1).to_dict()
        {'duration': 42.0, 'housing': 15.1}
        """
        return inference.term_tests(self, self.spec)

    def compare(self, other: FittedModel) -> pd.DataFrame:
        """The likelihood-ratio test of two models, one of which is nested in the other.

        Parameters
        ----------
        other : FittedModel
            Fitted on the same rows, under the same link.

        Returns
        -------
        DataFrame
            As R's ``anova``, with the smaller model first.

        Examples
        --------
        >>> smaller = creditglm.glm("credit_risk ~ duration", loans, "bad")
        >>> model.compare(smaller)["lr_statistic"].round(1).tolist()
        [nan, 15.1]
        """
        return inference.compare_nested((self, self.spec), (other, other.spec))

    def marginal_effects(self) -> pd.DataFrame:
        """The average change in probability for a unit of each number, and for each level against the first.

        Returns
        -------
        DataFrame
            With `effect` and its delta-method `std_error`, `z` and `p_value`.

        Examples
        --------
        >>> model.marginal_effects()["effect"].round(3).to_dict()
        {'duration': 0.007, 'housingown': -0.056, 'housingrent': -0.14}
        """
        return effects.marginal_effects(self, self.spec.sample.loans)

    def cross_table(self, column: str) -> pd.DataFrame:
        """Outcomes and log-odds by level.

        Parameters
        ----------
        column : str
            A column, or an expression such as ``I(age > 25)``.

        Returns
        -------
        DataFrame
            A row for each level.

        Examples
        --------
        >>> model.cross_table("housing")["event_rate"].round(2).to_dict()
        {'for free': 0.39, 'own': 0.41, 'rent': 0.26}
        """
        return cross_table(self.spec.sample, column)

    def clustered_table(self, group: str | Sequence[str]) -> pd.DataFrame:
        """Estimates with standard errors that allow for related rows, as a borrower's loans are.

        Parameters
        ----------
        group : str or sequence of str
            The column whose value related rows share, or several such columns.

        Returns
        -------
        DataFrame
            With `estimate`, `std_error`, `z` and `p_value`.

        Examples
        --------
        >>> model.clustered_table("purpose")["std_error"].round(3).to_dict()
        {'(Intercept)': 0.23, 'duration': 0.007, 'housingown': 0.213, 'housingrent': 0.13}
        """
        from creditglm.models.in_statsmodels import clustered_errors

        sample = self.spec.sample
        errors = clustered_errors(
            self,
            sample.all_rows(self.spec.layout),
            sample.groups_in_parts([group] if isinstance(group, str) else group),
        )
        z = self.params / errors
        return pd.DataFrame({"estimate": self.params, "std_error": errors, "z": z, "p_value": two_sided_p(z)})

    def to_statsmodels(self) -> "GLMResults":  # noqa: UP037  (unquoted, inspect.signature would fail on it)
        """The same fit in statsmodels, for its influence measures and other diagnostics.

        Returns
        -------
        statsmodels.genmod.generalized_linear_model.GLMResults
            At the same estimates, with the same names. Aliased columns are left out. Under the cauchit link,
            call ``get_influence(observed=False)``.

        Examples
        --------
        >>> results = model.to_statsmodels()
        >>> round(float(results.get_influence().hat_matrix_diag.sum()), 6)
        4.0
        """
        from creditglm.models.in_statsmodels import glm_results

        sample = self.spec.sample
        return glm_results(self, sample.problem(self.spec.layout), sample.rows.frame.index)
