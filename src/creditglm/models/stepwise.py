"""Forward selection with removal, in a logit model of the candidates' risks."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import special

from creditglm.arrays import Floats, Mask
from creditglm.errors import FitError
from creditglm.features.sample import Sample
from creditglm.models.candidates import Candidate, overlaps
from creditglm.solver.conditioning import condition
from creditglm.solver.design import Design
from creditglm.solver.estimate import estimate
from creditglm.solver.links import LINKS
from creditglm.solver.problem import Problem

NEAR_DUPLICATE = 0.9
_FALSE_SHARE = 0.1  # of the chosen candidates, that may be there by chance
WRONG_SIGN = "beside the chosen columns, its safer bins would raise the PD"
_TOO_LITTLE = "it adds too little to the chosen columns"


class Stepwise:
    """Candidates go by their places. A gain is the fall in the deviance that one brings, beside the chosen ones.

    It is Wald's statistic for one that is in, and the score's for one that is not; and negative for a wrong sign.
    """

    def __init__(self, candidates: list[Candidate], sample: Sample, offset: Floats | None, most_columns: int) -> None:
        self._candidates, self._sample, self._offset, self._most_columns = candidates, sample, offset, most_columns
        self._risks = np.array([one.risk for one in candidates], dtype=np.float32)
        self._risks -= self._risks.mean(axis=1, keepdims=True)
        self._df = np.array([max(one.df, 1) for one in candidates])
        self._overlaps = overlaps(candidates, sample)
        self._forced: list[int] = []
        self._barred: dict[int, str] = {}  # so that no candidate goes in and out for ever
        self._is_trusted = np.zeros(len(candidates), dtype=bool)  # none is, until the significant ones are in
        self.chosen: list[int] = []  # in their order of entry

    def run(self, forced: Iterable[int]) -> None:
        self._forced = list(forced)
        self.gains = alone = self._gains(self.chosen)
        if self._forced:
            self.chosen = list(self._forced)
            self.gains = self._gains(self.chosen)
        self._step_while_any_may_enter()
        self._is_trusted = _are_informative(special.chdtrc(self._df, np.abs(alone)))
        self._step_while_any_may_enter()

    def _step_while_any_may_enter(self) -> None:
        while waiting := [place for place in range(len(self._candidates)) if self.obstacle(place) is None]:
            self._add(max(waiting, key=self._merit))
            while (weakest := self._weakest()) is not None:
                self._remove(weakest, WRONG_SIGN if self.gains[weakest] < 0 else _TOO_LITTLE)

    def obstacle(self, place: int) -> str | None:
        """Why this candidate cannot go in next."""
        gain = self.gains[place]
        if place in self.chosen:
            return "it is in already"
        rivals = [other for other in self.chosen if not self._is_margin(other, of=place)]
        twin = max(rivals, key=self._overlaps[place].__getitem__, default=None)
        if twin is not None and (overlap := self._overlaps[place, twin]) > NEAR_DUPLICATE:
            return f"it nearly repeats {self._candidates[twin].name} (correlation {overlap:.2f})"
        if place in self._barred:
            return self._barred[place]
        if any(other not in self.chosen for other in self._margins.get(place, ())):
            return "not all of its columns were chosen"
        if not self._is_significant(abs(gain), place, len(self.chosen) + 1):
            return _TOO_LITTLE if self.chosen else "it tells too little"
        if gain < 0:
            return WRONG_SIGN
        columns = {column for one in (*self.chosen, place) for column in self._candidates[one].columns}
        if len(columns) > self._most_columns:
            return f"there is no room for it among {self._most_columns} columns"
        return None

    @cached_property
    def _margins(self) -> dict[int, list[int]]:
        """Of each interaction: the candidates of some of its columns, which must be in for it to be."""
        return {
            place: [other for other, one in enumerate(self._candidates) if set(one.columns) < set(whole.columns)]
            for place, whole in enumerate(self._candidates)
            if whole.is_an_interaction
        }

    def _is_margin(self, place: int, of: int) -> bool:
        return place in self._margins.get(of, ())

    def _merit(self, place: int) -> float:
        return float(self.gains[place] - self._df[place])

    def _is_significant(self, gain: float, place: int, rank: int) -> bool:
        """By Benjamini and Hochberg's rule; or, for a trusted one, if it gains more than chance usually gives."""
        level = 0.5 if self._is_trusted[place] else _FALSE_SHARE * rank / len(self._candidates)
        return bool(special.chdtrc(self._df[place], gain) < level)

    def _add(self, place: int) -> None:
        before = self.gains
        self.chosen.append(place)
        try:
            self.gains = self._gains(self.chosen)
        except FitError:
            return self._remove(place, "the fit does not converge with it")
        for forced in self._forced:
            if self.gains[forced] < 0 <= before[forced]:
                return self._remove(place, f"it would turn around the bins of {self._candidates[forced].name}")
        return None

    def _remove(self, place: int, reason: str) -> None:
        self.chosen.remove(place)
        self._barred[place] = reason
        self.gains = self._gains(self.chosen)

    def _weakest(self) -> int | None:
        """Of those that have a wrong sign, or no longer earn their place."""
        needed = {*self._forced, *(margin for place in self.chosen for margin in self._margins.get(place, ()))}
        failing = (place for place in self.chosen if place not in needed and not self._earns_its_place(place))
        return min(failing, key=self._merit, default=None)

    def _earns_its_place(self, place: int) -> bool:
        """Wald's test misses a huge effect, as of a bin with one outcome; so the score test has the last word."""
        if self.gains[place] < 0:
            return False
        rank, others = len(self.chosen), [other for other in self.chosen if other != place]
        return self._is_significant(self.gains[place], place, rank) or self._is_significant(
            self._gains(others)[place], place, rank
        )

    def _gains(self, chosen: list[int]) -> Floats:
        evidence = self._sample.evidence
        design = Design.of_dense([np.ones(len(evidence.bad)), *self._risks[chosen]])
        problem = Problem(design, evidence.bad, evidence.worth, self._offset)
        found = estimate(condition(problem), LINKS["logit"])
        beta, root = np.nan_to_num(found.coefficients), found.covariance_root
        assert root is not None
        pds, loans = special.expit(problem.predictor(beta)), 1.0 if evidence.worth is None else evidence.worth
        variances = (loans * pds * (1 - pds)).astype(np.float32)

        weighted = np.vstack([loans * (evidence.bad - pds), design.dense * variances], dtype=np.float32)
        scores, *mixed = weighted @ self._risks.T
        own = np.einsum("ij,ij,j->i", self._risks, self._risks, variances)
        unexplained = own - np.sum((root.T @ np.array(mixed)) ** 2, axis=0)
        z = np.divide(scores, np.sqrt(np.abs(unexplained)), out=np.zeros(len(own)), where=unexplained > 1e-4 * own)
        z[chosen] = beta[1:] / np.maximum(np.linalg.norm(root[1:], axis=1), 1e-300)
        has_a_sign = np.array([one.woe is not None for one in self._candidates])
        return np.where(has_a_sign & (z < 0), -(z**2), z**2)


def _are_informative(p_values: Floats) -> Mask:
    """By Storey's q-values, so that a weak column is believed among good ones, and not among noise."""
    from scipy.stats import false_discovery_control

    noise_share = min(2 * (1 + np.count_nonzero(p_values > 0.5)) / len(p_values), 1)
    return np.asarray(noise_share * false_discovery_control(p_values) < _FALSE_SHARE)
