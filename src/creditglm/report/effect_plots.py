"""What each smooth term does to the risk."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from creditglm.features.terms.axes import NumberAxis
from creditglm.metrics.normal import normal_quantile
from creditglm.models.model import Model
from creditglm.models.smooth_terms import smooth_terms
from creditglm.report.charts import BLUE, GREY, Chart

_MOST_LEVELS, _MOST_TICKS = 20, 10
_LEAST_STRENGTH = 0.005
_LEAST_REACH = 0.5  # of the vertical axis, so that a slight effect looks slight


def effect_plots(model: Model, most: int) -> dict[str, Chart]:
    """The strongest first, by file name."""
    terms = {term.label: term for term in smooth_terms(model.record.layout, model.record.encoding)}
    tables, sign, charts = model.smooth_tables(), model.record.outcome.toward_default, {}
    shown = [one for one in model.record.smooths if one.strength >= _LEAST_STRENGTH][:most]
    for rank, one in enumerate(shown, start=1):
        table, axis = tables[one.label], terms[one.label].term.axes[0]
        if terms[one.label].is_a_pair:
            chart = _map(sign * table)
        else:
            chart = _curve(table.assign(effect=sign * table["effect"]), axis if isinstance(axis, NumberAxis) else None)
        charts[f"effect-{rank:02d}.png"] = chart
    return charts


def _curve(table: pd.DataFrame, axis: NumberAxis | None) -> Chart:
    """Knots are joined by a line. Levels, codes and the blank stand by themselves."""
    knots = len(axis.knots) if axis else 0
    if axis is None:
        table = table.nlargest(_MOST_LEVELS, "rows").sort_values("effect")
    effect, reach = table["effect"].to_numpy(), normal_quantile() * table["std_error"].to_numpy()
    places, lower, upper = np.arange(len(table), dtype=float), effect - reach, effect + reach
    if axis:
        along = np.cumsum(~axis.repeats) - 1  # a step is upright
        places = np.append(along, along[-1] + max(knots / _MOST_TICKS, 1) * np.arange(1, len(table) - knots + 1))
    ticks = np.linspace(0, places[knots - 1], min(knots, _MOST_TICKS)).round()
    named = np.union1d(np.searchsorted(places[:knots], ticks), np.arange(knots, len(table)))
    title, names = str(table.index.name)[:60], _short(table.index[named])
    chart = Chart(title, "", "Effect on the risk", "below", "{x:.1f}", names, places[named].tolist())
    low, high = min(lower.min(), -_LEAST_REACH), max(upper.max(), _LEAST_REACH)
    floor, heights = low - 0.25 * (high - low), 0.22 * (high - low) * table["rows"] / table["rows"].max()
    chart.add("bar", places, heights, 0.8, floor, color=GREY, alpha=0.4, label="rows")
    chart.add("axhline", 0, color=GREY, linewidth=1)
    if knots:
        band = places[:knots], lower[:knots], upper[:knots]
        chart.add("fill_between", *band, color=BLUE, alpha=0.2, linewidth=0, label="95% band")
        chart.add("plot", places[:knots], effect[:knots], color=BLUE, label="effect")
    chart.intervals(places[knots:], lower[knots:], upper[knots:], label="")
    label = "" if knots else "effect, with 95% interval"
    chart.add("plot", places[knots:], effect[knots:], "o", color=BLUE, label=label)
    return chart.add("set_ylim", floor, high + 0.05 * (high - low))


def _map(table: pd.DataFrame) -> Chart:
    reach = max(float(table.abs().max().max()), _LEAST_REACH)
    title = " (up) by ".join(_short([str(table.index.name), str(table.columns.name)], 21))
    chart = Chart(title, "", "", "none", x_names=_short(table.columns), y_names=_short(table.index, 13))
    colours = {"cmap": "RdBu_r", "vmin": -1.4 * reach, "vmax": 1.4 * reach}
    chart.add("pcolormesh", range(table.shape[1]), range(len(table)), table.to_numpy(), shading="nearest", **colours)
    size = 7 if table.shape[1] <= 11 else 5.5
    for (row, column), effect in np.ndenumerate(table.to_numpy()):
        chart.add("text", column, row, f"{round(effect, 1) + 0.0:.1f}", ha="center", va="center", fontsize=size)
    return chart


def _short(names: Iterable[str], most: int = 18) -> list[str]:
    return [name if len(name) <= most else name[: most - 3] + "..." for name in names]
