"""What is kept of one period: readings and sums, and no borrower's row or id."""

from typing import Literal

import pandas as pd
from pydantic import ConfigDict, Field

from creditglm.frozen import Frozen
from creditglm.metrics.fairness import TOTALS, fairness_table
from creditglm.metrics.grades import grade_p_values
from creditglm.metrics.normal import Estimated
from creditglm.monitoring.drift import DriftMeasure

GRADE_TOTALS = ["rows", "defaults", "expected"]


class Proxy(Frozen):
    column: str
    group: str
    auc: float
    is_strong: bool


class Groups(Frozen):
    """Of a prohibited column."""

    totals: dict[str, list[float]]  # by group, as `fairness.TOTALS`
    too_small: str | None
    proxies: list[Proxy]

    def table(self) -> pd.DataFrame:
        return fairness_table(self.totals_table())

    def totals_table(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self.totals, "index", float, TOTALS).rename_axis("group")

    def proxy_table(self) -> pd.DataFrame:
        table = pd.DataFrame([one.model_dump() for one in self.proxies], columns=list(Proxy.model_fields))
        return table.set_index("column")


class Findings(Frozen):
    """About some rows, which are a whole batch or one period of it."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: Literal[1] = 1
    rows: int
    rows_with_outcomes: int
    readings: list[DriftMeasure]
    notes: list[str]  # what could not be judged
    rows_by_grade: list[float]  # of all scored rows
    outcomes_by_grade: dict[str, list[float]]  # as GRADE_TOTALS, of the rows with outcomes
    auc: Estimated | None
    points_moved: dict[str, float]  # by column: the change in the mean score since training
    groups: dict[str, Groups]
    moves: list[list[int]] = Field(default_factory=list)  # from each grade at an id's last showing, to each in this one

    @property
    def alerts(self) -> list[DriftMeasure]:
        return [reading for reading in self.readings if reading.alert]

    def reading(self, subject: str, measure: str) -> DriftMeasure | None:
        return next((one for one in self.readings if (one.subject, one.measure) == (subject, measure)), None)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.readings).set_index("subject")

    def grade_totals(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self.outcomes_by_grade, "index", float, GRADE_TOTALS).rename_axis("grade")


def with_tests(totals: pd.DataFrame) -> pd.DataFrame:
    """From lines of `GRADE_TOTALS`."""
    rows = totals["rows"].where(totals["rows"] > 0)
    rates = totals[["rows", "defaults"]].assign(
        mean_pd=totals["expected"] / rows, default_rate=totals["defaults"] / rows
    )
    return grade_p_values(rates)
