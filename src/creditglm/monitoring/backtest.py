"""A version over all its recorded periods: the tables of its backtest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Floats
from creditglm.metrics import rating_stability
from creditglm.metrics.fairness import fairness_table
from creditglm.metrics.normal import Estimated
from creditglm.metrics.stability import SCORE, Profile
from creditglm.models.record import ModelRecord
from creditglm.monitoring.drift import BOOK
from creditglm.monitoring.periods import GRADE_TOTALS, Findings, with_tests

ALL_PERIODS = "all periods"


@dataclass(frozen=True)
class Backtest:
    record: ModelRecord
    periods: dict[str, Findings]  # in order

    @property
    def profile(self) -> Profile:
        assert self.record.profile is not None
        return self.record.profile

    @cached_property
    def _outcomes(self) -> pd.DataFrame:
        """By period and grade."""
        tables = {period: one.grade_totals() for period, one in self.periods.items() if one.outcomes_by_grade}
        if not tables:
            return pd.DataFrame(
                index=pd.MultiIndex.from_tuples([], names=["period", "grade"]), columns=GRADE_TOTALS, dtype=float
            )
        return pd.concat(tables, names=["period"])

    def defaults_by(self, level: str) -> pd.DataFrame:
        """By period or by grade, and then for the whole book."""
        totals = self._outcomes.groupby(level=level, sort=False).sum()
        whole = totals.sum().rename(ALL_PERIODS if level == "period" else BOOK).to_frame().T
        return with_tests(pd.concat([totals, whole]).rename_axis(level)) if len(totals) else with_tests(totals)

    def defaults_by_both(self) -> pd.DataFrame:
        return with_tests(self._outcomes)

    @cached_property
    def mean_auc(self) -> Estimated | None:
        """Of the periods, each weighted by its loans."""
        judged = [(one.auc, one.rows_with_outcomes) for one in self.periods.values() if one.auc]
        if not judged:
            return None
        values, errors, loans = np.array([(area.value, area.std_error, count) for area, count in judged]).T
        return Estimated(float(values @ loans / loans.sum()), float(np.linalg.norm(errors * loans) / loans.sum()))

    def aucs(self) -> pd.DataFrame:
        """The p-value is one-sided, and takes the development AUC as exact, as the ECB's test does."""
        areas = {period: one.auc for period, one in self.periods.items() if one.auc}
        areas |= {ALL_PERIODS: self.mean_auc} if self.mean_auc else {}
        lines = {}
        for period, one in areas.items():
            z = (one.value - self.profile.auc) / max(one.std_error, 1e-12)
            lines[period] = (one.value, max(one.lower, 0), min(one.upper, 1), special.ndtr(z))
        return _by_period(lines, ["auc", "auc_lower", "auc_upper", "p_value"])

    def readings(self, measure: str, field: str = "value") -> pd.DataFrame:
        """A row for each period, and a column for each subject."""
        lines = {
            period: {one.subject: getattr(one, field) for one in found.readings if one.measure == measure}
            for period, found in self.periods.items()
        }
        return pd.DataFrame(list(lines.values()), pd.Index(lines, name="period"))

    def points_moved(self) -> pd.DataFrame:
        return pd.DataFrame([one.points_moved for one in self.periods.values()], pd.Index(self.periods, name="period"))

    def rates(self) -> pd.DataFrame:
        table = pd.DataFrame({"rows": {period: one.rows for period, one in self.periods.items()}}).rename_axis("period")
        for measure in ("approval_rate", "unscored_rate"):
            table[measure] = self.readings(measure).get(SCORE, np.nan)
        return table.join(self.concentration())

    def concentration(self) -> pd.DataFrame:
        """A model of release 0.2 does not know its grades' shares in development, and so has no p-values."""
        before, lines = np.array(self.profile.rows_by_grade), {}
        for period, found in self.periods.items():
            if (now := np.array(found.rows_by_grade)).any():
                p_value = rating_stability.concentration_p(now, before) if len(before) else np.nan
                lines[period] = (now.max() / now.sum(), rating_stability.concentration(now), p_value)
        return _by_period(lines, ["largest_grade", "herfindahl", "p_value"])

    @property
    def first_concentration(self) -> float:
        before = np.array(self.profile.rows_by_grade)
        return rating_stability.concentration(before) if len(before) else np.nan

    @cached_property
    def moves(self) -> Floats | None:
        found = [one.moves for one in self.periods.values() if one.moves]
        return np.sum(found, axis=0, dtype=np.float64) if found else None

    @cached_property
    def groups(self) -> dict[str, pd.DataFrame]:
        """By prohibited column, over all periods."""
        names = dict.fromkeys(name for found in self.periods.values() for name in found.groups)
        tables = {}
        for name in names:
            totals = pd.concat(one.groups[name].totals_table() for one in self.periods.values() if name in one.groups)
            tables[name] = fairness_table(totals.groupby(level=0, sort=False).sum())
        return tables


def _by_period(lines: dict, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(lines, "index", float, columns).rename_axis("period")
