"""What lending at each cutoff would bring, and the rules that choose one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.errors import DataError
from creditglm.metrics.confusion import confusion
from creditglm.metrics.scored import Scored, ratio
from creditglm.study.decisions import CutoffRule

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Stakes:
    """For each row, in money."""

    loss: Floats  # if it is approved and defaults
    income: Floats  # if it is approved and repays

    def take(self, rows: np.ndarray) -> Stakes:
        return Stakes(self.loss[rows], self.income[rows])


def strategy(scored: Scored, stakes: Stakes | None = None, cutoffs: Floats | None = None) -> pd.DataFrame:
    """A row for each cutoff; by default for every one that decides differently. Money is per applicant."""
    ranking, total = scored.ranking, scored.weights.sum()
    cutoffs = ranking.cutoffs() if cutoffs is None else np.asarray(cutoffs, dtype=float)
    positions = ranking.positions(cutoffs)
    side = ranking.at_or_below if scored.event_is == "bad" else ranking.above

    def approved(amounts: Floats | np.ndarray | float) -> Floats:
        return side(scored.weights * amounts)[positions] / total

    rate, bad = approved(1.0), approved(scored.bad)
    columns = {"approval_rate": rate, "bad_rate": ratio(bad, rate), "bads_declined": 1 - bad / scored.mean(scored.bad)}
    if stakes:
        columns["expected_loss"] = approved(scored.pd * stakes.loss)
        columns["expected_profit"] = approved((1 - scored.pd) * stakes.income) - columns["expected_loss"]
        columns["profit"] = approved(np.where(scored.bad, -stakes.loss, stakes.income))
    return pd.DataFrame(columns, pd.Index(cutoffs, name="cutoff"))


def choose_cutoff(rule: CutoffRule, scored: Scored, stakes: Stakes | None = None) -> float:
    """Among equally good cutoffs, the one that approves most."""
    if rule.at is not None:
        return rule.at
    if rule.best in ("youden", "f1") or rule.min_sensitivity is not None:
        table = confusion(scored)
    else:
        table = strategy(scored, stakes)
    merit = _merit(rule, table, scored).to_numpy()
    if np.isnan(merit).all():
        raise DataError(f"No cutoff meets {rule} on the training rows. Loosen the rule.")
    best = np.flatnonzero(merit >= np.nanmax(merit) - _ROUNDING * np.nanmax(np.abs(merit)))
    return _shortest(float(table.index[best[-1 if scored.event_is == "bad" else 0]]), scored)


def _shortest(cutoff: float, scored: Scored) -> float:
    """The same decisions from a number with few digits."""
    candidates = np.array([*(float(f"{cutoff:.{digits}g}") for digits in range(3, 17)), cutoff])
    positions = scored.ranking.positions(candidates)
    return float(candidates[(positions == positions[-1]).argmax()])


def cutoffs_approving(scored: Scored, rates: Floats) -> Floats:
    """For each approval rate, the cutoff that comes nearest to it."""
    reached = strategy(scored)["approval_rate"]
    return np.array([reached.index[np.abs(reached.to_numpy() - rate).argmin()] for rate in rates])


def _merit(rule: CutoffRule, table: pd.DataFrame, scored: Scored) -> pd.Series:
    """NaN where a cutoff breaks the rule."""
    if rule.best == "youden":
        return table["sensitivity"] + table["specificity"]
    if rule.best is not None:
        return table[rule.best]
    if rule.min_sensitivity is not None:
        return table["specificity"].where(table["sensitivity"] >= rule.min_sensitivity - _ROUNDING)
    if rule.approval_rate is not None:
        return -(table["approval_rate"] - rule.approval_rate).abs()
    if rule.max_bad_rate is not None:
        return table["approval_rate"].where(table["bad_rate"] <= rule.max_bad_rate + _ROUNDING)
    assert rule.cost_ratio is not None
    bads_approved = (1 - table["bads_declined"]) * scored.mean(scored.bad)
    return (table["approval_rate"] - bads_approved) - rule.cost_ratio * bads_approved
