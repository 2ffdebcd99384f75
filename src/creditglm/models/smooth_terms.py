"""A model's smooth terms: where each lies in the design, and its effect as it is shown.

A column's effect includes what its pairs add on average over their other column. A pair's is what then remains, so
a column's plot tells all about its direction.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.features.layout import Layout
from creditglm.features.rows import Encoding
from creditglm.features.terms.axes import hats
from creditglm.features.terms.smooth import Smooth
from creditglm.formula.tree import Call
from creditglm.frozen import Frozen

ShapeName = Literal["+", "-", "valley", "peak", "convex", "concave", "none"]  # of the default rate, as a number grows
_MOVEMENTS = {
    "+": "never falls",
    "-": "never rises",
    "valley": "falls, then rises",
    "peak": "rises, then falls",
    "convex": "rises or falls, depending on its pair; at most one valley",
    "concave": "rises or falls, depending on its pair; at most one peak",
    "none": "goes both ways",
}


class SmoothSummary(Frozen):
    label: str
    edf: float  # effective degrees of freedom
    direction: ShapeName | None  # none for a category or a pair
    strength: float  # the mean size of its effect over the training rows
    effects: list[float]  # in each cell, against the average training row
    std_errors: list[float]  # a pair has none

    @property
    def movement(self) -> str:
        """Of the default rate, as the number grows."""
        return _MOVEMENTS[self.direction] if self.direction else ""


@dataclass(frozen=True)
class PlacedSmooth:
    label: str
    call: Call
    term: Smooth
    span: slice

    @property
    def is_a_pair(self) -> bool:
        return len(self.term.axes) == 2

    @property
    def sources(self) -> list[str]:
        return [argument.source for argument in self.call.arguments]

    @property
    def shares(self) -> list[Floats]:
        """Of the training rows, along each axis."""
        return [np.array(axis.rows) / sum(axis.rows) for axis in self.term.axes]

    @property
    def cell_shares(self) -> Floats:
        """As they would be, were a pair's columns independent."""
        return reduce(np.multiply.outer, self.shares).ravel()

    def averaged(self, amounts: Floats, side: int) -> Floats:
        """For each cell along one axis of a pair, the mean over the other. `amounts` has a line for each column."""
        table = amounts[self.span].reshape(*self.term.shape, -1)
        return np.tensordot(self.shares[1 - side], table, (0, 1 - side))

    def table(self, summary: SmoothSummary) -> pd.DataFrame:
        axis, *other = self.term.axes
        index = pd.Index(axis.labels, name=self.call.arguments[0].wording)
        if other:
            columns = pd.Index(other[0].labels, name=self.call.arguments[1].wording)
            table = pd.DataFrame(np.reshape(summary.effects, self.term.shape), index, columns)
            return table.loc[axis.reached, other[0].reached]
        figures = {"effect": summary.effects, "std_error": summary.std_errors, "rows": np.round(axis.rows)}
        return pd.DataFrame(figures, index)[axis.reached]


def smooth_terms(layout: Layout, encoding: Encoding) -> list[PlacedSmooth]:
    return [
        PlacedSmooth(term.label, call, learned, span)
        for term, span in layout.placed_terms
        if isinstance(call := term.parts[0].node, Call)
        and isinstance(learned := encoding.learned.get(call.source), Smooth)
    ]


def summaries(
    terms: list[PlacedSmooth], beta: Floats, root: Floats, freedom: Floats, directions: dict[str, ShapeName]
) -> Iterator[SmoothSummary]:
    """The arrays are for the whole design: estimates, their covariance's root and degrees of freedom."""
    singles, both = {term.sources[0] for term in terms if not term.is_a_pair}, np.column_stack([beta, root])
    for term in terms:
        shown = _interaction(term, beta, singles) if term.is_a_pair else _whole_effect(term, both, terms)
        shown = shown - term.cell_shares @ shown
        yield SmoothSummary(
            label=term.label,
            edf=max(float(freedom[term.span].sum()), 0.0),
            direction=None if term.is_a_pair else directions.get(term.sources[0]),
            strength=float(term.cell_shares @ np.abs(shown[:, 0])),
            effects=shown[:, 0].tolist(),
            std_errors=[] if term.is_a_pair else np.linalg.norm(shown[:, 1:], axis=1).tolist(),
        )


def _whole_effect(single: PlacedSmooth, amounts: Floats, terms: list[PlacedSmooth]) -> Floats:
    values, whole = single.term.axes[0].values(), amounts[single.span]
    for pair in (term for term in terms if term.is_a_pair and single.sources[0] in term.sources):
        side = pair.sources.index(single.sources[0])
        whole = whole + hats(pair.term.axes[side], values) @ pair.averaged(amounts, side)
    return whole


def _interaction(pair: PlacedSmooth, beta: Floats, singles: set[str]) -> Floats:
    table = beta[pair.span].reshape(pair.term.shape)
    for side in (side for side, source in enumerate(pair.sources) if source in singles):
        table = table - (pair.averaged(beta, side).T if side else pair.averaged(beta, side))
    return table.reshape(-1, 1)
