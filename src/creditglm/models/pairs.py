"""Find the pairs of columns whose joint effect the smooth terms of a formula miss.

A pair is judged by the residuals of the fit without it. It enters only if nearly all random halves of the borrowers
show it, which is stability selection (Meinshausen and Bühlmann, 2010).
"""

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
from creditglm.features.terms.smooth import MOST_CELLS_IN_A_PAIR
from creditglm.formula.terms import Formula
from creditglm.formula.tree import Call
from creditglm.models.smooth_terms import PlacedSmooth
from creditglm.models.smoothing import Smoothing
from creditglm.sampling import random_fractions, sampled_by_key
from creditglm.solver.problem import Problem
from creditglm.threads import single_threaded_blas

_MOST_ROWS, _MOST_COLUMNS = 100_000, 30  # these bound the time of the search
_BLOCKS = 8  # of borrowers; the halves are the 70 ways to take four of them
_HALVES = np.array([np.isin(range(_BLOCKS), half) for half in combinations(range(_BLOCKS), _BLOCKS // 2)], dtype=float)
_SHARE_THAT_MUST_AGREE = 0.8
_LEAST_EVIDENCE = 1.0  # in a half, as twice the logarithm of a Bayes factor; at zero, pure noise gets pairs
_PRIOR_VARIANCES = 4.0 ** np.arange(-3, 2)  # of a joint effect in log-odds, from slight to huge
_WAVES = 6  # a joint effect along a number is a sum of so many cosines; more would add next to nothing


class _Margin(NamedTuple):
    """One column of a pair."""

    cells: Integers  # of each row
    patterns: Floats  # a basis for the joint effect along this column, with a line for each cell


class _Candidate:
    """A pair's possible joint effects, as uncorrelated patterns that neither column could give by itself."""

    def __init__(self, one: _Margin, other: _Margin, variances: Floats) -> None:
        self._margins = one, other
        lines, places = len(one.patterns), len(other.patterns)
        information = np.bincount(self._cells(), variances, lines * places)
        alone = np.hstack([np.repeat(np.eye(lines), places, axis=0), np.tile(np.eye(places), (lines, 1))])
        weighted = alone.T * information
        patterns = np.kron(one.patterns, other.patterns)
        patterns -= alone @ np.linalg.solve(weighted @ alone + 1e-6 * np.eye(lines + places), weighted @ patterns)
        own_information, rotation = np.linalg.eigh(patterns.T * information @ patterns)
        self._information = own_information.clip(0)
        self._patterns = patterns @ rotation

    def scores(self, residuals: Floats, blocks: Integers) -> Floats:
        """Return how far the residuals of each block of borrowers follow each pattern."""
        size = len(self._patterns)
        by_cell = np.bincount(self._cells() + blocks * size, residuals, _BLOCKS * size)
        return by_cell.reshape(_BLOCKS, size) @ self._patterns

    def evidence_in_halves(self, scores: Floats) -> Floats:
        """Return each half's evidence for a joint effect, under the prior that suits it best."""
        return _evidence(_HALVES @ scores, self._information / 2).max(axis=0)

    def effects(self, scores: Floats) -> Floats:
        """Return each row's joint effect in log-odds, after one scoring step on all borrowers."""
        total = scores.sum(axis=0)
        prior_variance = _PRIOR_VARIANCES[_evidence(total[None], self._information).argmax()]
        return (self._patterns @ (total / (self._information + 1 / prior_variance))).take(self._cells())

    def _cells(self) -> Integers:
        one, other = self._margins
        return one.cells * len(other.patterns) + other.cells


def with_pairs(formula: Formula, smoothing: Smoothing, sample: Sample, most: int) -> Formula:
    """Return the formula with up to so many pairs of the columns in its smooth terms."""
    singles = [term for term in smoothing.terms if not term.is_a_pair]
    if len(singles) < 2:
        raise FormulaError("pairs are looked for among the columns in s(). Give two or more, as s(.) does.")
    keys = sample.keys(formula.columns())
    rows = sampled_by_key(keys, _MOST_ROWS)
    blocks = (random_fractions(keys[rows], seed=1) * _BLOCKS).astype(np.intp)
    problem = smoothing.evidence.take(rows)
    written = {frozenset(term.sources) for term in smoothing.terms}
    with single_threaded_blas():
        beta = smoothing.smoothness().coefficients
        strongest = sorted(singles, key=lambda term: -_strength(term, beta))[:_MOST_COLUMNS]
        margins = {term.sources[0]: _margin(term, sample, rows) for term in strongest}
        pairs = [pair for pair in combinations(margins, 2) if frozenset(pair) not in written]
        best = list(islice(_agreed_pairs(problem, problem.predictor(beta), margins, pairs, blocks), most))
    nodes = {node.source: node for variable in formula.variables() for node in variable.walk()}
    found = (Call(nodes[one].place, "s", (nodes[one], nodes[other])) for one, other in best)
    return replace(formula, terms=(*formula.terms, *((pair,) for pair in found)))


def _agreed_pairs(
    problem: Problem, eta: Floats, margins: dict[str, _Margin], pairs: list[tuple[str, str]], blocks: Integers
) -> Iterator[tuple[str, str]]:
    """Yield the clearest pair first. Its effect is taken out before the next, or several would tell the same story."""
    probability = special.expit(eta)
    variances = problem.row_weights * probability * (1 - probability)
    candidates = ((pair, _Candidate(margins[pair[0]], margins[pair[1]], variances)) for pair in pairs)
    while True:
        residuals = problem.row_weights * (problem.event - special.expit(eta))
        agreed = []
        for pair, candidate in candidates:
            scores = candidate.scores(residuals, blocks)
            evidence = candidate.evidence_in_halves(scores)
            if np.mean(evidence > _LEAST_EVIDENCE) >= _SHARE_THAT_MUST_AGREE:
                agreed.append((evidence.mean(), pair, candidate, scores))
        if not agreed:
            return
        (_, pair, candidate, scores), *others = sorted(agreed, key=lambda found: -found[0])
        yield pair
        eta = eta + candidate.effects(scores).clip(-2, 2)  # one step overshoots where a cell has only one outcome
        candidates = (found[1:3] for found in others)


def _evidence(scores: Floats, information: Floats) -> Floats:
    """Return about twice the logarithm of the Bayes factor, for each prior variance and each line of scores."""
    prior = _PRIOR_VARIANCES[:, None, None]
    return np.sum(scores**2 / (information + 1 / prior) - np.log1p(prior * information), axis=2)


def _strength(term: PlacedSmooth, beta: Floats) -> float:
    effects, rows = beta[term.span], term.term.axes[0].rows
    return float(np.average(np.abs(effects - np.average(effects, weights=rows)), weights=rows))


def _margin(term: PlacedSmooth, sample: Sample, rows: Integers) -> _Margin:
    """Along a number, a joint effect is a random walk over the knots. Levels, codes and blanks vary by themselves."""
    [axis] = term.term.axes
    (cells, _), *next_knot = sample.rows.value(term.call).slots
    if isinstance(axis, LevelAxis):
        ranks = np.argsort(np.argsort(-np.array(axis.rows), kind="stable")).clip(max=MOST_CELLS_IN_A_PAIR - 1)
        return _Margin(ranks.take(cells[rows]), np.eye(ranks.max() + 1))
    knots = len(axis.knots)
    frequencies = np.pi * np.arange(1, min(knots, _WAVES + 1))
    waves = np.sqrt(8) * np.cos(np.outer((np.arange(knots) + 0.5) / knots, frequencies)) / frequencies
    apart = np.eye(len(axis.rows))[:, knots:][:, axis.reached[knots:]]
    nearest = cells[rows].astype(np.intp) + (next_knot[0][1][rows] > 0.5)
    return _Margin(nearest, np.hstack([np.pad(waves, ((0, len(axis.rows) - knots), (0, 0))), apart]))
