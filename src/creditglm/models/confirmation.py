"""Have statsmodels confirm a fit: its deviance, that its score is zero, and its standard errors.

All three are sums over the rows. statsmodels works out those of a bounded sample, with its own links and a dense
design, and they take the place of the solver's for those rows. Columns are first scaled by the covariance's root, so
that the score is in standard errors, and a badly scaled design loses no digits.
"""

from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Floats, Integers
from creditglm.models.fitting import Fitter
from creditglm.models.model import Model
from creditglm.sampling import sampled_rows
from creditglm.solver.likelihood import Firth, Likelihood
from creditglm.solver.problem import Problem
from creditglm.threads import single_threaded_blas

_MOST_ROWS, _MOST_CELLS = 10_000, 1_000_000
_SUREST = 1e-9  # nearer to 0 or 1, statsmodels' links are clipped or lose their digits


@dataclass(frozen=True)
class Confirmation:
    """How far statsmodels is from the stored figures. A penalised fit has neither a zero score nor standard errors."""

    rows: int
    deviance: float  # relative
    score: float | None  # the way to the optimum, in standard errors
    std_errors: float | None  # relative, for the one that differs most


def confirm(model: Model, fitter: Fitter, covariance_root: Floats | None) -> Confirmation:
    from creditglm.models.in_statsmodels import binomial_glm

    problem, link, kept = fitter.problem, model.link, model.params.notna().to_numpy()
    rows = _sample_rows(model, typical := problem.typical)
    if not len(rows):
        return Confirmation(0, np.inf, None, None)
    sample = typical.take(rows)
    root = np.ones((len(kept), 1)) if covariance_root is None else covariance_root[:, kept]
    with single_threaded_blas():
        columns = sample.design.to_sparse().toarray()
        eta = columns @ model.beta + (0 if sample.offset is None else sample.offset)
        glm = binomial_glm(sample.event.astype(float), columns @ root, link.name, eta, sample.weights)
        here = np.zeros(root.shape[1])
        deviance = glm.family.deviance(glm.endog, glm.predict(here), glm.var_weights)
        if covariance_root is None or model.record.estimator == "firth":
            whole, some = (Likelihood(one, link, kept).objective(model.beta[kept]) for one in (problem, sample))
            of_the_others = whole - some
        if covariance_root is None:
            return Confirmation(len(rows), abs((deviance + of_the_others) / model.deviance - 1), None, None)

        objective, score, information = _of_the_other_rows(model, fitter, rows, root)
        off_by = abs((deviance + (objective if model.record.estimator == "ml" else of_the_others)) / model.deviance - 1)
        score += glm.score(here, scale=1.0)
        information -= glm.hessian(here, scale=1.0, observed=False)
        errors = np.sqrt(np.abs(np.einsum("ij,ji->i", root, np.linalg.solve(information, root.T))))
    distance = float(np.linalg.norm(score) / np.sqrt(problem.mean_weight))  # whatever the unit of the weights
    return Confirmation(len(rows), off_by, distance, float(np.abs(errors[kept] / model.bse[kept] - 1).max()))


def _sample_rows(model: Model, problem: Problem) -> Integers:
    rows = sampled_rows(len(problem), min(_MOST_ROWS, _MOST_CELLS // problem.design.width))
    probability = model.link.probability(problem.take(rows).predictor(model.beta))
    return rows[(probability > _SUREST) & (probability < 1 - _SUREST)]


def _of_the_other_rows(model: Model, fitter: Fitter, sampled: Integers, root: Floats) -> tuple[float, Floats, Floats]:
    """Their deviance, score and information, by the solver; with Firth's penalty, which statsmodels lacks."""
    conditioned, kept = fitter.conditioned, model.params.notna().to_numpy()
    beta, scaling = conditioned.from_original(model.beta)[kept], conditioned.from_original(root)[kept]
    kind = Firth if model.record.estimator == "firth" else Likelihood
    whole = kind(conditioned.problem, model.link, kept).at(beta, with_information=True)
    sample = Likelihood(conditioned.problem.typical.take(sampled), model.link, kept).at(beta, with_information=True)
    assert whole.information is not None
    assert sample.information is not None
    information = scaling.T @ (whole.information - sample.information) @ scaling
    return whole.objective - sample.objective, (whole.score - sample.score) @ scaling, information
