"""The rows that a fit is made on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.sampling import evenly_spaced
from creditglm.solver.design import Design


@dataclass(frozen=True)
class Problem:
    design: Design
    event: Mask
    weights: Floats | None = None  # positive
    offset: Floats | None = None

    def __len__(self) -> int:
        return len(self.event)

    @cached_property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def mean_weight(self) -> float:
        return self.total_weight / len(self)

    @cached_property
    def event_rate(self) -> float:
        events = np.count_nonzero(self.event) if self.weights is None else self.weights[self.event].sum()
        return float(events / self.total_weight)

    def predictor(self, beta: Floats) -> Floats:
        eta = self.design.times(beta)
        return eta if self.offset is None else eta + self.offset

    def take(self, rows: Integers) -> "Problem":
        weights, offset = (None if values is None else values[rows] for values in (self.weights, self.offset))
        return Problem(self.design.take(rows), self.event[rows], weights, offset)

    def balanced_sample(self, rows_per_class: int) -> "Problem":
        """Evenly spaced events and non-events, weighted to stand for all rows."""
        picks: list[Integers] = []
        stands_for: list[Floats] = []
        for members in (np.flatnonzero(self.event), np.flatnonzero(~self.event)):
            pick = members[evenly_spaced(len(members), rows_per_class)]
            picks.append(pick)
            stands_for.append(np.full(len(pick), len(members) / len(pick)))
        sample, weights = self.take(np.concatenate(picks)), np.concatenate(stands_for)
        return replace(sample, weights=weights if sample.weights is None else weights * sample.weights)
