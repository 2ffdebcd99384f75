"""A scorecard whose bins have whole points. Its probability comes from their total, and not from the estimates."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from creditglm.arrays import Floats
from creditglm.features.layout import Layout, TermLayout
from creditglm.features.rows import Encoding
from creditglm.features.terms.woe import Woe
from creditglm.frozen import Frozen
from creditglm.solver.design import Design
from creditglm.study.decisions import PointsScale


class WholePoints(Frozen):
    """Before rounding, points are `origin` plus `per_unit` times the linear predictor."""

    origin: float
    per_unit: float

    @classmethod
    def on(cls, scale: PointsScale, toward_default: int, odds_factor: float) -> Self:
        per_unit = -scale.per_log_odds * toward_default
        return cls(origin=scale.at_even_odds + per_unit * math.log(odds_factor), per_unit=per_unit)

    def base(self, layout: Layout, beta: Floats) -> float:
        return float(np.round(self.origin + self.per_unit * (beta[0] if layout.intercept else 0.0)))

    def of_effects(self, effects: Floats) -> Floats:
        """The points of each term's part of the linear predictor."""
        return np.round(self.per_unit * effects) + 0.0

    def in_points(self, layout: Layout, design: Design, beta: Floats) -> tuple[Design, Floats]:
        """A design and coefficients whose product is each row's points, less the base."""
        dense, points = self.of_effects(beta[design.dense_columns, None] * design.dense), self.of_effects(beta)
        points[design.dense_columns] = 1
        points[: int(layout.intercept)] = 0
        return replace(design, dense=dense), points

    def predictor(self, totals: Floats) -> Floats:
        return (totals - self.origin) / self.per_unit

    def totals(self, eta: Floats) -> Floats:
        return np.round(self.origin + self.per_unit * eta)


def woe_of(term: TermLayout, encoding: Encoding) -> Woe | None:
    learned = encoding.learned.get(term.parts[0].expression)
    return learned if isinstance(learned, Woe) and len(term.parts) == 1 else None


def why_no_card(link: str, layout: Layout, encoding: Encoding) -> tuple[str, str] | None:
    """The cause and the cure, unless the model is a logit whose terms are all binned."""
    if link != "logit":
        cure = "Register a logit variant with creditglm register, or set links to logit."
        return f"Points add up only under the logit link, not {link}.", cure
    if layout.offsets:
        return f"{layout.offsets[0].label} has no bins to give points to.", "Use a model without it."
    for term in layout.terms:
        if not (woe_of(term, encoding) or (term.parts[0].levels and len(term.parts) == 1)):
            return f"{term.label} is not binned, so it has no points.", "Wrap each column in woe() or cut()."
    return None
