"""A simulated book with open loans in each form of data, with its outcomes by a plain loop of its own."""

import calendar
import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from support import write_study

FIRST_YEAR = 2020
ENDINGS = {"column": "status", "event": "Charged Off", "ended_on": "ended_on", "window": {"months": 12}}
OWN_HISTORY = {"loan": "loan_id", "period": "month"}
BEHAVIOURAL = {"column": "dpd", "event": {"at_least": 90}, "history": OWN_HISTORY, "window": {"months": 12}}
WITH_HISTORY = BEHAVIOURAL | {"history": OWN_HISTORY | {"data": "history.csv"}}


def day_in(month, day=31):
    """Month 0 is January of the first year. A day that the month lacks stands for its last."""
    year, number = FIRST_YEAR + month // 12, month % 12 + 1
    return datetime.date(year, number, min(day, calendar.monthrange(year, number)[1]))


def month_of(day):
    day = pd.Timestamp(day)
    return (day.year - FIRST_YEAR) * 12 + day.month - 1


@dataclass
class OpenBook:
    loans: pd.DataFrame
    history: pd.DataFrame
    months: int

    @property
    def applications(self):
        return self.loans.drop(columns=["status", "ended_on"])

    def outcomes(self, window=12, as_of=None):
        """The outcome of each loan whose window has ended, by its id."""
        as_of, found = as_of or day_in(self.months - 1), {}
        for loan in self.loans.itertuples():
            end_of_window = day_in(month_of(loan.made_on) + window)
            if end_of_window <= as_of:
                found[str(loan.loan_id)] = loan.status == "Charged Off" and loan.ended_on <= end_of_window
        return found

    def behavioural_outcomes(self, window=12):
        """The outcome of each row at risk whose window has ended, by its loan's id and its month."""
        found = {}
        for loan_id, rows in self.history.groupby("loan_id"):
            months = [month_of(day) for day in rows.month]
            default = min((month for month, dpd in zip(months, rows.dpd, strict=True) if dpd >= 90), default=None)
            for month in months:
                is_at_risk = month < (max(months) if default is None else default)
                if is_at_risk and month + window < self.months:
                    found[str(loan_id), month] = default is not None and default <= month + window
        return found


def open_book(count=600, seed=0, months=40, hazard=0.015):
    """Many days are the first or the last of their month. A defaulted loan's history may go on, and be cured."""
    rng, loans, history = np.random.default_rng(seed), [], []
    for number in range(count):
        made, score = int(rng.integers(months)), round(rng.normal(), 2)
        to_default, to_repayment = rng.geometric(min(hazard * np.exp(-0.7 * score), 1)), min(rng.geometric(0.02), 36)
        end, days = made + int(min(to_default, to_repayment)), rng.choice([1, 15, 28, 31], 2)
        status = "Current" if end >= months else "Charged Off" if to_default <= to_repayment else "Fully Paid"
        ended_on = None if status == "Current" else day_in(end, days[1])
        loans.append((1000 + number, day_in(made, days[0]), score, status, ended_on))
        last = min(end + int(rng.integers(3)) * (status == "Charged Off"), months - 1)
        arrears = rng.choice([0, 15, 30, 60], last + 1 - made, p=[0.85, 0.05, 0.06, 0.04]).tolist()
        for month, dpd in enumerate(arrears, start=made):
            if status == "Charged Off" and month >= end:
                dpd = 90 if month == end else 120 * (month % 2)
            history.append((1000 + number, day_in(month), dpd, score))
    return OpenBook(
        pd.DataFrame(loans, columns=["loan_id", "made_on", "score", "status", "ended_on"]),
        pd.DataFrame(history, columns=["loan_id", "month", "dpd", "score"]),
        months,
    )


def study_of(folder, table, target, history=None, **keys):
    """A study of one formula. It has the table's id and date, unless the table is a history."""
    folder.mkdir(parents=True, exist_ok=True)
    if history is not None:
        history.to_csv(folder / "history.csv", index=False)
    named = {"id": "loan_id", "date": "made_on"} if "made_on" in table else {}
    own = {"target": target, "formulas": {"f": f"{target['column']} ~ score"}}
    return write_study(folder, table, **own | named | keys)


def loans_of(study):
    """The rows and outcomes that the stages after `outcomes` get."""
    parts = list(Stages(load_study(study)).data.parts.values("Reading"))
    return pd.concat(part.loans.frame for part in parts), np.concatenate([part.loans.bad for part in parts]).tolist()


def outcomes_of(study):
    frame, bad = loans_of(study)
    return dict(zip(frame.loan_id, bad, strict=True))


def behavioural_outcomes_of(study, month=month_of):
    frame, bad = loans_of(study)
    found = dict(zip(zip(frame.loan_id, map(month, frame.month), strict=True), bad, strict=True))
    assert len(found) == len(frame)
    return found
