"""The plots. They are curves on fixed grids, so neither size nor content follows single rows."""

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from creditglm.metrics.confusion import confusion
from creditglm.metrics.discrimination import gains
from creditglm.metrics.scored import Scored
from creditglm.metrics.strategy import Stakes, strategy
from creditglm.names import squeezed
from creditglm.report.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, Chart
from creditglm.report.effect_plots import effect_plots
from creditglm.training.evaluation import VariantResult

_MOST_EFFECT_PLOTS = 12
_POINTS = 200
_GUIDE = {"color": GREY, "linestyle": ":"}


def variant_plots(result: VariantResult) -> dict[str, Chart]:
    name, cutoff = result.variant.name, result.model.record.cutoff
    scored = result.recalibrated_test
    return {
        "roc.png": roc(scored, f"{name}: ROC on the test rows, AUC {result.metrics['test_auc']:.3f}"),
        "metrics_by_cutoff.png": metrics_by_cutoff(scored, cutoff, f"{name}: test metrics by cutoff"),
        "probabilities.png": probabilities(scored, cutoff, f"{name}: predicted probabilities, test rows"),
        **effect_plots(result.model, _MOST_EFFECT_PLOTS),
    } | {
        f"woe_{place:02d}_{squeezed(column)[:40]}.png": woe_plot(column, bins)
        for place, (column, bins) in enumerate(result.model.woe_tables().items(), start=1)
    }


def roc(scored: Scored, title: str) -> Chart:
    table = confusion(scored, _spread_cutoffs(scored))
    chart = Chart(title, "1 - specificity", "Sensitivity", "lower right")
    chart.add("plot", [0, 1], [0, 1], label="chance", **_GUIDE)
    return chart.add("plot", [1, *(1 - table["specificity"])], [1, *table["sensitivity"]], color=BLUE, label="model")


def metrics_by_cutoff(scored: Scored, cutoff: float | None, title: str) -> Chart:
    table = confusion(scored, np.linspace(0, _upper_end(scored, cutoff), _POINTS))
    chart = Chart(title, "Cutoff", "", "below")
    for key, colour in (("sensitivity", ORANGE), ("specificity", BLUE), ("precision", PURPLE), ("accuracy", GREEN)):
        chart.add("plot", table.index, table[key], color=colour, label=key)
    chart.add("axhline", table["baseline_accuracy"].iloc[0], color=GREEN, linestyle=":", label="approving everyone")
    return _marked(chart, cutoff, "cutoff")


def probabilities(scored: Scored, cutoff: float | None, title: str) -> Chart:
    edges = np.linspace(0, _upper_end(scored, cutoff), 31)
    event = "default" if scored.event_is == "bad" else "repayment"
    chart = Chart(title, f"Probability of {event}", "Share of each class", "below")
    bins = np.minimum(scored.probability * (30 / edges[-1]), 29).astype(np.intp)
    for label, rows, colour in (("good loans", ~scored.bad, BLUE), ("bad loans", scored.bad, ORANGE)):
        counts = np.bincount(bins, scored.weights * rows, 30)
        chart.add("stairs", counts / counts.sum(), edges, fill=True, alpha=0.5, color=colour, label=label)
    return _marked(chart, cutoff, "cutoff")


def precision_recall(scored: Scored) -> Chart:
    table = confusion(scored, _spread_cutoffs(scored))
    chart = Chart("Precision and recall", "Recall (sensitivity)", "Precision", "upper right")
    chart.add("axhline", scored.mean(scored.event), label="chance", **_GUIDE)
    return chart.add("plot", table["sensitivity"], table["precision"], color=BLUE, label="model").add(
        "set_ylim", 0, 1.03
    )


def gains_curve(scored: Scored) -> Chart:
    table = gains(scored, np.linspace(0, 1, _POINTS))
    chart = Chart("Gains", "Riskiest share of applicants", "Share of defaults among them", "lower right")
    chart.add("plot", [0, 1], [0, 1], label="chance", **_GUIDE)
    chart.add("plot", [0, scored.mean(scored.bad), 1], [0, 1, 1], color=GREY, linestyle="--", label="perfect")
    return chart.add("plot", table.index, table["captured"], color=BLUE, label="model")


def calibration_plot(curve: pd.DataFrame) -> Chart:
    rate, rows, pds = curve["default_rate"], curve["rows"], curve["mean_pd"]
    lower, upper = proportion_confint(rate * rows, rows, method="wilson")
    chart, diagonal = Chart("Calibration", "Mean PD", "Observed default rate", "upper left"), [0, pds.max() * 1.05]
    chart.add("plot", diagonal, diagonal, label="perfect", **_GUIDE)
    chart.intervals(pds, lower, upper)
    return chart.add("plot", pds, rate, "o", color=BLUE, label="a tenth of the rows")


def strategy_curve(scored: Scored, stakes: Stakes | None, cutoff: float, column: str) -> Chart:
    table, chosen = (strategy(scored, stakes, cutoffs) for cutoffs in (_spread_cutoffs(scored), np.array([cutoff])))
    table = table[table["approval_rate"] >= 0.05]  # fewer rows give only noise
    title = {"bad_rate": "Bad rate among the approved", "profit": "Profit for each applicant"}[column]
    chart = Chart(title, "Approval rate", "", "below", y_format="{x:,.4g}" if column == "profit" else None)
    chart.add("plot", table["approval_rate"], table[column], color=BLUE, label="observed")
    if column == "profit":
        chart.add("plot", table["approval_rate"], table["expected_profit"], color=GREEN, label="expected from the PDs")
    return _marked(chart, chosen["approval_rate"].iloc[0], "chosen cutoff")


def woe_plot(label: str, bins: pd.DataFrame) -> Chart:
    names = [name if len(name) < 24 else name[:21] + "..." for name in bins.index]
    chart = Chart(f"{label[:45]}: IV {bins['iv'].sum():.3f}", "", "", "below", x_names=names)
    places = list(range(len(bins)))
    chart.add("bar", places, bins["share"], color=BLUE, alpha=0.35, label="share of rows")
    chart.add("plot", places, bins["default_rate"], "o", color=ORANGE, label="default rate")
    return chart.add("set_ylim", 0, 1.08 * max(bins["share"].max(), bins["default_rate"].max()))


def _spread_cutoffs(scored: Scored) -> np.ndarray:
    distinct = scored.ranking.distinct
    return np.unique([0.0, *distinct[np.linspace(0, len(distinct) - 1, _POINTS).round().astype(int)]])


def _upper_end(scored: Scored, cutoff: float | None) -> float:
    distinct = scored.ranking.distinct if scored.rows is None else np.sort(scored.of_typical_rows(scored.probability))
    return min(1.0, 1.1 * max(float(distinct[int(0.999 * len(distinct))]), cutoff or 0, 1e-4))


def _marked(chart: Chart, x: float | None, label: str) -> Chart:
    return chart if x is None else chart.add("axvline", x, color="black", linewidth=1, linestyle="--", label=label)
