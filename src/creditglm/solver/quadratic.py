"""Quadratic penalties whose weights are learned, and steps that keep linear inequalities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from creditglm.arrays import Floats, Integers, Mask
from creditglm.errors import FitError
from creditglm.solver.fisher import damped_factor

LIGHTEST, HEAVIEST = 0.1, 1e6  # a lighter penalty would let a group with one outcome run away
_USUAL_WEIGHT = 30.0  # a change of about 0.2 in log-odds from one knot or level to the next
_MARGIN = 1e-9  # so that rounding cannot turn a flat stretch the wrong way
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 300, 2
BrokenRows = Callable[[Floats], sparse.csr_array]  # given coefficients b, rows a for which a'b >= 0 does not hold


@dataclass
class Block:
    """Some coefficients b, penalised by the sum of weight * b'Sb over its matrices S. That sum has full rank."""

    columns: Integers
    matrices: Floats
    weights: Floats
    is_learned: bool = True
    prior_freedom: float = 0.0  # the degrees of freedom of a prior that pulls a light weight toward the usual one

    def total(self) -> Floats:
        return np.tensordot(self.weights, self.matrices, 1)

    def update(self, beta: Floats, covariance_root: Floats) -> None:
        """Fellner and Schall's step toward the weights of greatest marginal likelihood."""
        own, root = beta[self.columns], covariance_root[self.columns, self.columns[0] :]  # it is upper triangular
        posterior = root @ root.T
        explained = np.einsum("kij,ij->k", self.matrices, np.linalg.inv(self.total()) - posterior)
        freedom, size = np.maximum(explained * self.weights, 1e-30), np.maximum(self.matrices @ own @ own, 1e-30)
        best = np.maximum(freedom / size, (freedom + self.prior_freedom) / (size + self.prior_freedom / _USUAL_WEIGHT))
        self.weights = np.clip(best, self.weights / 100, self.weights * 100).clip(LIGHTEST, HEAVIEST)


def penalty_matrix(blocks: list[Block], width: int) -> Floats:
    matrix = np.zeros((width, width))
    for block in blocks:
        matrix[np.ix_(block.columns, block.columns)] += block.total()
    return matrix


def unit_rows(rows: Floats) -> sparse.csr_array:
    return sparse.csr_array(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def nearest_keeping(
    beta: Floats, covariance: Floats, rows: sparse.csr_array, were_binding: Mask | None = None
) -> tuple[Floats, Floats, float]:
    """The nearest coefficients with rows @ b >= 0, each row's multiplier, and the rise in the penalised deviance.

    The multipliers m minimise m'(A V A')m / 2 + m'A beta for m >= 0, which is a non-negative least-squares problem.
    That is slow for many rows, so those that `were_binding` are taken as equations until their m comes out negative.
    """
    from scipy.optimize import nnls

    pulls = rows @ covariance
    gram = rows @ pulls.T
    gram[np.diag_indices(len(gram))] *= 1 + 1e-11
    multipliers = np.zeros(len(gram))
    is_held = multipliers > 0 if were_binding is None else were_binding
    # The others ask for less, or each row that the held ones imply would come to bind too.
    wanted = np.where(is_held, 2 * _MARGIN, _MARGIN) - rows @ beta
    while True:
        order, held = np.argsort(~is_held, kind="stable"), np.count_nonzero(is_held)
        upper = damped_factor(gram.take(order, 0).take(order, 1)).upper
        target = solve_triangular(upper, wanted[order], trans="T", check_finite=False)
        free = nnls(upper[held:, held:], target[held:], maxiter=30 * len(gram))[0] if held < len(gram) else target[:0]
        left = target[:held] - upper[:held, held:] @ free
        multipliers[order] = np.append(solve_triangular(upper[:held, :held], left, check_finite=False), free)
        if (multipliers >= 0).all():
            return beta + multipliers @ pulls, multipliers, float(multipliers @ gram @ multipliers)
        is_held = is_held & (multipliers >= 0)


def cost_of_signs(values: Floats, covariance: Floats, signs: Floats) -> float:
    """Return the squared way, in standard errors, from some estimates to the nearest ones that have these signs."""
    from scipy.optimize import nnls

    gram = covariance * np.outer(signs, signs)
    gram[np.diag_indices(len(gram))] *= 1 + 1e-9
    upper = damped_factor(gram).upper
    target = solve_triangular(upper, -signs * values, trans="T", check_finite=False)
    multipliers = nnls(upper, target, maxiter=30 * len(gram))[0]
    return float(multipliers @ gram @ multipliers)


class Inequalities:
    """There can be very many, so each is taken up only once some step breaks it."""

    def __init__(self, broken: BrokenRows, binding: sparse.csr_array) -> None:
        """`binding` has the rows to try first, such as those that held back a similar fit."""
        self._broken = broken
        self.binding = binding

    def nearest(self, beta: Floats, covariance: Floats) -> Floats:
        """A row that has not held the answer back for some rounds is let go, or thousands would gather."""
        rows, nearest, idle = self.binding, beta, np.zeros(self.binding.shape[0])
        for _ in range(_MOST_ROUNDS):
            if rows.shape[0]:
                nearest, multipliers, _ = nearest_keeping(beta, covariance, rows, idle == 0)
                self.binding, idle = rows[multipliers > 0], np.where(multipliers > 0, 0, idle + 1)
            if not (broken := self._broken(nearest)).shape[0]:
                return nearest
            rows = sparse.vstack([rows[idle < _MOST_IDLE_ROUNDS], broken], format="csr")
            idle = np.append(idle[idle < _MOST_IDLE_ROUNDS], np.ones(broken.shape[0]))
        raise FitError('The monotone fit was not found. Use fewer pairs, or set monotone = "none".')


def restricted(covariance: Floats, binding: sparse.csr_array) -> Floats:
    """Return the covariance with the binding rows held at zero."""
    if not binding.shape[0]:
        return covariance
    pulls = binding @ covariance
    gram = binding @ pulls.T
    return covariance - pulls.T @ damped_factor(gram + np.diag(1e-10 * gram.diagonal())).solve(pulls)
