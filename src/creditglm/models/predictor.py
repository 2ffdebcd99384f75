"""The one way from rows to their probabilities, which folds and every interface share."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from creditglm.arrays import Floats, are_finite
from creditglm.data.labels import to_numbers
from creditglm.features.causes import TOO_LARGE
from creditglm.features.faults import Fault, rows_at_fault
from creditglm.features.layout import Layout
from creditglm.features.rows import EncodedRows
from creditglm.features.scale import Scale
from creditglm.metrics.recalibration import times_odds
from creditglm.names import Headers
from creditglm.scoring.whole_points import WholePoints
from creditglm.solver.design import Design
from creditglm.solver.links import Link

_FEWEST_ROWS_WITH_A_SCALE = 3


@dataclass(frozen=True)
class Prediction:
    rows: EncodedRows
    design: Design
    eta: Floats  # the linear predictor; NaN for the rows that cannot be scored
    faults: list[Fault]
    link: Link
    odds_factor: float

    @property
    def probability(self) -> Floats:
        return self.probability_at(self.eta)

    def probability_at(self, eta: Floats) -> Floats:
        return times_odds(self.link.probability(eta), self.odds_factor)

    def with_faults(self, faults: list[Fault]) -> Prediction:
        if not faults:
            return self
        eta = np.where(rows_at_fault(faults, len(self.eta)), np.nan, self.eta)
        return replace(self, eta=eta, faults=[*self.faults, *faults])


def predict_rows(
    layout: Layout,
    beta: Floats,
    link: Link,
    rows: EncodedRows,
    odds_factor: float = 1.0,
    whole: WholePoints | None = None,
) -> Prediction:
    with np.errstate(all="ignore"):
        design, faults = layout.design(rows)
        if whole:
            in_points, points = whole.in_points(layout, design, beta)
            eta = whole.predictor(whole.base(layout, beta) + in_points.times(points))
        else:
            eta = design.times(beta)
        if (offset := layout.offset(rows)) is not None:
            eta += offset
    if not are_finite(eta):
        faults.append(Fault(~np.isfinite(eta), *TOO_LARGE))
    return Prediction(rows, design, eta, [], link, odds_factor).with_faults(faults)


def scaled_quantities(rows: EncodedRows, accepted: Iterable[str] = ()) -> dict[str, tuple[Scale, Floats]]:
    """For each column whose units can be checked, its scale in training and its numbers in these rows."""
    codings = rows.encoding.columns
    unchecked = set(map(Headers(codings).find, [accepted] if isinstance(accepted, str) else accepted))
    return {
        name: (coding.scale, coding.quantities(to_numbers(rows.series(name))))
        for name, coding in codings.items()
        if coding.kind == "numeric" and coding.scale and name not in unchecked
    }


def warn_of_other_scales(rows: EncodedRows, accepted: Iterable[str] = ()) -> None:
    """Warn of each column that seems to be in other units. It changes no result, which must depend on the row alone."""
    if len(rows) < _FEWEST_ROWS_WITH_A_SCALE:
        return
    for name, (scale, numbers) in scaled_quantities(rows, accepted).items():
        if difference := scale.difference(numbers):
            warnings.warn(
                f'"{name}" is {difference} than in training throughout these rows. If it is in other units, their PDs '
                "are wrong: convert it. If it is meant, name it in accept_scale.",
                stacklevel=4,
            )
