"""Coefficients and cutoffs in words that a credit committee can read."""

import math

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.features.functions import TERMS
from creditglm.features.layout import Part
from creditglm.formula.tree import Call, Name
from creditglm.metrics.recalibration import times_odds
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.sampling import sampled_rows
from creditglm.scoring.whole_points import why_no_card
from creditglm.study.schema import Study

_CUTOFF_RULES = {
    "youden": "the best balance of bad loans caught and good loans kept (Youden's index)",
    "f1": "the best balance of precision and recall (F1)",
    "profit": "the highest profit",
}


def natural_step(values: Floats) -> float:
    """A power of ten near the spread of the middle values, and a whole number where they all are."""
    values = values[np.isfinite(values)]
    values = values[sampled_rows(len(values))]
    low, high = np.quantile(values, [0.16, 0.84], method="nearest")
    distinct = np.unique(values)
    spread = (high - low) / 2 or (np.diff(distinct).min() if len(distinct) > 1 else 1)
    step = 10.0 ** round(math.log10(spread))
    return max(step, 1.0) if (distinct == distinct.round()).all() else step


def coefficient_readings(model: Model, steps: dict[str, float], typical: float) -> list[str]:
    """A phrase for each coefficient, given a step for each numeric column and a typical probability."""
    layout, estimates = model.record.layout, model.params.to_numpy()
    readings = ["The starting point, before any other term."] if layout.intercept else []
    for term, span in layout.placed_terms:
        [part, *others] = term.parts
        shared = any(
            other is not term
            and set(other.source_columns()) & set(term.source_columns())
            and not _is_indicator(other.parts[0])
            for other in layout.terms
        )
        start = float(model.link.predictor(np.array(typical)))
        if part.levels and not _is_indicator(part):  # the typical applicant, but at the first level
            start -= sum(model.record.baseline[column] for column in term.source_columns())
        for estimate in estimates[span]:
            change = None if others or (shared and not _is_indicator(part)) else _change(part, steps)
            if math.isnan(estimate):
                readings.append("Not estimated: it repeats earlier columns, or sets under five rows apart.")
            elif change is None:
                readings.append("Acts together with related terms; see the average effects.")
            else:
                readings.append(f"{change[0]} {_effect(model, estimate * change[1], start)}.")
    return readings


def cutoff_reason(rule: dict[str, object]) -> str:
    [(key, value)] = rule.items()
    if key == "best":
        return f"chosen out of fold for {_CUTOFF_RULES[str(value)]}"
    return {
        "at": "set in the study",
        "cost_ratio": f"chosen out of fold for the least cost, where a bad loan costs {value:g} lost good ones",
        "approval_rate": f"chosen out of fold to approve {value:.1%}",
        "max_bad_rate": f"chosen out of fold to keep the bad rate within {value:.1%}",
        "min_sensitivity": f"chosen out of fold for a sensitivity of at least {value:.1%}",
    }[key]


def stability_words(psi: pd.Series) -> list[str]:
    return ["stable" if value < 0.1 else "some shift" if value < 0.25 else "large shift" for value in psi]


def _is_indicator(part: Part) -> bool:
    return isinstance(part.node, Call) and part.node.function == "is.na"


def _change(part: Part, steps: dict[str, float]) -> tuple[str, float] | None:
    """A change in the variable, and how many times the coefficient it is worth."""
    node = part.node
    if _is_indicator(part):
        return f"A blank {node.columns()[0]}, against the median,", 1
    if part.levels:
        if part.width == len(part.levels):
            return "This level", 1
        return f'Compared with "{part.levels[0]}", this', 1
    if isinstance(node, Name):
        step = steps[node.column]
        return f"Each {step:,.10g} more", step
    if isinstance(node, Call) and node.function in ("log", "log1p") and len(node.children) == 1:
        return "Doubling it", math.log(2)
    if isinstance(node, Call) and node.function in TERMS and (words := TERMS[node.function].one_unit):
        return words, 1
    return ("Each unit more", 1) if part.width == 1 else None


def _effect(model: Model, change: float, start: float) -> str:
    event = "default" if model.record.outcome.event_is == "bad" else "repayment"
    if change == 0:
        return "makes no difference"
    if model.record.link != "logit" or abs(change) > 20:  # no odds ratio, so show it on one applicant
        before, after = times_odds(model.link.probability(start + np.array([0, change])), model.record.odds_factor)
        return f"takes a {before:.1%} chance of {event} to {after:.1%}"
    if change > math.log(2):
        return f"multiplies the odds of {event} by {math.exp(change):,.1f}"
    return f"{'raises' if change > 0 else 'lowers'} the odds of {event} by {abs(math.expm1(change)):.1%}"


def whole_points_note(study: Study, record: ModelRecord) -> str | None:
    """If the study asks for whole points, and this model cannot have them."""
    obstacle = why_no_card(record.link, record.layout, record.encoding)
    if not (study.points and study.points.whole and obstacle):
        return None
    return f"It is no scorecard, so points.whole is ignored and its points are not rounded. {obstacle[0]}"
