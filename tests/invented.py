"""Invented loan tables with a known truth. The outcome of each is the column `bad`."""

import numpy as np
import pandas as pd
from scipy.special import expit


def with_outcome(table, log_odds, rng):
    return table.assign(bad=(rng.random(len(table)) < expit(log_odds)).astype(int))


def ordinary(rows=6000, seed=1, shift=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "bureau_score": rng.normal(680, 50, rows).round(),
            "income": np.exp(rng.normal(10.6, 0.45, rows)).round(-2),
            "debt_to_income": rng.uniform(5, 55, rows).round(1),
            "purpose": rng.choice(["car", "home", "debts"], rows),
        }
    )
    risk = (
        -2.3
        - 0.016 * (table.bureau_score - 680)
        - 0.5 * np.log(table.income / 40_000)
        + 0.02 * (table.debt_to_income - 30)
    )
    return with_outcome(table, risk + shift, rng)


def rare_defaults(rows=30_000, seed=1):
    """About 1% default. Only a, b and c matter, each in a straight line."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 8)).round(3), columns=list("abcdefgh"))
    return with_outcome(table, -5 + 0.8 * table.a - 0.6 * table.b + 0.4 * table.c, rng)


def sampled(weight):
    """Every bad loan of `rare_defaults`, and one good loan in twenty."""
    book = rare_defaults()
    sample = pd.concat([book[book.bad == 1], book[book.bad == 0].iloc[::20]], ignore_index=True)
    return sample.assign(weight=np.where(sample.bad, 1, weight))


def account_months(accounts=2000, months=10):
    """Each account's rows share its outcome."""
    table = ordinary(accounts).assign(ID=np.arange(accounts) + 5_000_000)
    table = table.loc[table.index.repeat(months)].reset_index(drop=True)
    wobble = np.random.default_rng(2).normal(0, 1, len(table))
    return table.assign(debt_to_income=(table.debt_to_income + wobble).round(1))


def repeat_customers(people=600):
    """Each person has several accounts under new ids. No column predicts anything."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "days_since_birth": rng.integers(7000, 24_000, people),
            "days_employed": rng.integers(30, 9000, people),
            "income": np.exp(rng.normal(11, 0.5, people)).round(-2),
        }
    )
    table = with_outcome(table, -1.3, rng)
    table = table.loc[table.index.repeat(rng.integers(2, 9, people))].reset_index(drop=True)
    return table.assign(account_id=np.arange(len(table)) + 5_000_000)


def opposed_effect(rows=30_000, seed=1):
    """x2 goes with default by itself, and against it once x1 is known. Its effect has a bump."""
    rng = np.random.default_rng(seed)
    x1 = rng.normal(size=rows)
    x2 = 0.8 * x1 + 0.6 * rng.normal(size=rows)
    return with_outcome(pd.DataFrame({"x1": x1, "x2": x2}), -1.5 + 2 * x1 - x2 + np.exp(-((x2 / 0.3) ** 2)), rng)


def debt_and_income(rows=20_000, spread=0.3):
    """The two are much alike, and their effects are opposite. A spread of 0.32 puts their rank correlation at 0.9."""
    rng = np.random.default_rng(1)
    debt = rng.normal(9, 0.7, rows)
    income, score = debt + 1 + rng.normal(0, spread, rows), rng.normal(650, 50, rows).round()
    table = pd.DataFrame({"debt": np.exp(debt).round(), "income": np.exp(income).round(), "score": score})
    return with_outcome(table, -2.2 + 2.5 * (debt - 9) - 2.2 * (income - 10) - 0.008 * (score - 650), rng)


def months_on_book(loans=10_000, months=24):
    """Sorted by loan and month, so that every n-th row falls on the same few months."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"month": np.tile(np.arange(1, months + 1), loans), "amount": np.repeat(rng.lognormal(9, 0.5, loans), months)}
    )
    return with_outcome(table, -4 + 0.03 * table.month, rng)


def bureau_codes(rows=8000):
    """-7 means never late, -8 no usable account, and -9, in every column at once, no bureau record."""
    rng = np.random.default_rng(1)
    months, use = rng.integers(0, 84, rows), rng.integers(0, 120, rows)
    kind = rng.choice([0, -7, -8, -9], rows, p=[0.46, 0.45, 0.03, 0.06])
    risk = np.where(kind == -9, 0.4, -1.2 + 0.015 * use + np.where(kind == -7, -1.2, -0.012 * months))
    table = pd.DataFrame(
        {"months_since_late": np.where(kind, kind, months), "utilisation": np.where(kind == -9, -9, use)}
    )
    return with_outcome(table, risk, rng)


def leaks(rows=4000):
    """A score that was pulled after the loan had run, and a value that was wiped for loans that went bad."""
    table, rng = ordinary(rows), np.random.default_rng(2)
    value = np.exp(rng.normal(12.3, 0.4, rows)).round(-3)
    return table.assign(
        latest_bureau_score=(table.bureau_score - 90 * table.bad + rng.normal(0, 35, rows)).round(),
        property_value=np.where((table.bad == 1) & (rng.random(rows) < 0.4), np.nan, value),
    )


def protected_and_free_text(rows=2000):
    table, rng = ordinary(rows), np.random.default_rng(2)
    return table.assign(
        family_status=rng.choice(["Married", "Widow", "Single / not married", "Separated"], rows),
        etranger=rng.choice(["oui", "non"], rows),
        state_of_birth=rng.choice(["north", "south", "abroad"], rows),
        remarks=[
            f"I need it for reason number {row}" if draw < 0.08 else None for row, draw in enumerate(rng.random(rows))
        ],
    )


def coarse_columns(rows, seed, shift=0.0):
    """No id, and so few combinations that every new loan looks like some training loan."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "grade": rng.integers(1, 6, rows),
            "home": rng.choice(["own", "rent"], rows),
            "term": rng.choice([24, 36, 60], rows),
        }
    )
    return with_outcome(table, -3.8 + shift + 0.45 * table.grade + 0.4 * (table.home == "rent"), rng)
