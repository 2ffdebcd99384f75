"""Vintages and roll rates as a chart and as tables for reading."""

import numpy as np
import pandas as pd

from creditglm.data.outcomes.vintages import Vintages
from creditglm.report.cells import text_table
from creditglm.report.charts import Chart

_MOST_AGES_SHOWN, _MOST_NAMES_IN_A_LEGEND = 12, 6
_OLDEST_COLOUR, _NEWEST_COLOUR = np.array([0.04, 0.42, 0.66]), np.array([0.93, 0.49, 0.0])


def vintage_chart(vintages: Vintages) -> Chart:
    """Return a line for each vintage, from blue for the oldest to orange for the newest."""
    table = vintages.table()
    ages = _round_ages(table, vintages.window_months)
    chart = Chart(
        "Cumulative default rate of each vintage",
        "Months on book",
        "Share of loans in default",
        "lower right",
        x_names=list(map(str, ages)),
        x_places=ages,
        x_names_are_short=True,
    )
    names = table.index.unique()
    named = set(np.linspace(0, len(names) - 1, _MOST_NAMES_IN_A_LEGEND).round().astype(int))
    for place, name in enumerate(names):
        own, newness = table.loc[[name]], place / max(len(names) - 1, 1)
        colour = tuple((_OLDEST_COLOUR + newness * (_NEWEST_COLOUR - _OLDEST_COLOUR)).tolist())
        label = {"label": name} if place in named else {}
        chart.add("plot", own["months_on_book"], own["cumulative_default_rate"], color=colour, linewidth=1.2, **label)
    return chart.add("axvline", vintages.window_months, color="black", linewidth=1, linestyle="--", label="window")


def vintage_triangle(vintages: Vintages, by: str | None = None) -> pd.DataFrame:
    """Return a row for each vintage, with its loans and its cumulative default rate at some round ages."""
    table = vintages.table(by)
    rates = table.pivot(columns="months_on_book", values="cumulative_default_rate").reindex(table.index.unique())
    shown = rates.filter(_round_ages(table, vintages.window_months)[1:]).map("{:.1%}".format, na_action="ignore")
    loans = table.groupby("vintage", sort=False)["loans"].first().round().astype(int)
    return pd.concat([loans, shown.rename(columns=str)], axis="columns")


def roll_rates_in_words(roll_rates: pd.DataFrame) -> pd.DataFrame:
    """Return the roll rates with their shares written as percentages."""
    return pd.concat([roll_rates.iloc[:, :1], roll_rates.iloc[:, 1:].map("{:.1%}".format)], axis="columns")


def vintages_text(vintages: Vintages, default: str, by: str | None) -> str:
    """Return what `creditglm vintages` prints. `default` is the definition of default without its horizon."""
    sections = [
        f"Cumulative share of loans with {default}, by months on book:",
        text_table(vintage_triangle(vintages, by)),
        vintages.what_the_window_catches(),
    ]
    if (roll_rates := vintages.roll_rates()) is not None:
        sections += [
            "Roll rates: where the loans of each bucket are one period later.",
            text_table(roll_rates_in_words(roll_rates)),
        ]
    return "\n\n".join(sections)


def _round_ages(table: pd.DataFrame, window_months: int) -> list[int]:
    """Return ages from zero at even steps of a quarter, half a year or whole years, with the window among them."""
    oldest = int(table["months_on_book"].max()) if len(table) else 0
    step = next((one for one in (1, 3, 6) if oldest <= one * _MOST_AGES_SHOWN), 12 * -(-oldest // 144))
    return sorted({*range(0, oldest + 1, step), window_months})
