"""The backtest as one HTML file that needs nothing else."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from creditglm.errors import StoreError
from creditglm.metrics import fairness, rating_stability
from creditglm.metrics.stability import SCORE
from creditglm.monitoring.backtest import ALL_PERIODS, Backtest
from creditglm.monitoring.lights import lights_of
from creditglm.monitoring.recording import PeriodLog
from creditglm.registry.registry import Registry
from creditglm.report.charts import BLUE, GREY, ORANGE, Chart, drawing
from creditglm.report.templating import template
from creditglm.store.client import store_errors

_MOST_TICKS, _MOST_INPUT_CHARTS = 12, 12
_COLUMNS_OF_A_TABLE = 6  # periods, so that it fits a printed page


def backtest_page(registry: Registry, version: int | None) -> str:
    """Over all recorded periods of a version, by default the champion. It is logged, too."""
    with store_errors():
        model = registry.load(version)
        log = PeriodLog(registry.store, model.version)
        if not (periods := log.findings()):
            raise StoreError(f"Version {model.version} has no monitored period yet. Give monitor some data.")
        earlier_batches = int(log.version_run().data.metrics.get("batch", 0))
    backtest = Backtest(model.record, periods)
    with drawing() as plotter:
        plotter.order(list((charts := _charts(backtest)).values()))
        pictures = plotter.pictures(charts)
    page = template("backtest.html").render(
        name=registry.study.name,
        title="backtest",
        version=model.version,
        variant=model.variant,
        default=model.record.outcome.wording,
        today=f"{datetime.now(UTC):%Y-%m-%d}",
        backtest=backtest,
        periods=periods,
        earlier_batches=earlier_batches,
        lights=list(lights_of(backtest, registry.study)),
        pictures=pictures,
        by_grade=_across(_defaults_in_words(backtest)),
        psi=_across(backtest.readings("psi").map("{:.3f}".format, na_action="ignore") + _marks(backtest, "psi")),
        points=_across(backtest.points_moved().round(1).add(0.0).map("{:+.1f}".format, na_action="ignore")),
        ratios=_across(backtest.readings("impact_ratio").map("{:.2f}".format, na_action="ignore")),
        proxies=_proxies(backtest),
        migration=_migration(backtest),
    )
    with store_errors():
        log.keep_backtest(page)
    return page


def _across(table: pd.DataFrame) -> list[pd.DataFrame]:
    """With the periods as columns, a few at a time."""
    starts = range(0, len(table) if table.size else 0, _COLUMNS_OF_A_TABLE)
    return [table.iloc[start : start + _COLUMNS_OF_A_TABLE].T.rename_axis(index="") for start in starts]


def _marks(backtest: Backtest, measure: str) -> pd.DataFrame:
    return backtest.readings(measure, "alert").map(lambda alert: " !" if alert is True else "")


def _defaults_in_words(backtest: Backtest) -> pd.DataFrame:
    table = backtest.defaults_by_both().query("rows > 0")
    cells = [
        f"{one.defaults:,.0f} / {one.rows * one.mean_pd:,.1f} ({one.jeffreys_p:.2f}; {one.binomial_p:.2f})"
        for one in table.itertuples()
    ]
    grades = list(backtest.record.grades or ())
    return pd.Series(cells, table.index, dtype=object).unstack().reindex(columns=grades).add_prefix("grade ")


def _proxies(backtest: Backtest) -> dict[str, pd.DataFrame]:
    """By prohibited column: each other column's mean AUC, and the periods in which it was a strong proxy."""
    tables = {}
    for name in backtest.groups:
        found = {
            period: one.groups[name].proxy_table() for period, one in backtest.periods.items() if name in one.groups
        }
        every = pd.concat(found, names=["period"]).reset_index().astype({"auc": float, "is_strong": bool})
        strong = every[every["is_strong"]].groupby("column")["period"].agg(", ".join)
        table = every.groupby("column")[["auc"]].mean().assign(strong_in=strong)
        tables[name] = table.sort_values("auc", ascending=False)
    return tables


def _migration(backtest: Backtest) -> dict[str, object] | None:
    if (moves := backtest.moves) is None:
        return None
    grades, rows = list(backtest.record.grades or ()), moves.sum(axis=1)
    shares = moves / np.maximum(rows, 1)[:, None]
    stands_out = rating_stability.migration_p(moves) < fairness.SIGNIFICANT
    cells = np.char.add(np.vectorize("{:.1%}".format)(shares), np.where(stands_out, " !", ""))
    table = pd.DataFrame(cells, pd.Index(grades, name="from grade"), [f"to {one}" for one in grades]).assign(rows=rows)
    return {"table": table[rows > 0], "bandwidths": rating_stability.bandwidths(moves)}


def _charts(backtest: Backtest) -> dict[str, Chart]:
    charts, psi, limits = {}, backtest.readings("psi"), backtest.readings("psi", "threshold")
    for level in ("period", "grade"):
        if len(table := backtest.defaults_by(level).iloc[:-1].query("rows > 0")):
            chart, places = _chart(f"Default rate by {level}", table.index, "{x:.1%}")
            chart.intervals(places, *proportion_confint(table["defaults"], table["rows"], method="jeffreys"))
            chart.add("plot", places, table["default_rate"], "o", color=BLUE, label="observed")
            charts[level] = chart.add("plot", places, table["mean_pd"], "_-", color=ORANGE, label="mean PD")
    if len(table := backtest.aucs().drop(ALL_PERIODS, errors="ignore")):
        chart, places = _chart("AUC by period", table.index, "{x:.2f}")
        chart.intervals(places, table["auc_lower"], table["auc_upper"])
        chart.add("plot", places, table["auc"], "o", color=BLUE, label="AUC")
        charts["auc"] = chart.add("axhline", backtest.profile.auc, color=ORANGE, label="development")
    inputs = psi.drop(columns=SCORE, errors="ignore").max().nlargest(_MOST_INPUT_CHARTS).index
    for subject in [*psi.columns.intersection([SCORE]), *inputs]:
        chart, places = _chart(f"PSI of {subject.strip('()')[:45]}", psi.index, "{x:.2f}")
        chart.add("plot", places, limits[subject], "_--", color=ORANGE, markersize=14, label="threshold")
        chart.add("plot", places, psi[subject], "o-", color=BLUE, label="PSI")
        charts[f"psi {subject}"] = chart.add("set_ylim", 0, 1.15 * max(psi[subject].max(), limits[subject].max()))
    chart, places = _chart("Approval and unscored rates", (rates := backtest.rates()).index, "{x:.0%}")
    chart.add("axhline", backtest.profile.approval_rate, color=GREY, linestyle=":", label="approved in training")
    chart.add("plot", places, rates["approval_rate"], "o-", color=BLUE, label="approved")
    charts["rates"] = chart.add("plot", places, rates["unscored_rate"], "o-", color=ORANGE, label="not scored")
    return charts


def _chart(title: str, names: pd.Index, y_format: str) -> tuple[Chart, list[int]]:
    places, step = list(range(len(names))), -(-len(names) // _MOST_TICKS)
    chart = Chart(title, "", "", "below", y_format, list(names[::step]), places[::step])
    return chart.add("set_xlim", -0.5, len(names) - 0.5), places
