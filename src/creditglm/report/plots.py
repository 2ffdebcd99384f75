"""Plots, as PNG. They draw curves on fixed grids, so neither size nor content follows single rows."""

import io
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from PIL import Image

from creditglm.evaluation.confusion import confusion
from creditglm.evaluation.discrimination import gains
from creditglm.evaluation.scored import Scored
from creditglm.evaluation.strategy import Stakes, strategy
from creditglm.training.judging import Judged

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0b6ba8", "#d55e00", "#009e73", "#9a5ba6", "#7d8590"
_POINTS = 200
_PERCENT = FuncFormatter(lambda value, _: f"{value * 100:.4g}%")


def variant_plots(judged: Judged) -> dict[str, bytes]:
    name, cutoff = judged.variant.name, judged.model.record.cutoff
    scored = judged.test.recalibrated(judged.model.record.odds_factor)
    return {
        "roc.png": roc(scored, f"{name}: ROC on the test rows, AUC {judged.metrics['test_auc']:.3f}"),
        "metrics_by_cutoff.png": metrics_by_cutoff(scored, cutoff, f"{name}: test metrics by cutoff"),
        "probabilities.png": probabilities(scored, cutoff, f"{name}: predicted probabilities, test rows"),
    }


def roc(scored: Scored, title: str) -> bytes:
    table = confusion(scored, _spread_cutoffs(scored))

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="chance")
        axes.plot([1, *(1 - table["specificity"])], [1, *table["sensitivity"]], color=BLUE, label="model")

    return _png(draw, title, "1 - specificity", "Sensitivity", legend="lower right")


def metrics_by_cutoff(scored: Scored, cutoff: float | None, title: str) -> bytes:
    table = confusion(scored, np.linspace(0, _upper_end(scored, cutoff), _POINTS))

    def draw(axes: Axes) -> None:
        for key, colour in (("sensitivity", ORANGE), ("specificity", BLUE), ("precision", PURPLE), ("accuracy", GREEN)):
            axes.plot(table.index, table[key], color=colour, label=key)
        axes.axhline(table["baseline_accuracy"].iloc[0], color=GREEN, linestyle=":", label="approving everyone")
        _mark(axes, cutoff, "cutoff")

    return _png(draw, title, "Cutoff", "", legend="below")


def probabilities(scored: Scored, cutoff: float | None, title: str) -> bytes:
    edges = np.linspace(0, _upper_end(scored, cutoff), 31)

    def draw(axes: Axes) -> None:
        for label, rows, colour in (("good loans", ~scored.bad, BLUE), ("bad loans", scored.bad, ORANGE)):
            counts, _ = np.histogram(
                np.minimum(scored.probability[rows], edges[-1]), edges, weights=scored.weights[rows]
            )
            axes.stairs(counts / counts.sum(), edges, fill=True, alpha=0.5, color=colour, label=label)
        _mark(axes, cutoff, "cutoff")

    return _png(
        draw,
        title,
        f"Probability of {'default' if scored.event_is == 'bad' else 'repayment'}",
        "Share of each class",
        legend="below",
    )


def precision_recall(scored: Scored) -> bytes:
    table = confusion(scored, _spread_cutoffs(scored))

    def draw(axes: Axes) -> None:
        axes.axhline(scored.mean(scored.event), color=GREY, linestyle=":", label="chance")
        axes.plot(table["sensitivity"], table["precision"], color=BLUE, label="model")
        axes.set_ylim(0, 1.03)

    return _png(draw, "Precision and recall", "Recall (sensitivity)", "Precision", legend="upper right")


def gains_curve(scored: Scored) -> bytes:
    table = gains(scored, np.linspace(0, 1, _POINTS))

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="chance")
        axes.plot([0, scored.mean(scored.bad), 1], [0, 1, 1], color=GREY, linestyle="--", label="perfect")
        axes.plot(table.index, table["captured"], color=BLUE, label="model")

    return _png(draw, "Gains", "Riskiest share of applicants", "Share of defaults among them", legend="lower right")


def calibration_plot(curve: pd.DataFrame) -> bytes:
    rate, rows = curve["default_rate"], curve["rows"]
    centre = (rate + 1.92 / rows) / (1 + 3.84 / rows)  # Wilson's interval
    margin = 1.96 * np.sqrt(rate * (1 - rate) / rows + 0.96 / rows**2) / (1 + 3.84 / rows)

    def draw(axes: Axes) -> None:
        end = curve["mean_pd"].max() * 1.05
        axes.plot([0, end], [0, end], color=GREY, linestyle=":", label="perfect")
        axes.vlines(curve["mean_pd"], centre - margin, centre + margin, color=BLUE, alpha=0.4, label="95% interval")
        axes.plot(curve["mean_pd"], rate, "o", color=BLUE, label="a tenth of the rows")

    return _png(draw, "Calibration", "Mean PD", "Observed default rate", legend="upper left")


def strategy_curve(scored: Scored, stakes: Stakes | None, cutoff: float, column: str) -> bytes:
    table, chosen = (strategy(scored, stakes, cutoffs) for cutoffs in (_spread_cutoffs(scored), np.array([cutoff])))
    table = table[table["approval_rate"] >= 0.05]  # fewer rows give only noise
    label = {"bad_rate": "Bad rate among the approved", "profit": "Profit for each applicant"}[column]

    def draw(axes: Axes) -> None:
        axes.plot(table["approval_rate"], table[column], color=BLUE, label="observed")
        if column == "profit":
            axes.plot(table["approval_rate"], table["expected_profit"], color=GREEN, label="expected from the PDs")
            axes.yaxis.set_major_formatter("{x:,.4g}")
        _mark(axes, chosen["approval_rate"].iloc[0], "chosen cutoff")

    return _png(draw, label, "Approval rate", "", legend="below")


def _spread_cutoffs(scored: Scored) -> np.ndarray:
    return np.unique([0.0, *np.quantile(scored.ranking.distinct, np.linspace(0, 1, _POINTS), method="nearest")])


def _upper_end(scored: Scored, cutoff: float | None) -> float:
    return min(1.0, 1.1 * max(float(np.quantile(scored.ranking.distinct, 0.999)), cutoff or 0, 1e-4))


def _mark(axes: Axes, x: float | None, label: str) -> None:
    if x is not None:
        axes.axvline(x, color="black", linewidth=1, linestyle="--", label=label)


def _png(draw: Callable[[Axes], None], title: str, x_label: str, y_label: str, legend: str) -> bytes:
    canvas = FigureCanvasAgg(figure := Figure(figsize=(5.6, 4.0), dpi=120))
    bottom = 0.24 if legend == "below" else 0.13  # fixed margins: a layout engine would draw it all twice
    axes = figure.add_axes((0.13, bottom, 0.83, 0.91 - bottom))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_PERCENT)
    draw(axes)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.text(0.13, 0.945, title, fontsize=10, fontweight="bold", parse_math=False)
    figure.text(0.545, bottom - 0.105, x_label, ha="center")
    figure.text(0.012, (0.91 + bottom) / 2, y_label, va="center", rotation=90)
    if legend == "below":
        figure.legend(loc="lower center", ncols=3, frameon=False, fontsize=9)
    else:
        axes.legend(loc=legend, frameon=False, fontsize=9)  # type: ignore[call-overload]
    canvas.draw()
    picture = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(picture, "png", compress_level=2)
    return picture.getvalue()
