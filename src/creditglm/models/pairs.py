"""Find the pairs of columns whose joint effect the smooth terms of a formula miss most."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from scipy import special

from creditglm.arrays import Floats, Integers
from creditglm.errors import FormulaError
from creditglm.features.sample import Sample
from creditglm.features.terms.axes import LevelAxis
from creditglm.formula.terms import Formula
from creditglm.formula.tree import Call
from creditglm.models.smooth_terms import PlacedSmooth
from creditglm.models.smoothing import Smoothing
from creditglm.sampling import sampled_rows
from creditglm.solver.links import LINKS
from creditglm.solver.problem import Problem
from creditglm.threads import single_threaded_blas

_MOST_ROWS, _MOST_COLUMNS, _CELLS = 100_000, 30, 16
_MOST_CANDIDATES = 80  # for every choice after the first
_PRIORS = np.array([[1.0], [4.0], [16.0], [64.0]])  # precisions of a cell's effect, in log-odds
_LEAST_EVIDENCE = 4.0
_ENOUGH_FOR_A_MAJORITY = 10  # candidates
Pair = tuple[int, int]


def with_pairs(formula: Formula, smoothing: Smoothing, sample: Sample, most: int) -> Formula:
    """Pairs are ranked by how far the residuals of a logit fit gather in the cells of a coarse grid."""
    singles = [term for term in smoothing.terms if not term.is_a_pair]
    if len(singles) < 2:
        raise FormulaError("pairs are looked for among the columns in s(). Give two or more, as s(.) does.")
    with single_threaded_blas():
        beta = smoothing.smoothness(LINKS["logit"]).coefficients
    problem = smoothing.problem.sample.take(rows := sampled_rows(len(smoothing.problem.sample), _MOST_ROWS))
    singles = sorted(singles, key=lambda term: -_strength(term, beta))[:_MOST_COLUMNS]
    cells = [_coarse_cells(term, sample, rows) for term in singles]
    written = {frozenset(one.source for one in term.call.arguments) for term in smoothing.terms}
    candidates = [
        pair
        for pair in combinations(range(len(singles)), 2)
        if frozenset(singles[place].call.arguments[0].source for place in pair) not in written
    ]
    as_written = {node.source: node for variable in formula.variables() for node in variable.walk()}
    nodes = [as_written[term.call.arguments[0].source] for term in singles]
    best = islice(_best_pairs(problem, problem.predictor(beta), cells, candidates), most)
    found = (Call(nodes[one].place, "s", (nodes[one], nodes[other])) for one, other in best)
    return replace(formula, terms=(*formula.terms, *((pair,) for pair in found)))


def _best_pairs(problem: Problem, eta: Floats, cells: list[Integers], candidates: list[Pair]) -> Iterator[Pair]:
    """Each one's effect is roughly taken out before the next is chosen, or several would tell the same story."""
    weights = 1.0 if problem.weights is None else problem.weights

    sizes = [int(one.max()) + 1 for one in cells]

    def grid(pair: Pair) -> Integers:
        return cells[pair[0]] * sizes[pair[1]] + cells[pair[1]]

    least_evidence = None
    while candidates:
        probability, found = special.expit(eta), {}
        by_row = weights * (problem.event - probability), weights * probability * (1 - probability)
        for pair in candidates:
            shape, cell = (sizes[pair[0]], sizes[pair[1]]), grid(pair)
            score, information = (np.bincount(cell, one, shape[0] * shape[1]).astype(float) for one in by_row)
            found[pair] = _joint_effect(score, information, shape)
        least_evidence = least_evidence or _least_evidence([one.evidence for one in found.values()])
        best, *candidates = sorted(found, key=lambda pair: -found[pair].evidence)[:_MOST_CANDIDATES]
        if found[best].evidence < least_evidence:
            return
        yield best
        eta = eta + np.clip(found[best].effects, -2, 2).take(grid(best))


class _JointEffect(NamedTuple):
    evidence: float
    effects: Floats  # by cell


def _joint_effect(score: Floats, information: Floats, shape: tuple[int, int]) -> _JointEffect:
    """The mean over the grid and over grids of half its fineness, since a pair's effect may be sharp or broad."""
    lines, places = np.indices(shape).reshape(2, -1)
    broad = [(lines + shift) // 2 * shape[1] + (places + shift) // 2 for shift in (0, 1)]
    evidence, effects = 0.0, np.zeros(len(score))
    for share, groups in zip((0.5, 0.25, 0.25), [np.arange(len(score)), *broad], strict=True):
        its_score, its_information = (np.bincount(groups, amounts).astype(float) for amounts in (score, information))
        by_prior = _evidence_by_prior(its_score, its_information)
        evidence += share * by_prior.max()
        effects += share * (its_score / (its_information + _PRIORS[by_prior.argmax()])).take(groups)
    return _JointEffect(evidence, effects)


def _least_evidence(of_all_pairs: list[float]) -> float:
    """More among many. But where most pairs show something, the best are no flukes, and none is turned away."""
    if len(of_all_pairs) >= _ENOUGH_FOR_A_MAJORITY and np.median(of_all_pairs) > 0:
        return -np.inf
    return max(_LEAST_EVIDENCE, 2 * np.log(len(of_all_pairs)) - _LEAST_EVIDENCE)


def _strength(term: PlacedSmooth, beta: Floats) -> float:
    effects, rows = beta[term.span], term.term.axes[0].rows
    return float(np.average(np.abs(effects - np.average(effects, weights=rows)), weights=rows))


def _coarse_cells(term: PlacedSmooth, sample: Sample, rows: Integers) -> Integers:
    """Of about equal size, but split at each jump; or the commonest levels."""
    axis = term.term.axes[0]
    counts, [(cells, _), *upper] = np.array(axis.rows), sample.rows.value(term.call).slots
    if isinstance(axis, LevelAxis):
        return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _CELLS).take(cells[rows])
    knots = len(axis.knots)
    bands = ((np.cumsum(counts[:knots]) - counts[:knots] / 2) / max(counts[:knots].sum(), 1) * _CELLS).astype(int)
    coarse = np.append(0, np.cumsum((np.diff(bands) > 0) | axis.jumps))
    coarse = np.append(coarse, coarse[-1] + 1 + np.arange(len(counts) - knots))
    return coarse.take(cells[rows] + (upper[0][1][rows] > 0.5))


def _evidence_by_prior(score: Floats, information: Floats) -> Floats:
    """About twice the logarithm of the Bayes factor for an effect in each cell, under each prior.

    The single terms have already fitted part of the grid's margins, so that share of the cells costs nothing.
    """
    cost = (1 - 1 / np.sqrt(np.count_nonzero(information) or 1)) * np.log1p(information / _PRIORS)
    return np.sum(score**2 / (information + _PRIORS) - cost, axis=1)
