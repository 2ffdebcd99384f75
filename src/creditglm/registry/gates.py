"""What a model must pass before a person may approve it."""

import math
from typing import Literal

import pandas as pd

from creditglm.data.splitting import Split
from creditglm.errors import listing
from creditglm.frozen import Frozen
from creditglm.metrics.calibration import Calibration
from creditglm.models.effects import rise_across
from creditglm.models.model import Model
from creditglm.names import Headers
from creditglm.registry.champion import Duel
from creditglm.study.decisions import GateRules
from creditglm.training.evaluation import VariantResult

GateName = Literal["verified_fit", "prohibited_columns", "auc", "calibration", "champion", "signs"]
NEVER_WAIVED: GateName = "prohibited_columns"
_MOST_CHARACTERS = 400  # MLflow limits the size of the record that holds the gates


class Gate(Frozen):
    name: GateName
    passed: bool
    figure: str
    threshold: str

    @property
    def verdict(self) -> str:
        return "passed" if self.passed else "FAILED"

    @property
    def line(self) -> str:
        """For a terminal, where only a failure needs its threshold."""
        return f"{self.name} passed: {self.figure}" if self.passed else f"{self.name} {self}"

    def __str__(self) -> str:
        return f"{self.verdict}: {self.figure} (required: {self.threshold})"


def own_gates(result: VariantResult, split: Split, rules: GateRules) -> list[Gate]:
    """The gates that do not depend on the champion."""
    gates = [
        _verified_fit(result),
        prohibited_gate(result.model, split.data.roles.prohibited),
        _auc(result.metrics, rules),
        _calibration(result.calibration, rules, result.model.record.odds_factor != 1),
    ]
    return [*gates, _signs(result.model, split.train.frame, rules)] if rules.signs else gates


def prohibited_gate(model: Model, prohibited: tuple[str, ...]) -> Gate:
    used = list(filter(None, map(Headers(model.columns).find, prohibited)))
    figure = (
        f"uses {listing(used)}" if used else f"does not use {listing(prohibited)}" if prohibited else "none is listed"
    )
    return _gate("prohibited_columns", not used, figure, "no prohibited column in any term")


def champion_gate(duel: Duel | str | None, rules: GateRules) -> Gate:
    threshold = f"no lower AUC with p below {rules.champion_p:g}, by DeLong's paired test"
    if not isinstance(duel, Duel):
        return _gate("champion", duel is None, duel or "there was no champion yet", threshold)
    worse = duel.difference.value < 0 and duel.difference.p_value < rules.champion_p
    figure = (
        f"AUC {duel.auc:.4f} against the champion's {duel.champion_auc:.4f} on {duel.rows:,} rows "
        f"new to both and scored by both, p = {duel.difference.p_value:.3g}"
    )
    return _gate("champion", not worse, figure, threshold)


def _gate(name: GateName, passed: bool, figure: str, threshold: str) -> Gate:
    return Gate(
        name=name, passed=bool(passed), figure=figure[:_MOST_CHARACTERS], threshold=threshold[:_MOST_CHARACTERS]
    )


def _verified_fit(result: VariantResult) -> Gate:
    separated = result.model.record.separated
    if separated and separated.complete:
        passed, figure = False, f"{listing(separated.terms)} predicts every row, as a leak would"
    elif result.out_of_fold is None:
        passed, figure = False, "it could not be fitted in every fold"
    else:
        passed, figure = True, "optimum verified" + (", with Firth's penalty" if separated else "")
    return _gate("verified_fit", passed, figure, "a verified optimum in every fold, and no complete separation")


def _auc(metrics: dict[str, float], rules: GateRules) -> Gate:
    area, lower = metrics["test_auc"], metrics.get("test_auc_lower", 0.0)
    threshold = "an interval above 0.5" + (f", and at least {rules.min_auc:g}" if rules.min_auc else "")
    figure = f"test AUC {area:.4f}, 95% interval {lower:.4f} to {metrics.get('test_auc_upper', 1.0):.4f}"
    return _gate("auc", lower > 0.5 and area >= (rules.min_auc or 0), figure, threshold)


def _calibration(found: Calibration, rules: GateRules, is_recalibrated: bool) -> Gate:
    """It fails only if a whole interval is outside the tolerance, so noise and trifles both pass."""
    factor, level, slope = rules.calibration_tolerance, found.intercept, found.slope
    level_is_off = not (level.lower <= math.log(factor) and level.upper >= -math.log(factor))
    slope_is_off = slope.lower > factor or slope.upper < 1 / factor
    figure = (
        f"observed odds {math.exp(level.value):.2f} times the predicted "
        f"({math.exp(level.lower):.2f} to {math.exp(min(level.upper, 99)):.2f}), "
        f"slope {slope.value:.2f} ({slope.lower:.2f} to {slope.upper:.2f})"
    )
    if is_recalibrated:
        figure += ", before the long-run recalibration"
    threshold = f"both 95% intervals reach into {1 / factor:.2f} to {factor:.2f}"
    return _gate("calibration", not (level_is_off or slope_is_off), figure, threshold)


def _signs(model: Model, rows: pd.DataFrame, rules: GateRules) -> Gate:
    """A name that the model lacks fails, so that a typing error cannot pass for a check."""
    estimates, wrong = model.params, []
    numeric = [name for name, coding in model.record.encoding.columns.items() if coding.kind == "numeric"]
    for name, sign in rules.signs.items():
        wanted = 1 if sign == "+" else -1
        if term := Headers(estimates.index).find(name):
            if math.isnan(estimates[term]):
                wrong.append(f"{term} is not estimated")
            elif estimates[term] * wanted <= 0:
                wrong.append(f"{term} is {estimates[term]:+.3g}")
        elif column := Headers(numeric).find(name):
            rise = rise_across(model, rows, column)
            if rise * wanted <= 0:
                movement = "rises" if rise > 0 else "falls" if rise < 0 else "does not move"
                wrong.append(f"the probability {movement} with {column}")
        else:
            wrong.append(f"{name} is neither a coefficient nor a number of the model")
    figure = listing(wrong) or f"all {len(rules.signs)} as expected"
    return _gate("signs", not wrong, figure, listing((f"{name} {sign}" for name, sign in rules.signs.items()), 10))
