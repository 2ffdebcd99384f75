"""A traffic light for each area of a backtest, with its rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from creditglm.errors import listing
from creditglm.metrics import fairness, rating_stability
from creditglm.metrics.stability import SCORE
from creditglm.monitoring.backtest import ALL_PERIODS, Backtest
from creditglm.monitoring.drift import BOOK, FALSE_ALARMS, DriftMeasure, default_rate_reading
from creditglm.monitoring.findings import FEW_ROWS
from creditglm.study.schema import Study

_SIGNIFICANT = 0.05
_MORE_CONCENTRATED, _FAR_MORE_CONCENTRATED = 0.1, 0.25
_BY_ALERTS = "Red if the latest period has an alert on {}, and amber if only an earlier one has."
_UNUSABLE = ("blank_rate", "unseen_rate", "unusable_rate", "unscored_rate", "unknown_rate")


@dataclass(frozen=True)
class Light:
    area: str
    colour: Literal["green", "amber", "red", "not judged"]
    finding: str
    rule: str


def lights_of(backtest: Backtest, study: Study) -> Iterator[Light]:
    def is_of_the_score(one: DriftMeasure) -> bool:
        return one.subject == SCORE and one.measure not in _UNUSABLE

    def is_of_an_input(one: DriftMeasure) -> bool:
        return one.subject != SCORE and one.measure in ("psi", "psi_of_others", "others_rate")

    yield _calibration(backtest, study.gates.calibration_tolerance)
    yield _discrimination(backtest, study.monitoring.auc_drop)
    yield _by_alerts(backtest, "Stability of the score", "the score's PSI or the approval rate", is_of_the_score)
    yield _by_alerts(backtest, "Stability of the inputs", "an input's distribution", is_of_an_input)
    yield _by_alerts(backtest, "Data quality", "blank, unseen or unusable values", lambda one: one.measure in _UNUSABLE)
    yield _concentration(backtest)
    if backtest.moves is not None:
        yield _migration(backtest.moves)
    if study.prohibited or backtest.groups:
        yield _outcomes_by_group(backtest, study.gates.min_impact_ratio)


def _light(area: str, rule: str, red: str, amber: str, green: str) -> Light:
    """Each colour comes with its finding, which is empty if there is none."""
    return Light(area, "red" if red else "amber" if amber else "green", red or amber or green, rule)


def _alerts(backtest: Backtest, is_meant: Callable[[DriftMeasure], bool]) -> dict[str, list[str]]:
    """The periods of each subject's."""
    found: dict[str, list[str]] = {}
    for period, findings in backtest.periods.items():
        for subject in dict.fromkeys(one.subject.strip("()") for one in findings.alerts if is_meant(one)):
            found.setdefault(subject, []).append(period)
    return found


def _in_words(alerts: dict[str, list[str]]) -> str:
    named = "; ".join(f"{subject} in {_spans(periods)}" for subject, periods in list(alerts.items())[:8])
    return f"Alerts on {named}{'; and more' if len(alerts) > 8 else ''}." if alerts else ""


def _spans(periods: list[str]) -> str:
    """Months that follow each other are named by the first and the last."""
    runs = groupby(enumerate(periods), lambda placed: pd.Period(placed[1], "M").ordinal - placed[0])
    spans = ([period for _, period in run] for _, run in runs)
    return listing([span[0] if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans], 6)


def _by_alerts(backtest: Backtest, area: str, subject: str, is_meant: Callable[[DriftMeasure], bool]) -> Light:
    alerts, rule = _alerts(backtest, is_meant), _BY_ALERTS.format(subject)
    if not alerts and max(one.rows for one in backtest.periods.values()) < FEW_ROWS:
        return Light(area, "not judged", f"No period has {FEW_ROWS} rows.", rule)
    is_current = any(max(backtest.periods) in periods for periods in alerts.values())
    return _light(area, rule, _in_words(alerts) if is_current else "", _in_words(alerts), "No alert.")


def _calibration(backtest: Backtest, tolerance: float) -> Light:
    rule = (
        f"Red if the odds of default, over all periods or in one, are off by over {tolerance:g} times, beyond chance. "
        "Amber if Jeffreys' test finds the whole book's PD too low at 5%, or a grade's at 5% shared among the grades."
    )
    if not len(table := backtest.defaults_by("grade")):
        return Light("Calibration", "not judged", "No period has outcomes yet.", rule)
    whole, grades = table.loc[BOOK], table.drop(BOOK)
    found = f"{whole['defaults']:,.0f} defaults where {whole['rows'] * whole['mean_pd']:,.0f} were expected."
    alerts = _in_words(_alerts(backtest, lambda one: one.subject == BOOK))
    is_off = default_rate_reading(whole["rows"], whole["default_rate"], whole["mean_pd"], tolerance, FALSE_ALARMS).alert
    low = grades.index[grades["jeffreys_p"] < _SIGNIFICANT / len(grades)].tolist()
    too_low = listing(
        [*(["the whole book"] if whole["jeffreys_p"] < _SIGNIFICANT else []), *(f"grade {one}" for one in low)], 8
    )
    red = f"{found} {alerts}".strip() if is_off or alerts else ""
    return _light("Calibration", rule, red, too_low and f"{found} The PD is too low for {too_low}.", found)


def _discrimination(backtest: Backtest, most_drop: float) -> Light:
    rule = (
        f"Red if the AUC, on average or in one period, has fallen by over {most_drop:g}, beyond chance. "
        "Amber if the average is lower at 5%. Both allow for the error of the development AUC."
    )
    if (mean := backtest.mean_auc) is None:
        return Light("Discrimination", "not judged", "No period has ten loans of each outcome.", rule)
    profile, alerts = backtest.profile, _in_words(_alerts(backtest, lambda one: one.measure == "auc"))
    found = f"The AUC is {backtest.aucs()['auc'][ALL_PERIODS]:.3f}, against {profile.auc:.3f} in development."
    p_value = special.ndtr((mean.value - profile.auc) / np.hypot(mean.std_error, profile.auc_std_error))
    has_fallen = alerts or (profile.auc - mean.value > most_drop and p_value < FALSE_ALARMS)
    red = f"{found} {alerts}".strip() if has_fallen else ""
    return _light("Discrimination", rule, red, found if p_value < _SIGNIFICANT else "", found)


def _concentration(backtest: Backtest) -> Light:
    rule = (
        f"Red if the Herfindahl index of the latest period with {FEW_ROWS} rows is over {_FAR_MORE_CONCENTRATED:g} "
        f"above that in development, and amber if it is over {_MORE_CONCENTRATED:g} above."
    )
    table, first = backtest.rates().query("rows >= @FEW_ROWS").dropna(subset="herfindahl"), backtest.first_concentration
    if not len(table) or np.isnan(first):
        why = "The model does not know its grades' first shares." if len(table) else f"No period has {FEW_ROWS} rows."
        return Light("Grade concentration", "not judged", why, rule)
    latest = table["herfindahl"].iloc[-1]
    found = f"The index is {latest:.3f} in {table.index[-1]}, against {first:.3f} in development."
    red, amber = (found if latest - first > most else "" for most in (_FAR_MORE_CONCENTRATED, _MORE_CONCENTRATED))
    return _light("Grade concentration", rule, red, amber, found)


def _migration(moves: np.ndarray) -> Light:
    rule = "Amber if a longer move is commoner than the next shorter one, at 5% shared among the cells."
    p_values, stayed = rating_stability.migration_p(moves), np.trace(moves) / moves.sum()
    found = f"Of {moves.sum():,.0f} loans that were seen again, {stayed:.0%} kept their grade."
    is_uneven = (p_values < _SIGNIFICANT / max(int(np.isfinite(p_values).sum()), 1)).any()
    return _light("Grade migration", rule, "", f"{found} Some longer moves stand out." if is_uneven else "", found)


def _outcomes_by_group(backtest: Backtest, least: float | None) -> Light:
    rule = f"Amber if a group's impact ratio is below {fairness.FOUR_FIFTHS:g}, and differs from one beyond chance."
    rule += f" Red if it is below the study's {least:g}." if least else ""
    if np.isnan(lowest := fairness.lowest_ratio(backtest.groups.values())):
        return Light("Decisions by group", "not judged", "No prohibited column came with two groups to judge.", rule)
    red, amber = (fairness.groups_below(backtest.groups, limit) for limit in (least or 0, fairness.FOUR_FIFTHS))
    found = ("".join(f"The ratio is low for {one}. " for one in groups[:4]).strip() for groups in (red, amber))
    return _light("Decisions by group", rule, next(found), next(found), f"The lowest impact ratio is {lowest:.2f}.")
