"""Fit a design that has smooth terms: their penalties, their directions, and what is stored about each."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.features.layout import Layout
from creditglm.features.sample import Sample
from creditglm.features.terms.axes import Axis, LevelAxis, NumberAxis
from creditglm.features.terms.smooth import Direction
from creditglm.models.monotone import Slopes
from creditglm.models.smooth_terms import PlacedSmooth, SmoothSummary, smooth_terms, summaries
from creditglm.solver.conditioning import condition, on_basis
from creditglm.solver.estimate import Estimate, estimate, flat_start
from creditglm.solver.likelihood import Likelihood, spread_out
from creditglm.solver.links import Link
from creditglm.solver.problem import Problem, Rows
from creditglm.solver.quadratic import Block, Inequalities
from creditglm.solver.smooth import SmoothFit
from creditglm.threads import single_threaded_blas

_FIRST_WEIGHT = 10.0
# In the order of `_penalties`. Chance often passes for a slope or a bend; a jump or a code was found by its evidence.
_DOUBTS = np.array([3.0, 3.0, 0.0, 0.0])
_LIGHTEST_OF_A_PAIR = 0.05  # its penalties add up over many more cells than a single term's
_PILOT_ROWS_PER_CLASS = 16_000
_AGAINST_SEPARATION = 1 / 2.5**2  # a normal prior on ordinary coefficients, where they have no finite answer


@dataclass(frozen=True)
class SmoothEstimate(Estimate):
    parameters: float = 0.0  # effective
    summaries: tuple[SmoothSummary, ...] = ()


class Smoothness(NamedTuple):
    """Where the learning of the penalties ended."""

    coefficients: Floats  # for every column of the design
    weights: dict[str, Floats]  # by the label of the term


class Smoothing:
    """`start` is the smoothness of the layout's first terms alone, under the logit link."""

    def __init__(self, problem: Rows, layout: Layout, sample: Sample, start: Smoothness | None) -> None:
        problem = problem.in_loans()  # or the weights' unit would change the penalties
        self.terms, self._start = smooth_terms(layout, sample.rows.encoding), start
        self._learned = sample.shared_work.setdefault((layout.model_dump_json(), start is None), {})
        self._is_smooth = np.zeros(layout.width + 1, dtype=bool)
        for term in self.terms:
            self._is_smooth[term.span] = True
        self._intercept = layout.intercept
        self._ordinary = condition(problem.changed(partial(_without_smooth_terms, self._is_smooth)))
        self.problem = problem.changed(partial(on_basis, self._ordinary.basis))
        self._kept = self._ordinary.kept | self._is_smooth[:-1]
        for term in self.terms:
            self._kept[term.span] = _free_cells(term)

    def smoothness(self, link: Link) -> Smoothness:
        if link.name not in self._learned:
            self.unconstrained(link)
        return self._learned[link.name]

    def unconstrained(self, link: Link) -> SmoothFit:
        """The penalties are learned once for a sample, however many variants need them."""
        known = self._learned.get(link.name) or (self._start if link.name == "logit" else None)
        own = self._blocks(known.weights if known else {})
        blocks = [*own.values(), *self._against_separation(link)]
        if known:
            start = np.pad(known.coefficients, (0, len(self._kept) - len(known.coefficients)))[self._kept]
        else:
            start = self._first_guess(link, blocks)
        fit = SmoothFit(Likelihood(self.problem.sample, link, self._kept), blocks, start)
        if link.name not in self._learned:
            fit.learn_weights()
            weights = {label: block.weights for label, block in own.items()}
            self._learned[link.name] = Smoothness(self.coefficients(fit), weights)
        return fit

    def coefficients(self, fit: SmoothFit) -> Floats:
        """For the columns of `problem`."""
        beta = np.zeros(len(self._kept))
        beta[self._kept] = fit.point.beta
        return beta

    def estimate(self, link: Link, toward_default: int, signs: dict[str, Direction]) -> SmoothEstimate:
        """`signs` are directions of the default rate, by column, for the terms that do not give their own."""
        kept = self._kept
        with single_threaded_blas():
            fit = self.unconstrained(link)
            if self.problem is not self.problem.sample:
                fit = _under_fixed_penalties(Likelihood(self.problem, link, kept), fit.blocks, fit.point.beta)
            slopes = Slopes(self.terms, kept, toward_default)
            directions = slopes.choose_shapes(fit.point.beta, fit.covariance, signs)
            inequalities = Inequalities(slopes.broken_rows, len(fit.point.beta))
            fit.reach_optimum(inequalities)
            freedom, root = np.zeros(len(kept)), spread_out(fit.factor.inverse_root(), kept)
            freedom[kept] = np.einsum("ij,ij->i", inequalities.restricted(fit.covariance), fit.information)
            beta = self.coefficients(fit)
            found = sorted(summaries(self.terms, beta, root, freedom, directions), key=lambda one: -one.strength)
        coefficients = np.where(kept | self._is_smooth[:-1], self._ordinary.to_original(beta), np.nan)
        return SmoothEstimate(
            "smooth", coefficients, self._ordinary.to_original(root), None, freedom.sum(), tuple(found)
        )

    def _blocks(self, weights: dict[str, Floats]) -> dict[str, Block]:
        places, blocks = np.cumsum(self._kept) - 1, {}
        for term in self.terms:
            if (free := self._kept[term.span]).any():
                matrices = np.array([matrix[np.ix_(free, free)] for matrix in _penalties(term.term.axes)])
                used = matrices.any(axis=(1, 2))
                first = weights.get(term.label, np.full(used.sum(), _FIRST_WEIGHT))
                block = Block(places[term.span][free], matrices[used], first)
                if term.is_a_pair:
                    block.lightest = _LIGHTEST_OF_A_PAIR
                else:
                    block.doubts = _DOUBTS[np.flatnonzero(used)]
                blocks[term.label] = block
        return blocks

    def _against_separation(self, link: Link) -> list[Block]:
        ordinary = (np.cumsum(self._kept) - 1)[self._ordinary.kept][self._intercept :]
        if not (len(ordinary) and estimate(self._ordinary, link).separation):
            return []
        return [Block(ordinary, np.eye(len(ordinary))[None], np.array([_AGAINST_SEPARATION]), is_learned=False)]

    def _first_guess(self, link: Link, blocks: list[Block]) -> Floats:
        start = flat_start(self._ordinary, link, self._kept)
        if len(self.problem.sample) <= 8 * _PILOT_ROWS_PER_CLASS:
            return start
        pilot = self.problem.sample.balanced_sample(_PILOT_ROWS_PER_CLASS)
        heavier = [replace(block, weights=block.weights * pilot.mean_weight) for block in blocks]
        return _under_fixed_penalties(Likelihood(pilot, link, self._kept), heavier, start).point.beta


def _under_fixed_penalties(likelihood: Likelihood, blocks: list[Block], start: Floats) -> SmoothFit:
    fit = SmoothFit(likelihood, [replace(block, is_learned=False) for block in blocks], start)
    fit.learn_weights()
    return fit


def _without_smooth_terms(is_smooth: Mask, problem: Problem) -> Problem:
    design = problem.design
    is_ordinary = ~is_smooth[design.cells[:, 0]]
    cells, values = design.cells[is_ordinary], design.values[is_ordinary[: len(design.values)]]
    return replace(problem, design=replace(design, cells=cells, values=values))


def _free_cells(term: PlacedSmooth) -> Mask:
    """A number's effect is zero at its middle knot, and a cell that no row can reach needs no coefficient."""
    free = np.ones(term.term.shape, dtype=bool)
    for side, axis in enumerate(term.term.axes):
        if isinstance(axis, NumberAxis):
            np.moveaxis(free, side, 0)[[*axis.stand_ins, *([] if term.is_a_pair else [axis.middle])]] = False
    return free.ravel()


def _penalties(axes: list[Axis]) -> list[Floats]:
    """For a number: on its slopes, its bends, its jumps, and its codes and blank. The first can flatten it away."""
    if len(axes) == 2:
        one, other = (np.eye(len(axis.rows)) for axis in axes)
        along_one, along_other = (_square(_steps(axis)[0]) for axis in axes)
        return [np.kron(*both).astype(float) for both in ((one, other), (along_one, other), (one, along_other))]
    if isinstance(axis := axes[0], LevelAxis):
        return [np.eye(len(axis.rows))]
    slopes, jumps = _steps(axis)
    return list(map(_square, [slopes, np.diff(slopes, axis=0), jumps, np.eye(len(axis.rows))[len(axis.knots) :]]))


def _steps(axis: Axis) -> tuple[Floats, Floats]:
    """The differences from each knot to the next: those that are no jump, and those that are."""
    if isinstance(axis, LevelAxis):
        return np.zeros((0, len(axis.rows))), np.zeros((0, len(axis.rows)))
    steps = np.diff(np.eye(len(axis.rows))[: len(axis.knots)], axis=0)
    return steps[~axis.jumps], steps[axis.jumps]


def _square(rows: Floats) -> Floats:
    return rows.T @ rows
