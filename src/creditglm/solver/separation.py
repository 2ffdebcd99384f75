"""Decide whether maximum likelihood has a finite answer.

It has one exactly if some numbers with the signs of the residuals, none of them zero, are orthogonal to
the design (Stiemke's lemma). The rows' scores less what the next scoring step takes from them are
orthogonal by construction, so a step that takes less than the whole from every row proves it.

It has none exactly if some direction moves rows only toward their outcomes. Where the proof fails, the
rows that are pushed or all but certain are suspects, and such a direction is sought among those that
leave every other row alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.sampling import sampled_rows
from creditglm.solver.conditioning import Conditioned, cross_products
from creditglm.solver.fisher import Checkpoint
from creditglm.solver.likelihood import Likelihood
from creditglm.solver.links import Link
from creditglm.solver.problem import Problem, Rows
from creditglm.solver.row_terms import row_terms

_ALL_BUT_CERTAIN = -1e-4  # these two are log-likelihoods of a row
_LOST_IN_ROUNDING = -1e-10
_NEGLIGIBLE = 1e-9
_ROWS_PER_PROGRAM = 1_000
Suspects = Callable[[Problem], tuple[Mask, bool]]


@dataclass(frozen=True)
class Separation:
    rows: int  # how many rows maximum likelihood would predict with certainty
    direction: Floats  # coefficients of the original columns that can be added without limit
    restart: Floats  # the conditioned coefficients reached, without the part that was running away


def find_separation(
    conditioned: Conditioned, likelihood: Likelihood, start: Floats, checkpoint: Checkpoint, thorough: bool
) -> Separation | None:
    """A thorough look at a converged checkpoint gives the exact answer. Otherwise None means not yet."""
    # No row's linear predictor can move further than the step's length allows, which mostly settles it.
    point, problem = checkpoint.point, conditioned.problem
    if point.min_row_loss > max(4 * float(point.score @ checkpoint.step), -_LOST_IN_ROUNDING * problem.mean_weight):
        return None
    start, reached, step = map(likelihood.spread, (start, checkpoint.point.beta, checkpoint.step))
    suspects_in = partial(_suspects, likelihood.link, reached, step)
    if not problem.total(partial(_has_unproven, suspects_in)):
        return None

    gram, total_weight = problem.total(partial(_products_of_the_others, suspects_in))
    held = conditioned.independent(gram, total_weight)
    held &= conditioned.kept
    free = conditioned.kept & ~held
    if not free.any():
        return None
    moves = np.zeros((len(free), np.count_nonzero(free)))  # each column moves suspects only
    moves[free] = np.eye(moves.shape[1])
    moves[held] = -np.linalg.solve(gram[np.ix_(held, held)], gram[np.ix_(held, free)])

    # The fit is nearly always running along such a direction, which saves searching for one.
    guesses = [moves @ guess[free] for guess in (reached - start, step, reached)]
    direction = next((guess for guess in guesses if _separated_rows(problem, guess)), None)
    if direction is None and thorough:
        direction = _by_linear_program(problem, suspects_in, moves)
    rows = 0 if direction is None else _separated_rows(problem, direction)
    if direction is None or not rows:
        return None
    return Separation(rows, conditioned.to_original(direction), restart=reached - guesses[0])


def _suspects(link: Link, beta: Floats, step: Floats, problem: Problem) -> tuple[Mask, bool]:
    """With whether the step fails to prove, for some row, that the optimum is finite."""
    terms = row_terms(link, problem.predictor(beta), problem.event)
    pushed = terms.information * problem.design.times(step) * terms.score > terms.score**2 / 2
    is_unproven = pushed | (terms.log_likelihood > _LOST_IN_ROUNDING)
    return pushed | (terms.log_likelihood > _ALL_BUT_CERTAIN), bool(is_unproven.any())


def _has_unproven(suspects_in: Suspects, problem: Problem) -> int:
    return int(suspects_in(problem)[1])


def _products_of_the_others(suspects_in: Suspects, problem: Problem) -> tuple[Floats, float]:
    return cross_products(problem, ~suspects_in(problem)[0])


def _gains(direction: Floats, problem: Problem) -> Floats:
    """How far each row moves toward its outcome."""
    return problem.design.times(direction) * (2.0 * problem.event - 1)


def _rounding(problem: Rows, direction: Floats) -> float:
    return _NEGLIGIBLE * max(problem.each(partial(_largest_move, direction)))


def _largest_move(direction: Floats, problem: Problem) -> float:
    return float(np.abs(_gains(direction, problem)).max())


def _separated_rows(problem: Rows, direction: Floats) -> int:
    helped, hurt = problem.total(partial(_helped_and_hurt, direction, _rounding(problem, direction)))
    return 0 if hurt else helped


def _helped_and_hurt(direction: Floats, rounding: float, problem: Problem) -> tuple[int, int]:
    gains = _gains(direction, problem)
    return int(np.count_nonzero(gains > rounding)), int(np.count_nonzero(gains < -rounding))


def _by_linear_program(problem: Rows, suspects_in: Suspects, moves: Floats) -> Floats | None:
    """The mix of moves that helps the most rows and hurts none; rows join as they prove to matter."""
    from scipy import optimize, sparse

    rows, size = list(problem.each(partial(_some_suspects, suspects_in))), moves.shape[1]
    while True:
        gains = np.vstack(list(problem.each(partial(_gains_of_moves, moves), rows)))
        gains *= np.abs(gains) > _NEGLIGIBLE
        gains /= np.maximum(np.abs(gains).max(axis=1, keepdims=True), 1)
        solved = optimize.linprog(  # each row earns up to 1 for its gain
            np.append(np.zeros(size), -np.ones(len(gains))),
            A_ub=sparse.hstack([sparse.csr_array(-gains), sparse.eye_array(len(gains))]),
            b_ub=np.zeros(len(gains)),
            bounds=[(-1e6, 1e6)] * size + [(0, 1)] * len(gains),
        )
        if not solved.success or solved.fun > -0.5:
            return None
        direction = moves @ solved.x[:size]
        rows = list(problem.each(partial(_with_some_hurt, direction, _rounding(problem, direction)), rows))
        if sum(map(len, rows)) == len(gains):
            return direction


def _some_suspects(suspects_in: Suspects, problem: Problem) -> Integers:
    candidates = np.flatnonzero(suspects_in(problem)[0])
    return candidates[sampled_rows(len(candidates), _ROWS_PER_PROGRAM)]


def _gains_of_moves(moves: Floats, problem: Problem, rows: Integers) -> Floats:
    return problem.design.take(rows).to_sparse() @ moves * (2.0 * problem.event[rows, None] - 1)


def _with_some_hurt(direction: Floats, rounding: float, problem: Problem, rows: Integers) -> Integers:
    hurt = np.setdiff1d(np.flatnonzero(_gains(direction, problem) < -rounding), rows)
    return np.append(rows, hurt[sampled_rows(len(hurt), _ROWS_PER_PROGRAM)])
