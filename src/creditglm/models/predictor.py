"""The one way from rows to their linear predictor, which folds and every interface share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import Factor, label_of, to_numbers
from creditglm.features.faults import Fault
from creditglm.features.layout import Layout
from creditglm.features.rows import EncodedRows
from creditglm.features.scale import Scale
from creditglm.names import Headers
from creditglm.solver.design import Design

OK = "ok"
_FEWEST_ROWS_WITH_A_SCALE = 3


@dataclass(frozen=True)
class Predictor:
    eta: Floats  # NaN for the rows that cannot be scored
    design: Design
    faults: list[Fault]


def linear_predictor(layout: Layout, beta: Floats, rows: EncodedRows, other_faults: Sequence[Fault] = ()) -> Predictor:
    with np.errstate(all="ignore"):
        design, faults = layout.design(rows)
        eta = design.times(beta)
        if (offset := layout.offset(rows)) is not None:
            eta += offset
    if not (finite := np.isfinite(eta)).all():
        faults.append(Fault(~finite, "the values are too large to score"))
    faults += other_faults
    for fault in faults:
        eta[fault.rows] = np.nan
    return Predictor(eta, design, faults)


def scaled_quantities(rows: EncodedRows, accepted: Iterable[str] = ()) -> dict[str, tuple[Scale, Floats]]:
    """For each column whose units can be checked, its scale in training and its numbers in these rows."""
    codings = rows.encoding.columns
    unchecked = set(map(Headers(codings).find, [accepted] if isinstance(accepted, str) else accepted))
    return {
        name: (coding.scale, coding.quantities(to_numbers(rows.series(name))))
        for name, coding in codings.items()
        if coding.kind == "numeric" and coding.scale and name not in unchecked
    }


def scale_faults(rows: EncodedRows, accepted: Iterable[str] = ()) -> list[Fault]:
    """A fault of every row, for each column that is in other units as a whole."""
    faults = []
    if len(rows) >= _FEWEST_ROWS_WITH_A_SCALE:
        for name, (scale, numbers) in scaled_quantities(rows, accepted).items():
            if difference := scale.difference(numbers):
                cause = (
                    f'"{name}" is {difference} than in training throughout these rows; convert it, or set accept_scale'
                )
                faults.append(Fault(np.ones(len(rows), dtype=bool), cause))
    return faults


def statuses(rows: EncodedRows, faults: list[Fault]) -> Factor:
    """For each row, OK or its first fault with the value at fault."""
    codes, known = np.zeros(len(rows), dtype=np.int32), [OK]
    for fault in faults:
        places = np.flatnonzero(fault.rows & (codes == 0))
        codes[places] = len(known)
        if fault.shows:
            value_codes, values = pd.factorize(rows.series(fault.shows).iloc[places], use_na_sentinel=False)
            codes[places] += value_codes
            known += [f"{fault.cause}: {label_of('' if pd.isna(value) else value)}" for value in values]
        else:
            known.append(fault.cause)
    return Factor(codes, tuple(known))


def filled_columns(rows: EncodedRows, unscored: Mask) -> Factor:
    """For each row, the blank numbers that took the median though training had too few blanks to learn from."""
    blanks = {
        name: blank & ~unscored
        for name, coding in rows.encoding.columns.items()
        if coding.kind == "numeric" and not coding.had_blanks and (blank := rows.column(name).blank) is not None
    }
    codes, known = np.zeros(len(rows), dtype=np.int32), [""]
    for name, blank in blanks.items():
        places, before = pd.factorize(codes[blank])
        codes[blank] = len(known) + places
        known += [f"{known[code]}, {name}" if code else name for code in before]
    return Factor(codes - 1, tuple(known[1:]))


def texts(factor: Factor) -> pd.api.extensions.ExtensionArray:
    """Blank where the code is -1."""
    return pd.array(factor.levels, dtype="str").take(factor.codes, allow_fill=True)
