"""A model that still has its training rows, and so can be questioned about them."""

from functools import cached_property

import pandas as pd

from creditglm.arrays import Floats
from creditglm.models import effects, inference
from creditglm.models.cross_table import cross_table
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.models.statistics import deviance_residuals
from creditglm.solver.links import Link


class FittedModel(Model):
    def __init__(self, record: ModelRecord, plan: ModelSpec, covariance_root: Floats | None) -> None:
        super().__init__(record)
        self.plan = plan
        self._root = covariance_root

    @classmethod
    def fit(cls, fitter: Fitter, link: Link, guess: dict[str, float] | None = None) -> "FittedModel":
        found = fitter.estimate(link, guess)
        record = fitter.record(link, found).model_copy(update={"extrapolates": True})
        return cls(record, fitter.plan, found.covariance_root)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle is a stored model, and holds no borrower's row."""
        return Model, (self.record,), {} if self._root is None else {"covariance_root": self._root}

    def __copy__(self) -> "FittedModel":
        return FittedModel(self.record, self.plan, self._root)

    def __deepcopy__(self, memo: dict[int, object]) -> "FittedModel":
        return self.__copy__()  # nothing in it is ever changed

    @cached_property
    def covariance_root(self) -> Floats:
        return super().covariance_root if self._root is None else self._root

    @property
    def fitted_values(self) -> pd.Series:
        rows = self.plan.sample.rows
        return pd.Series(self.link.probability(self.predictor(rows).eta), rows.frame.index, name="probability")

    @property
    def deviance_residuals(self) -> pd.Series:
        problem = self.plan.sample.problem(self.plan.layout)
        residuals = deviance_residuals(problem, self.link, self.beta)
        return pd.Series(residuals, self.plan.sample.rows.frame.index, name="residual")

    def term_tests(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, given all terms that do not contain it."""
        return inference.term_tests(self, self.plan)

    def compare(self, other: "FittedModel") -> pd.DataFrame:
        """The likelihood-ratio test of two models, one of which is nested in the other."""
        return inference.compare_nested((self, self.plan), (other, other.plan))

    def marginal_effects(self) -> pd.DataFrame:
        """The average change in probability for a unit of each number, and for each level."""
        return effects.marginal_effects(self, self.plan.sample.loans)

    def cross_table(self, column: str) -> pd.DataFrame:
        """Outcomes and log-odds by the levels of a column, or of an expression such as I(age > 25)."""
        return cross_table(self.plan.sample, column)
