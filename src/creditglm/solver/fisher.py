"""Fisher scoring: the product's one numerical loop.

Two things are added to the textbook step. The information is reused while the steps do well, since it
is most of the cost of a pass. And the last few steps correct it, as in L-BFGS, which stops the zigzag
that arises where the expected information is far from the true curvature.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.solver.likelihood import Likelihood, Point
from creditglm.solver.linear import Cholesky

# Distances are score' information^-1 score: the squared way to the optimum, in standard errors.
VERIFIED = 1e-12
_NEAR = 0.1
_GOOD_PROGRESS = 0.15
_MOST_STEPS = 300
_MOST_HALVINGS = 80
_REMEMBERED_STEPS = 12
_CHEAP_ROWS = 2_000  # up to here a pass costs little more with the information than without

Secants = deque[tuple[Floats, Floats]]  # steps taken, each with the fall in the score along it


@dataclass(frozen=True)
class Checkpoint:
    """A point near the optimum, with its own information."""

    point: Point
    factor: Cholesky
    step: Floats  # the plain scoring step from here
    converged: bool


def descend(
    likelihood: Likelihood, start: Floats, tolerance: float = VERIFIED, factor: Cholesky | None = None
) -> Iterator[Checkpoint]:
    """Step toward the optimum, yielding where progress near it is slow and where it is reached.

    `factor` is a guess at the information, which serves for as long as its steps do well.
    """
    problem = likelihood.problem
    unit = min(problem.mean_weight, 100)  # weights scale the distances
    point = likelihood.at(start, with_information=factor is None)
    secants: Secants = deque(maxlen=_REMEMBERED_STEPS)
    previous, is_cheap = np.inf, len(problem) <= _CHEAP_ROWS
    for _ in range(_MOST_STEPS):
        if point.information is not None:
            factor = damped_factor(point.information)
        assert factor is not None
        step = factor.solve(point.score)
        distance = float(point.score @ step) / unit
        progress, previous = distance / previous, max(distance, np.finfo(float).tiny)
        polishing = is_cheap and distance > tolerance**1.5 and progress < 0.8  # the last digits cost next to nothing
        slow, converged = progress > _GOOD_PROGRESS, distance < tolerance and not polishing

        if point.information is None and converged:
            point = likelihood.at(point.beta, with_information=True)
            continue
        if point.information is not None and (converged or (slow and distance < _NEAR)):
            yield Checkpoint(point, factor, step, converged)
        if point.information is not None and distance > _NEAR:
            secants.clear()

        last_step = progress > 0 and distance * progress < tolerance / 10
        refresh = slow or last_step or is_cheap
        following = _halve_until_better(likelihood, point, _corrected(factor, point.score, secants), refresh)
        moved, fall = following.beta - point.beta, point.score - following.score
        if moved @ fall > 0:
            secants.append((moved, fall))
        else:
            secants.clear()
        point = following
    raise _not_converged(f"in {_MOST_STEPS} steps")


def optimum(
    likelihood: Likelihood, start: Floats, tolerance: float = VERIFIED, factor: Cholesky | None = None
) -> Checkpoint:
    return next(checkpoint for checkpoint in descend(likelihood, start, tolerance, factor) if checkpoint.converged)


def _corrected(factor: Cholesky, score: Floats, secants: Secants) -> Floats:
    shares = []
    for moved, fall in reversed(secants):
        shares.append((moved @ score) / (moved @ fall))
        score = score - shares[-1] * fall
    step = factor.solve(score)
    for (moved, fall), share in zip(secants, reversed(shares), strict=True):
        step += (share - (fall @ step) / (moved @ fall)) * moved
    return step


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
