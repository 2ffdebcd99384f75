"""Fisher scoring: the product's one numerical loop.

Two things are added to the textbook step. The information is reused while the steps do well, since it
is most of the cost of a pass. And the last few steps correct it, as in L-BFGS, which stops the zigzag
that arises where the expected information is far from the true curvature.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.solver.likelihood import Likelihood, Point
from creditglm.solver.linear import Cholesky, Factorised, factorised

# Distances are score' information^-1 score: the squared way to the optimum, in standard errors.
VERIFIED = 1e-12
_NEAR = 0.1
_GOOD_PROGRESS = 0.15
_MOST_STEPS = 300
_MOST_HALVINGS = 80
_REMEMBERED_STEPS = 12
_CHEAP_ROWS = 2_000  # up to here a pass costs little more with the information than without


@dataclass(frozen=True)
class Checkpoint:
    """A point near the optimum, with its own information."""

    point: Point
    factor: Factorised
    step: Floats  # the plain scoring step from here
    converged: bool


@dataclass(frozen=True)
class _Progress:
    tolerance: float
    passes_are_cheap: bool
    distance: float = np.inf
    ratio: float = np.nan  # of this distance to the one before

    def to(self, distance: float) -> _Progress:
        return replace(self, distance=distance, ratio=distance / max(self.distance, np.finfo(float).tiny))

    @property
    def is_slow(self) -> bool:
        return self.ratio > _GOOD_PROGRESS

    @property
    def has_converged(self) -> bool:
        """Where more digits cost next to nothing, it goes on for as long as they come."""
        gains_digits = self.passes_are_cheap and self.distance > self.tolerance**1.5 and self.ratio < 0.8
        return self.distance < self.tolerance and not gains_digits

    @property
    def needs_new_information(self) -> bool:
        """The next point needs its own if the old does badly, or if that point is likely to be the last."""
        next_is_the_last = self.ratio > 0 and self.distance * self.ratio < self.tolerance / 2
        return self.is_slow or next_is_the_last or self.passes_are_cheap


class _Secants(deque[tuple[Floats, Floats]]):
    """The latest steps s, each with the fall y in the score along it."""

    def remember(self, before: Point, after: Point) -> None:
        """Unless s'y > 0, the curvature along the step is wrong, and the earlier steps mislead too."""
        moved, fall = after.beta - before.beta, before.score - after.score
        if moved @ fall > 0:
            self.append((moved, fall))
        else:
            self.clear()

    def corrected_step(self, factor: Factorised, score: Floats) -> Floats:
        """information^-1 score, with the information changed so that it maps each s to its y."""
        shares = []
        for moved, fall in reversed(self):
            shares.append((moved @ score) / (moved @ fall))
            score = score - shares[-1] * fall
        step = factor.solve(score)
        for (moved, fall), share in zip(self, reversed(shares), strict=True):
            step += (share - (fall @ step) / (moved @ fall)) * moved
        return step


def descend(
    likelihood: Likelihood, start: Floats, tolerance: float = VERIFIED, factor: Factorised | None = None
) -> Iterator[Checkpoint]:
    """Step toward the optimum, yielding where progress near it is slow and where it is reached.

    `factor` is a guess at the information, which serves for as long as its steps do well.
    """
    unit = min(likelihood.problem.mean_weight, 100)  # weights scale the distances
    progress, secants = _Progress(tolerance, len(likelihood.problem) <= _CHEAP_ROWS), _Secants(maxlen=_REMEMBERED_STEPS)
    point = likelihood.at(start, with_information=factor is None)
    for _ in range(_MOST_STEPS):
        if point.information is not None:
            factor = factorised(point.information) or damped_factor(point.information)
        assert factor is not None
        scoring_step = factor.solve(point.score)
        progress = progress.to(float(point.score @ scoring_step) / unit)

        if point.information is not None:
            if progress.has_converged or (progress.is_slow and progress.distance < _NEAR):
                yield Checkpoint(point, factor, scoring_step, progress.has_converged)
            if progress.distance > _NEAR:
                secants.clear()
        elif progress.has_converged:  # only a point's own information can show that
            point = likelihood.at(point.beta, with_information=True)
            continue

        step = secants.corrected_step(factor, point.score)
        before, point = point, _halve_until_better(likelihood, point, step, progress.needs_new_information)
        secants.remember(before, point)
    raise _not_converged(f"in {_MOST_STEPS} steps")


def optimum(
    likelihood: Likelihood, start: Floats, tolerance: float = VERIFIED, factor: Factorised | None = None
) -> Checkpoint:
    return next(checkpoint for checkpoint in descend(likelihood, start, tolerance, factor) if checkpoint.converged)


def _halve_until_better(likelihood: Likelihood, point: Point, step: Floats, refresh: bool) -> Point:
    """The whole step mostly does, so only shorter ones are first tried by their objective alone."""
    allowed = point.objective + point.rounding
    for halvings in range(_MOST_HALVINGS):
        if not halvings or likelihood.objective(point.beta + step) <= allowed:
            trial = likelihood.at(point.beta + step, refresh)
            if trial.objective <= allowed and np.isfinite(trial.score).all():
                return trial
        # Rows deep in a tail have next to no information, and a step can then be too long by any factor.
        step = step / max(2, np.abs(step).max() / (1 + np.abs(point.beta).max()))
    raise _not_converged("because no step lowers the deviance")


def damped_factor(information: Floats) -> Cholesky:
    """On the way, rows in a tail can leave the information singular; a heavier diagonal still leads down."""
    factor = Cholesky.of(information)
    for damping in (1e-12, 1e-8, 1e-4):
        factor = factor or Cholesky.of(information + np.diag(damping * (information.diagonal() + damping)))
    if factor is None:
        raise _not_converged("because its numbers overflow")
    return factor


def _not_converged(how: str) -> FitError:
    return FitError(
        f"The fit did not converge {how}. Look for extreme values in the predictors and any offset, which log() or "
        "pmin() tames; or use fewer terms and levels."
    )
