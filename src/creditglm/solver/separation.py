"""Decide whether maximum likelihood has a finite answer.

It has one exactly if some numbers with the signs of the residuals, none of them zero, are orthogonal to
the design (Stiemke's lemma). The rows' scores less what the next scoring step takes from them are
orthogonal by construction, so a step that takes less than the whole from every row proves it.

It has none exactly if some direction moves rows only toward their outcomes. Where the proof fails, the
rows that are pushed or all but certain are suspects, and such a direction is sought among those that
leave every other row alone.
"""

from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.sampling import evenly_spaced
from creditglm.solver.conditioning import Conditioned
from creditglm.solver.fisher import Checkpoint
from creditglm.solver.likelihood import Likelihood
from creditglm.solver.problem import Problem
from creditglm.threads import for_each_block

_ALL_BUT_CERTAIN = -1e-4  # these two are log-likelihoods of a row
_LOST_IN_ROUNDING = -1e-10
_NEGLIGIBLE = 1e-9
_ROWS_PER_PROGRAM = 1_000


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
    suspects = _suspects(likelihood, reached, step)
    if suspects is None:
        return None
    held, gram = conditioned.independent_in(problem.design, rows=~suspects)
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
        direction = _by_linear_program(problem, suspects, moves)
    rows = 0 if direction is None else _separated_rows(problem, direction)
    if direction is None or not rows:
        return None
    return Separation(rows, conditioned.to_original(direction), restart=reached - guesses[0])


def _suspects(likelihood: Likelihood, beta: Floats, step: Floats) -> Mask | None:
    """None if the step proves that the optimum is finite."""
    problem = likelihood.problem
    suspects, unproven = np.empty((2, len(problem)), dtype=bool)

    def fill(block: slice) -> None:
        terms = likelihood.block_terms(block, beta)
        taken = terms.information * problem.design.block_times(block, step)
        pushed = taken * terms.score > terms.score**2 / 2
        suspects[block] = pushed | (terms.log_likelihood > _ALL_BUT_CERTAIN)
        unproven[block] = pushed | (terms.log_likelihood > _LOST_IN_ROUNDING)

    for_each_block(fill, len(problem))
    return suspects if unproven.any() else None


def _gains(problem: Problem, direction: Floats) -> Floats:
    """How far each row moves toward its outcome, with rounding error set to zero."""
    gains = problem.design.times(direction) * (2.0 * problem.event - 1)
    return gains * (np.abs(gains) > _NEGLIGIBLE * np.abs(gains).max())


def _separated_rows(problem: Problem, direction: Floats) -> int:
    gains = _gains(problem, direction)
    return 0 if gains.min() < 0 else int(np.count_nonzero(gains))


def _by_linear_program(problem: Problem, suspects: Mask, moves: Floats) -> Floats | None:
    """The mix of moves that helps the most rows and hurts none; rows join as they prove to matter."""
    from scipy import optimize, sparse

    candidates = np.flatnonzero(suspects)
    rows = candidates[evenly_spaced(len(candidates), _ROWS_PER_PROGRAM)]
    size = moves.shape[1]
    while True:
        gains = problem.design.take(rows).to_sparse() @ moves * (2.0 * problem.event[rows, None] - 1)
        gains *= np.abs(gains) > _NEGLIGIBLE
        gains /= np.maximum(np.abs(gains).max(axis=1, keepdims=True), 1)
        solved = optimize.linprog(  # each row earns up to 1 for its gain
            np.append(np.zeros(size), -np.ones(len(rows))),
            A_ub=sparse.hstack([sparse.csr_array(-gains), sparse.eye_array(len(rows))]),
            b_ub=np.zeros(len(rows)),
            bounds=[(-1e6, 1e6)] * size + [(0, 1)] * len(rows),
        )
        if not solved.success or solved.fun > -0.5:
            return None
        direction = moves @ solved.x[:size]
        hurt = np.setdiff1d(np.flatnonzero(_gains(problem, direction) < 0), rows)
        if not len(hurt):
            return direction
        rows = np.append(rows, hurt[evenly_spaced(len(hurt), _ROWS_PER_PROGRAM)])
