"""Likelihood-ratio tests."""

from functools import cache, cached_property

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.features.contrasts import coefficient_names, lay_out
from creditglm.formula.terms import Formula, Term
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.models.model import Model
from creditglm.models.statistics import chi_square_p
from creditglm.solver.conditioning import condition
from creditglm.solver.estimate import least_deviance, null_deviance
from creditglm.solver.likelihood import Likelihood

_MOST_STEPS, _REACHED = 40, 1e-10


def term_tests(model: Model, spec: ModelSpec) -> pd.DataFrame:
    """Type II tests: R's drop1 where no interaction contains the term, and car's Anova throughout."""
    formula, restricted = spec.formula, _Restrictions(model, spec)

    @cache
    def without(terms: tuple[Term, ...]) -> tuple[float, int]:
        return restricted.without(terms) or _deviance_and_rank(model, spec, formula.without(terms))

    tests = {}
    for term, laid_out in zip(formula.terms, spec.layout.terms, strict=True):
        containing = tuple(other for other in formula.terms if set(term) < set(other))
        tests[laid_out.label] = _test(without((term, *containing)), without(containing))
    columns = ["df", "lr_statistic", "p_value"]
    return pd.DataFrame.from_dict(tests, orient="index", columns=columns).rename_axis("term")


class _Restrictions:
    """Fits that hold some coefficients at zero. The whole fit's design and covariance serve them all."""

    def __init__(self, model: Model, spec: ModelSpec) -> None:
        self._model, self._spec = model, spec
        # Otherwise a term's going can change the columns of the rest.
        self._applies = model.record.estimator == "ml" and spec.formula.intercept and model.params.notna().all()
        self._applies &= all(len(term) == 1 for term in spec.formula.terms)

    @cached_property
    def _whole(self) -> tuple[Likelihood, Floats]:
        fitter, model = Fitter(self._spec), self._model
        root = (
            model.covariance_root
            if model.record.covariance_root
            else fitter.estimate(model.link, model.params.to_dict()).covariance_root
        )
        assert root is not None
        return Likelihood(fitter.problem.for_many_passes(), model.link, np.ones(len(root), dtype=bool)), root

    def without(self, terms: tuple[Term, ...]) -> tuple[float, int] | None:
        """The deviance and the rank; or None, if that takes a fit of its own."""
        if not self._applies:
            return None
        (likelihood, root), beta = self._whole, self._model.beta
        spans = [self._spec.layout.placed_terms[self._spec.formula.terms.index(term)][1] for term in terms]
        held = np.array([column for span in spans for column in range(span.start, span.stop)], dtype=np.intp)
        # In units of standard errors the information is the identity, and the restriction is a projection.
        directions, triangle = np.linalg.qr(root[held].T)
        beta, before = beta - root @ (directions @ np.linalg.solve(triangle.T, beta[held])), np.inf
        for _ in range(_MOST_STEPS):
            point = likelihood.at(beta, with_information=False)
            step = point.score @ root
            step -= directions @ (step @ directions)
            if (distance := float(step @ step) / likelihood.problem.mean_weight) < _REACHED:
                return point.objective, len(beta) - len(held)
            if not distance < before / 2:
                break
            beta, before = beta + root @ step, distance
        return None


def compare_nested(*pair: tuple[Model, ModelSpec]) -> pd.DataFrame:
    (small, small_spec), (large, large_spec) = sorted(pair, key=lambda one: one[0].params.count())
    _refuse_unless_nested(small, small_spec, large, large_spec)
    fits = [_deviance_and_rank(model, spec, spec.formula) for model, spec in ((small, small_spec), (large, large_spec))]
    rows = large.record.statistics.rows
    tests = [(np.nan, np.nan, np.nan), _test(*fits)]
    return pd.DataFrame(
        [(rows - rank, deviance, *test) for (deviance, rank), test in zip(fits, tests, strict=True)],
        index=pd.Index([small.record.formula, large.record.formula], name="formula"),
        columns=["df_residual", "deviance", "df", "lr_statistic", "p_value"],
    )


def _deviance_and_rank(model: Model, spec: ModelSpec, formula: Formula) -> tuple[float, int]:
    """Tests use the plain likelihood even after a Firth fit: its limit is finite under separation."""
    if spec.penalty or spec.is_smooth:
        raise FitError("A penalised or smooth fit has no likelihood-ratio tests. Fit it without the penalty or s().")
    layout = lay_out(formula, spec.sample.rows)
    problem = spec.sample.all_rows(layout)
    if not layout.width:
        return null_deviance(problem, model.link, intercept=False), 0
    conditioned = condition(problem)
    guess = model.params.reindex(coefficient_names(layout)).to_numpy()
    return least_deviance(conditioned, model.link, guess), int(conditioned.kept.sum())


def _test(small: tuple[float, int], large: tuple[float, int]) -> tuple[int, float, float]:
    statistic, df = max(small[0] - large[0], 0.0), large[1] - small[1]
    return df, statistic, chi_square_p(statistic, df)


def _refuse_unless_nested(small: Model, small_spec: ModelSpec, large: Model, large_spec: ModelSpec) -> None:
    one, other = small_spec.sample.loans, large_spec.sample.loans
    same_weights = np.array_equal(one.weights, other.weights)  # type: ignore[arg-type]
    if not (one.frame.index.equals(other.frame.index) and np.array_equal(one.event, other.event) and same_weights):
        raise FitError("The models were fitted on different rows. Fit both in one call of glm_grid.")
    if small.link is not large.link:
        raise FitError("Models under different links are not nested. Compare their AIC instead.")

    # The small model is nested if the large one can reproduce an arbitrary predictor of it.
    inner = condition(small_spec.sample.problem(small_spec.layout))
    outer = condition(large_spec.sample.problem(large_spec.layout))
    arbitrary = inner.problem.sample.predictor(np.random.default_rng(0).normal(size=len(inner.kept)) * inner.kept)
    left = arbitrary - outer.problem.sample.predictor(np.zeros(len(outer.kept)))
    design, kept = outer.problem.sample.design, outer.kept
    beta = np.zeros(design.width)
    beta[kept] = np.linalg.solve(design.gram(np.ones(len(left)))[np.ix_(kept, kept)], design.totals(left)[kept])
    if np.abs(left - design.times(beta)).max() > 1e-5 * np.abs(arbitrary).max():
        raise FitError(
            f"{small.record.formula!r} is not nested in {large.record.formula!r}. Compare their AIC instead."
        )
