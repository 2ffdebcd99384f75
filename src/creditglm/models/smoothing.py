"""Fit a design that has smooth terms.

Smoothness and shapes are learned once, from the evidence and under the logit link. The fit under any link then only
solves for the coefficients, on all rows with their own weights. So the variants of a formula differ in the link alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from creditglm.arrays import Floats, Mask
from creditglm.features.layout import Layout
from creditglm.features.sample import Sample
from creditglm.formula.tree import backticked
from creditglm.models.monotone import Slopes
from creditglm.models.shapes import Shape, price_of_a_turn
from creditglm.models.smooth_terms import SmoothSummary, smooth_terms, summaries
from creditglm.sampling import sampled_rows
from creditglm.solver.conditioning import condition, on_basis
from creditglm.solver.estimate import Estimate, estimate, flat_start
from creditglm.solver.likelihood import Likelihood, spread_out
from creditglm.solver.links import LINKS, Link
from creditglm.solver.problem import Problem, Rows
from creditglm.solver.quadratic import Block, Inequalities, restricted
from creditglm.solver.smooth import SmoothFit
from creditglm.threads import single_threaded_blas

_LOGIT = LINKS["logit"]
_FIRST_WEIGHT = 10.0  # of every penalty, from which the learning starts
_PRIOR_DEGREES_OF_FREEDOM = 3.0  # in a small file chance often passes for an effect; a pair has had to prove itself
_PILOT_ROWS_PER_CLASS = 16_000
_AGAINST_SEPARATION = 1 / 2.5**2  # a normal prior on ordinary coefficients, where they have no finite answer


@dataclass(frozen=True)
class SmoothEstimate(Estimate):
    """An estimate with a summary of each smooth term."""

    summaries: tuple[SmoothSummary, ...] = ()


class Smoothness(NamedTuple):
    """What the fit without constraints taught."""

    coefficients: Floats  # for every column of the design
    weights: dict[str, Floats]  # of the penalties, by the label of the term
    shapes: dict[str, Shape]  # by the source of the number


class _Shaped(NamedTuple):
    """The logit fit that keeps the shapes, from which the other links start."""

    coefficients: Floats
    binding: sparse.csr_array  # the constraints that held it back


@dataclass
class _Learned:
    """What the variants of a formula share on one sample. It is filled in as they come to need it."""

    smoothness: Smoothness | None = None
    shaped: _Shaped | None = None


class Smoothing:
    """A design with smooth terms. `start` is the smoothness of its terms without the pairs that a search added."""

    def __init__(self, problem: Rows, layout: Layout, sample: Sample, start: Smoothness | None) -> None:
        self.terms = smooth_terms(layout, sample.rows.encoding)
        self._sample = sample
        self._start = start
        self._intercept = layout.intercept
        self._learned = sample.shared_work.setdefault((layout.model_dump_json(), start is None), _Learned())
        self._is_smooth = np.zeros(layout.width + 1, dtype=bool)
        for term in self.terms:
            self._is_smooth[term.span] = True
        problem = problem.reweighted(sample.weight_scale)
        self._ordinary = condition(problem.changed(partial(_without_smooth_terms, self._is_smooth)))
        self._problem = problem.changed(partial(on_basis, self._ordinary.basis))
        self._kept = self._ordinary.kept | self._is_smooth[:-1]
        for term in self.terms:
            self._kept[term.span] = term.term.free_cells()
        self._slopes = Slopes(self.terms, self._kept, sample.loans.outcome.toward_default)

    @cached_property
    def evidence(self) -> Problem:
        """The rows in memory, each weighted by the number of independent borrowers that it is worth."""
        if self._sample.side is None and self._sample.evidence.worth is None:
            return self._problem.sample
        return replace(self._problem.sample, weights=self._sample.evidence.worth)

    def smoothness(self) -> Smoothness:
        """Return the penalties' weights and the numbers' shapes, with the coefficients before any shape is imposed."""
        if self._learned.smoothness is None:
            self._unconstrained()
        assert self._learned.smoothness is not None
        return self._learned.smoothness

    def estimate(self, link: Link) -> SmoothEstimate:
        """Fit the coefficients under this link, with the learned penalties and shapes."""
        kept = self._kept
        with single_threaded_blas():
            fit, binding = self._constrained(link)
            root = spread_out(fit.factor.inverse_root(), kept)
            freedom = np.zeros(len(kept))
            freedom[kept] = np.einsum("ij,ij->i", restricted(fit.covariance, binding), fit.information)
            beta = self._spread(fit.point.beta)
            shapes = {source: shape.name for source, shape in self.smoothness().shapes.items()}
            found = sorted(summaries(self.terms, beta, root, freedom, shapes), key=lambda one: -one.strength)
        coefficients = np.where(kept | self._is_smooth[:-1], self._ordinary.to_original(beta), np.nan)
        return SmoothEstimate(
            "smooth", coefficients, self._ordinary.to_original(root), None, float(freedom.sum()), tuple(found)
        )

    def _unconstrained(self) -> SmoothFit:
        known = self._learned.smoothness or self._start
        own = self._blocks(known.weights if known else {})
        blocks = [*own.values(), *self._against_separation]
        if known:
            start = np.pad(known.coefficients, (0, len(self._kept) - len(known.coefficients)))[self._kept]
        else:
            start = self._first_guess(blocks)
        fit = SmoothFit(Likelihood(self.evidence, _LOGIT, self._kept), blocks, start)
        if self._learned.smoothness is None:
            fit.learn_weights()
            weights = {label: block.weights for label, block in own.items()}
            self._learned.smoothness = Smoothness(self._spread(fit.point.beta), weights, self._shapes(fit))
        return fit

    def _shapes(self, fit: SmoothFit) -> dict[str, Shape]:
        given = {backticked(column): sign for column, sign in self._sample.rows.options.directions.items()}
        price = price_of_a_turn(self._sample.evidence.of_the_rarer_outcome)
        judged_by = fit.point.beta, fit.covariance, given, price
        # The fit without the pairs that were searched for has less noise, and so chooses better shapes.
        shapes = self._start.shapes if self._start else self._slopes.choose_shapes(*judged_by)
        return self._slopes.allowing_reversals(shapes, *judged_by)

    def _constrained(self, link: Link) -> tuple[SmoothFit, sparse.csr_array]:
        """Return the fit at its optimum, and the constraints that bind there."""
        if self._learned.shaped is None:
            fit = self._unconstrained()
            binding = self._keep_the_shapes(fit, sparse.csr_array((0, len(fit.point.beta))))
            self._learned.shaped = _Shaped(fit.point.beta, binding)
            if link is _LOGIT and self.evidence is self._problem:
                return fit, binding
        fit = self._carried_over(self._learned.shaped.coefficients, link)
        return fit, self._keep_the_shapes(fit, self._learned.shaped.binding)

    def _keep_the_shapes(self, fit: SmoothFit, likely_to_bind: sparse.csr_array) -> sparse.csr_array:
        inequalities = Inequalities(partial(self._slopes.broken_rows, self.smoothness().shapes), likely_to_bind)
        fit.reach_optimum(inequalities)
        return inequalities.binding

    def _carried_over(self, shaped: Floats, link: Link) -> SmoothFit:
        """Another link measures effects in another unit. The start and the penalties are converted to that."""
        some = self.evidence.take(sampled_rows(len(self.evidence), _PILOT_ROWS_PER_CLASS))
        unit = _unit_of_effects(link, _LOGIT.probability(some.predictor(self._spread(shaped))), some.row_weights)
        blocks = [*self._blocks(self.smoothness().weights).values(), *self._against_separation]
        blocks = [replace(block, weights=block.weights / unit**2, is_learned=False) for block in blocks]
        flat_in_evidence = flat_start(self.evidence, _LOGIT, self._kept)
        start = flat_start(self._problem.sample, link, self._kept) + unit * (shaped - flat_in_evidence)
        return SmoothFit(Likelihood(self._problem, link, self._kept), blocks, start)

    def _spread(self, beta: Floats) -> Floats:
        """Return a coefficient for every column of the design."""
        whole = np.zeros(len(self._kept))
        whole[self._kept] = beta
        return whole

    def _blocks(self, weights: dict[str, Floats]) -> dict[str, Block]:
        places, blocks = np.cumsum(self._kept) - 1, {}
        for term in self.terms:
            if (free := self._kept[term.span]).any():
                matrices = np.array([matrix[np.ix_(free, free)] for matrix in term.term.penalties()])
                used = matrices.any(axis=(1, 2))
                first = weights.get(term.label, np.full(used.sum(), _FIRST_WEIGHT))
                prior_freedom = 0.0 if term.is_a_pair else _PRIOR_DEGREES_OF_FREEDOM
                blocks[term.label] = Block(places[term.span][free], matrices[used], first, prior_freedom=prior_freedom)
        return blocks

    @cached_property
    def _against_separation(self) -> list[Block]:
        ordinary = (np.cumsum(self._kept) - 1)[self._ordinary.kept][self._intercept :]
        if not (len(ordinary) and estimate(self._ordinary, _LOGIT).separation):
            return []
        return [Block(ordinary, np.eye(len(ordinary))[None], np.array([_AGAINST_SEPARATION]), is_learned=False)]

    def _first_guess(self, blocks: list[Block]) -> Floats:
        start = flat_start(self.evidence, _LOGIT, self._kept)
        if len(self.evidence) <= 8 * _PILOT_ROWS_PER_CLASS:
            return start
        pilot = self.evidence.balanced_sample(_PILOT_ROWS_PER_CLASS)
        heavier = [replace(block, weights=block.weights * pilot.mean_weight, is_learned=False) for block in blocks]
        fit = SmoothFit(Likelihood(pilot, _LOGIT, self._kept), heavier, start)
        fit.learn_weights()
        return fit.point.beta


def _unit_of_effects(link: Link, probability: Floats, weights: Floats) -> float:
    """Return the effect under this link that the rows tell as clearly as they tell an effect of one under logit."""
    probability = probability.clip(1e-9, 1 - 1e-9)
    variance = probability * (1 - probability)
    information = link.density(link.predictor(probability)) ** 2 / variance
    return float(np.sqrt(weights @ variance / (weights @ information)))


def _without_smooth_terms(is_smooth: Mask, problem: Problem) -> Problem:
    design = problem.design
    is_ordinary = ~is_smooth[design.cells[:, 0]]
    cells, values = design.cells[is_ordinary], design.values[is_ordinary[: len(design.values)]]
    return replace(problem, design=replace(design, cells=cells, values=values))
