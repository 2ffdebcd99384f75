"""Fisher scoring under quadratic penalties: first to learn their weights, and then to the constrained optimum."""

import numpy as np

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.solver.fisher import damped_factor
from creditglm.solver.likelihood import Likelihood, Point
from creditglm.solver.quadratic import Block, Inequalities, penalty_matrix

_VERIFIED = 1e-8  # the squared way to the optimum, in standard errors
_SETTLED = 1.0
_STALE = 0.3  # the root mean square of the change in the predictor, from which the information is worked out anew
_MOST_PASSES, _MOST_STEPS, _MOST_HALVINGS = 10, 500, 40
_UPDATES_FOR_A_PASS = 2


class SmoothFit:
    """Coefficients here are those of the likelihood's kept columns. The information is reused while it serves."""

    def __init__(self, likelihood: Likelihood, blocks: list[Block], start: Floats) -> None:
        self._likelihood, self.blocks = likelihood, blocks
        self._arrive_at(likelihood.at(start, with_information=True))

    def learn_weights(self) -> None:
        """Each pass gives a quadratic deviance, on which weights and coefficients are updated in turn."""
        learned = [block for block in self.blocks if block.is_learned]
        for passes in range(1, _MOST_PASSES + 1):
            for _ in range(_UPDATES_FOR_A_PASS if learned else 0):
                target, root = self._target(), self.factor.inverse_root()
                for block in learned:
                    block.update(target, root)
                self._factorise()
            target = self._target()
            is_last = passes == _MOST_PASSES or self._distance(target) < _SETTLED
            self._move_toward(target, refresh=is_last or self._is_stale_at(target))
            if is_last:
                return

    def reach_optimum(self, inequalities: Inequalities) -> None:
        """The first step is taken whole, since only its end is sure to keep the inequalities."""
        self._arrive_at(self._likelihood.at(inequalities.nearest(self._target(), self.covariance), False))
        before = np.inf
        for _ in range(_MOST_STEPS):
            target = inequalities.nearest(self._target(), self.covariance)
            if (distance := self._distance(target)) < _VERIFIED:
                if self.point.information is None:
                    self._arrive_at(self._likelihood.at(self.point.beta, with_information=True))
                return
            self._move_toward(target, refresh=distance > 0.3 * before)
            before = distance
        raise FitError(f"The smooth fit did not converge in {_MOST_STEPS} steps. Use another link, or fewer pairs.")

    def _arrive_at(self, point: Point) -> None:
        self.point = point
        if point.information is not None:
            self.information, self._informed_at = point.information, point.beta
            self._factorise()

    def _factorise(self) -> None:
        self.penalty = penalty_matrix(self.blocks, len(self.information))
        self.factor = damped_factor(self.information + self.penalty)
        self._covariance: Floats | None = None

    @property
    def covariance(self) -> Floats:
        if self._covariance is None:
            self._covariance = self.factor.inverse()
        return self._covariance

    def _is_stale_at(self, beta: Floats) -> bool:
        """The largest diagonal entry is about the rows' whole information, as the intercept's is."""
        moved = beta - self._informed_at
        return bool(moved @ self.information @ moved > _STALE**2 * self.information.diagonal().max())

    def _target(self) -> Floats:
        """The optimum, were the deviance quadratic."""
        return self.point.beta + self.factor.solve(self.point.score - self.penalty @ self.point.beta)

    def _distance(self, target: Floats) -> float:
        step = target - self.point.beta
        return float(step @ (self.information @ step + self.penalty @ step))

    def _objective(self, point: Point) -> float:
        return point.objective + float(point.beta @ self.penalty @ point.beta)

    def _move_toward(self, target: Floats, refresh: bool) -> None:
        """A step that had to be halved shows that the information is out of date."""
        start, allowed = self.point.beta, self._objective(self.point) + self.point.rounding + _VERIFIED
        for halvings in range(_MOST_HALVINGS):
            trial = self._likelihood.at(start + (target - start) / 2**halvings, refresh or halvings > 0)
            if self._objective(trial) <= allowed:
                return self._arrive_at(trial)
        raise FitError("The smooth fit did not converge, because no step lowers its deviance. Use another link.")
