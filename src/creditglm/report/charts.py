"""A plot as plain data, and the process that draws many of them while this one goes on."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from creditglm.errors import StoreError


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    legend: str  # matplotlib's name for a corner, or "below"
    y_format: str | None = None  # both axes show percentages unless this or `x_names` is set
    x_names: Sequence[str] = ()
    marks: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = field(default_factory=list)

    def add(self, method: str, *data: Any, **style: Any) -> "Chart":
        """Note a call of a method of matplotlib's Axes."""
        plain = tuple(item.tolist() if hasattr(item, "tolist") else item for item in data)  # no pandas needed there
        self.marks.append((method, plain, style))
        return self


@contextmanager
def drawing(charts: list[Chart]) -> Iterator[Callable[[Chart], bytes]]:
    """A function that waits for the PNG of one of these charts. They are drawn in order, equal ones once."""
    places = {text: place for place, text in enumerate(dict.fromkeys(map(repr, charts)))}
    with tempfile.TemporaryDirectory() as folder:
        order = Path(folder) / "charts.pickle"
        order.write_bytes(pickle.dumps(list({repr(chart): chart for chart in charts}.values())))
        command = [sys.executable, "-P", "-m", "creditglm.report.canvas", str(order)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            drawn = 0

            def picture(chart: Chart) -> bytes:
                nonlocal drawn
                place = places[repr(chart)]
                while drawn <= place:
                    if not (process.stdout and process.stdout.readline()):
                        raise StoreError(f"The plots could not be drawn. Check the free space for {folder}.")
                    drawn += 1
                return order.with_name(f"{place}.png").read_bytes()

            try:
                yield picture
            finally:
                process.kill()
