"""Draw charts with matplotlib. `charts.drawing` runs this as a process."""

import gc
import pickle
import sys
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedFormatter, FixedLocator, FuncFormatter, MaxNLocator, StrMethodFormatter
from PIL import Image

from creditglm.report.charts import ORDER, Chart


class Canvas:
    """One figure serves for all charts, since making axes and ticks takes longer than drawing."""

    def __init__(self) -> None:
        self._canvas = FigureCanvasAgg(Figure(figsize=(5.6, 4.0), dpi=120))
        self._axes = self._canvas.figure.add_axes((0, 0, 1, 1))
        self._axes.spines[["top", "right"]].set_visible(False)
        self._axes.grid(alpha=0.2)
        self._axes.set_title("", y=1)  # placed by hand, as are the labels, or each draw measures every tick
        for axis in (self._axes.xaxis, self._axes.yaxis):
            axis.set_label_coords(0, 0)

    def save(self, chart: Chart, path: Path) -> None:
        figure, axes = self._canvas.figure, self._axes
        for artist in [*axes.lines, *axes.patches, *axes.collections, *axes.texts, *figure.texts, *figure.legends]:
            artist.remove()
        axes.containers.clear()
        axes.relim()
        axes.autoscale()
        bottom = 0.3 if chart.x_names and not chart.x_names_are_short else 0.24 if chart.legend == "below" else 0.13
        left = 0.22 if chart.y_names else 0.13
        axes.set_position((left, bottom, 0.96 - left, 0.91 - bottom))
        self._mark_axes(chart)
        for method, data, style in chart.marks:
            getattr(axes, method)(*data, **style)

        figure.text(0.13, 0.945, chart.title, fontsize=10, fontweight="bold", parse_math=False)
        figure.text(0.545, bottom - 0.105, chart.x_label, ha="center")
        figure.text(0.012, (0.91 + bottom) / 2, chart.y_label, va="center", rotation=90)
        if chart.legend == "below":
            figure.legend(loc="lower center", ncols=3, frameon=False, fontsize=9)
        elif chart.legend != "none":
            figure.legend(loc=chart.legend, bbox_to_anchor=axes.get_position().bounds, frameon=False, fontsize=9)  # type: ignore[call-overload]
        self._canvas.draw()
        Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB").save(path, compress_level=2)

    def _mark_axes(self, chart: Chart) -> None:
        x_axis, y_axis = self._axes.xaxis, self._axes.yaxis
        for axis in (x_axis, y_axis):
            axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value * 100:.4g}%"))
        if chart.y_format:
            y_axis.set_major_formatter(StrMethodFormatter(chart.y_format))
        for axis, labels, places in ((x_axis, chart.x_names, chart.x_places), (y_axis, chart.y_names, ())):
            if labels:
                axis.set_major_locator(FixedLocator(places or range(len(labels))))
                axis.set_major_formatter(FixedFormatter([one.replace("$", r"\$") for one in labels]))  # no mathematics
        y_axis.set_tick_params(labelsize=8 if chart.y_names else 10)
        names = chart.x_names and not chart.x_names_are_short
        x_axis.set_tick_params(
            rotation=35 if names else 0,
            labelrotation_mode="xtick" if names else "default",
            labelsize=8 if names else 10,
        )


if __name__ == "__main__":
    gc.disable()  # the process is short, and the collector would take a tenth of it
    folder, canvas = Path(sys.argv[1]), Canvas()
    sys.stdin.read()  # it is closed once the order is there
    for place, chart in enumerate(pickle.loads((folder / ORDER).read_bytes())):
        canvas.save(chart, folder / f"{place}.png")
        print(place, flush=True)
