"""The rows that a fit is made on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.parts import Parts, added
from creditglm.sampling import sampled_rows
from creditglm.solver.design import Design
from creditglm.solver.packing import Packed, packed

_ROWS_WORTH_PACKING = 200_000
_DOING = "Fitting"


class _Totals:
    """What the solver asks of rows, whether they are in memory or in parts."""

    events: int
    total_weight: float
    event_rate: float

    def __len__(self) -> int:
        raise NotImplementedError

    def each[Result](self, work: Callable[..., Result], *by_part: Sequence[object]) -> Iterator[Result]:
        """What `work` makes of each part's `Problem`, and of its entry in each of `by_part`."""
        raise NotImplementedError

    def total[Result](self, work: Callable[[Problem], Result]) -> Result:
        return reduce(added, self.each(work))

    @cached_property
    def totals_by_column(self) -> Floats:
        """Of the design, weighted."""
        return self.total(_column_totals)

    @property
    def mean_weight(self) -> float:
        return self.total_weight / len(self)


@dataclass(frozen=True)
class Problem(_Totals):
    """Rows in memory. They are one part, and their own sample."""

    design: Design
    event: Mask
    weights: Floats | None = None  # positive
    offset: Floats | None = None
    packed: Packed | None = None  # the same design, for a fit of many passes

    def __len__(self) -> int:
        return len(self.event)

    @property
    def sample(self) -> Problem:
        return self

    typical = sample

    @cached_property
    def events(self) -> int:  # type: ignore[override]
        return int(np.count_nonzero(self.event))

    @cached_property
    def total_weight(self) -> float:  # type: ignore[override]
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def event_rate(self) -> float:  # type: ignore[override]
        return float((self.events if self.weights is None else self.weights[self.event].sum()) / self.total_weight)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def each[Result](self, work: Callable[..., Result], *by_part: Sequence[object]) -> Iterator[Result]:
        yield work(self, *(own for [own] in by_part))

    def changed(self, change: Callable[[Problem], Problem]) -> Problem:
        """The change is to the design."""
        return change(replace(self, packed=None) if self.packed else self)

    def for_many_passes(self) -> Problem:
        return replace(self, packed=packed(self.design)) if len(self) >= _ROWS_WORTH_PACKING else self

    def reweighted(self, factor: float) -> Problem:
        """Return the same rows with every weight multiplied by this factor."""
        return self if factor == 1 else replace(self, weights=self.row_weights * factor)

    def predictor(self, beta: Floats) -> Floats:
        eta = self.design.times(beta)
        return eta if self.offset is None else eta + self.offset

    def take(self, rows: Integers) -> Problem:
        weights, offset = (None if values is None else values[rows] for values in (self.weights, self.offset))
        return Problem(self.design.take(rows), self.event[rows], weights, offset)

    def pilot(self, rows_per_class: int) -> Problem | None:
        """A sample to start from, if there are rows enough for one to save time."""
        return self.balanced_sample(rows_per_class) if len(self) > 4 * rows_per_class else None

    def balanced_sample(self, rows_per_class: int) -> Problem:
        """Return a sample of events and of non-events, weighted to stand for all rows."""
        picks: list[Integers] = []
        stands_for: list[Floats] = []
        for members in (np.flatnonzero(self.event), np.flatnonzero(~self.event)):
            pick = members[sampled_rows(len(members), rows_per_class)]
            picks.append(pick)
            stands_for.append(np.full(len(pick), len(members) / len(pick)))
        sample, weights = self.take(np.concatenate(picks)), np.concatenate(stands_for)
        return replace(sample, weights=weights if sample.weights is None else weights * sample.weights)


@dataclass(frozen=True)
class PartedProblem(_Totals):
    parts: Parts[Problem]
    sample: Problem
    typical_rows: Integers  # of the sample; they have their own weights, and are like a random draw
    events: int
    total_weight: float
    event_rate: float

    def __len__(self) -> int:
        return sum(self.parts.rows)

    @property
    def typical(self) -> Problem:
        return self.sample.take(self.typical_rows)

    def each[Result](self, work: Callable[..., Result], *by_part: Sequence[object]) -> Iterator[Result]:
        return self.parts.each(work, _DOING, *by_part)

    def changed(self, change: Callable[[Problem], Problem]) -> PartedProblem:
        return replace(self, parts=self.parts.viewed(change), sample=change(self.sample))

    def for_many_passes(self) -> PartedProblem:
        """Parts are changed anew at each use, so packing would cost more than it saves."""
        return self

    def reweighted(self, factor: float) -> PartedProblem:
        """Return the same rows with every weight multiplied by this factor."""
        return replace(
            self.changed(partial(Problem.reweighted, factor=factor)), total_weight=self.total_weight * factor
        )

    def pilot(self, rows_per_class: int) -> Problem:
        """A larger one than in memory, since a pass that it saves is worth more."""
        pilot = self.sample.balanced_sample(4 * rows_per_class)
        return pilot.reweighted(self.total_weight / pilot.total_weight)


Rows = Problem | PartedProblem


def _column_totals(problem: Problem) -> Floats:
    return problem.design.totals(problem.row_weights)
