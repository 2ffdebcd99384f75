"""A fit in statsmodels' terms. Importing this module imports statsmodels, which `glm` must not wait for."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy import sparse
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper
from statsmodels.stats.sandwich_covariance import S_white_simple

from creditglm.arrays import Floats
from creditglm.errors import DataError, FitError
from creditglm.models.model import Model
from creditglm.parts import Parts
from creditglm.sampling import random_fractions
from creditglm.solver.problem import Problem, Rows

_LINKS = {
    "logit": families.links.Logit,
    "probit": families.links.Probit,
    "cloglog": families.links.CLogLog,
    "cauchit": families.links.Cauchy,
}
_MOST_CELLS = 250_000_000  # two gigabytes
_CELLS_AT_A_TIME, _ROWS_AT_A_TIME = 2_000_000, 100_000
_MOST_SUMS, _SHARE_COUNTED = 4_000_000, 0.002  # groups times coefficients; and the groups by which all are counted


class _OfFullRank(GLM):
    """Aliased columns are left out already, and finding the rank again would take longer than all the rest."""

    def initialize(self) -> None:
        self.wnobs, columns = self.exog.shape
        self.df_model, self.df_resid = columns - 1, self.wnobs - columns


def binomial_glm(event: object, columns: object, link: str, offset: Floats | None, weights: Floats | None) -> GLM:
    """Weights are R's prior weights."""
    return _OfFullRank(event, columns, families.Binomial(_LINKS[link]()), offset=offset, var_weights=weights)


def glm_results(model: Model, problem: Problem, index: pd.Index) -> GLMResults:
    """At the model's estimates, without its aliased columns. statsmodels works out the covariance."""
    if model.record.estimator not in ("ml", "firth"):
        raise FitError("statsmodels' diagnostics do not hold for a penalised or smooth fit. Fit a plain formula.")
    if len(problem) * problem.design.width > _MOST_CELLS:
        raise FitError(f"statsmodels needs the whole design, and it has over {_MOST_CELLS:,} cells. Fit on a sample.")
    estimates = model.params.dropna()
    columns = pd.DataFrame(problem.design.to_sparse().toarray(), index, model.params.index.tolist())[
        estimates.index.tolist()
    ]
    event = pd.Series(problem.event.astype(float), index, name=model.record.outcome.column)
    glm, beta = binomial_glm(event, columns, model.link.name, problem.offset, problem.weights), estimates.to_numpy()
    glm.scaletype, glm.scale, glm.mu = None, 1.0, glm.predict(beta)  # which its own `fit` would set
    weighted = glm.exog * np.sqrt(glm.hessian_factor(beta, scale=1.0, observed=False))[:, None]
    root = np.linalg.inv(np.linalg.qr(weighted, mode="r"))
    results = GLMResults(glm, beta, root @ root.T, scale=1.0)
    results.method, results.converged, results.fit_history = "creditglm", True, {"iteration": 0}
    return GLMResultsWrapper(results)


def clustered_errors(model: Model, problem: Rows, groups: Parts[pd.Series]) -> Floats:
    """The sandwich, with the small-sample factor of Stata and of R's vcovCL(type = "HC1"). NaN where aliased.

    Where a table in parts has very many groups, a random share of them stands for all.
    """
    root, rows, doing = model.covariance_root, len(problem), "Clustering"
    hashes, share = groups.viewed(_hashes_of_groups).held(doing), 1.0
    if not hashes.is_whole:
        glimpsed = np.unique(np.concatenate(list(hashes.each(_drawn_to_count, doing))))
        share = min(_MOST_SUMS / len(root) / max(len(glimpsed) / _SHARE_COUNTED, 1), 1.0)
    parts = Parts.whole(problem, rows) if isinstance(problem, Problem) else problem.parts
    by_part = parts.beside(hashes).each(partial(_scores_by_group, model.link.name, model.beta, share), doing)
    _, sums = reduce(lambda one, other: _by_key(*zip(one, other, strict=True)), by_part)
    if sums.shape[0] < 2:
        raise DataError("Clustering needs two or more groups. Name another column.")
    step, count = _CELLS_AT_A_TIME // len(root), sums.shape[0] / share
    meat = sum(S_white_simple(sums[start : start + step] @ root) for start in range(0, sums.shape[0], step)) / share
    factor = count / (count - 1) * (rows - 1) / (rows - model.params.count())
    return np.where(model.params.isna(), np.nan, np.sqrt(factor * np.einsum("ij,ij->i", root @ meat, root)))


def _hashes_of_groups(groups: pd.Series) -> np.ndarray:
    if groups.isna().any():
        raise DataError(f'Clustering needs a value of "{groups.name}" in every row. Name another column.')
    return pd.util.hash_pandas_object(groups, index=False).to_numpy()


def _drawn_to_count(hashes: np.ndarray) -> np.ndarray:
    return np.unique(hashes[random_fractions(hashes, seed=0) < _SHARE_COUNTED])


def _scores_by_group(
    link: str, beta: Floats, share: float, both: tuple[Problem, np.ndarray]
) -> tuple[np.ndarray, sparse.csr_array]:
    problem, hashes = both
    drawn = np.flatnonzero(random_fractions(hashes, seed=1) <= share)
    matrices = [sparse.csr_array((0, len(beta)))]
    for start in range(0, len(drawn), _ROWS_AT_A_TIME):
        some = problem.take(drawn[start : start + _ROWS_AT_A_TIME])
        glm = binomial_glm(some.event.astype(float), np.ones((len(some), 1)), link, some.predictor(beta), some.weights)
        matrices.append(sparse.diags_array(glm.score_factor(np.zeros(1), scale=1.0)) @ some.design.to_sparse())
    return _by_key([hashes[drawn]], matrices)


def _by_key(keys: Sequence[np.ndarray], matrices: Sequence[sparse.csr_array]) -> tuple[np.ndarray, sparse.csr_array]:
    distinct, codes = np.unique(np.concatenate(keys), return_inverse=True)
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), (len(distinct), len(codes)))
    return distinct, members @ sparse.vstack(matrices, format="csr")
