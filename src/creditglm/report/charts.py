"""A plot as plain data, and the process that draws many of them while this one goes on."""

import errno
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from creditglm.errors import StoreError

ORDER, _ERRORS = "charts.pickle", "errors.txt"
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0b6ba8", "#d55e00", "#009e73", "#9a5ba6", "#7d8590"


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    legend: str  # matplotlib's name for a corner, "below" or "none"
    y_format: str | None = None  # both axes show percentages unless this or `x_names` is set
    x_names: Sequence[str] = ()
    x_places: Sequence[float] = ()  # of those names, if not 0, 1, 2 and so on
    x_names_are_short: bool = False  # then they need not be slanted
    y_names: Sequence[str] = ()
    marks: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = field(default_factory=list)

    def add(self, method: str, *data: Any, **style: Any) -> Chart:
        """Note a call of a method of matplotlib's Axes."""
        plain = tuple(item.tolist() if hasattr(item, "tolist") else item for item in data)  # no pandas needed there
        self.marks.append((method, plain, style))
        return self

    def intervals(self, places: Any, lower: Any, upper: Any, label: str = "95% interval") -> None:
        self.add("vlines", places, lower, upper, color=BLUE, alpha=0.4, label=label)


class Plotter:
    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self._process, self._folder = process, folder
        self._places: dict[str, int] = {}
        self._drawn = 0

    def order(self, charts: list[Chart]) -> None:
        """Once, with all of them. They are drawn in this order, and equal ones only once."""
        distinct = {repr(chart): chart for chart in charts}
        self._places = {text: place for place, text in enumerate(distinct)}
        (self._folder / ORDER).write_bytes(pickle.dumps(list(distinct.values())))
        assert self._process.stdin is not None
        self._process.stdin.close()

    def pictures(self, charts: dict[str, Chart]) -> dict[str, bytes]:
        """Wait for their PNGs."""
        return {name: self._picture(chart) for name, chart in charts.items()}

    def _picture(self, chart: Chart) -> bytes:
        place = self._places[repr(chart)]
        while self._drawn <= place:
            if not (self._process.stdout and self._process.stdout.readline()):
                raise StoreError(f"The plots could not be drawn: {self._cause()}")
            self._drawn += 1
        return (self._folder / f"{place}.png").read_bytes()

    def _cause(self) -> str:
        status = self._process.wait()
        if status < 0:
            return f"their process was stopped by signal {-status}. If memory ran out, free some and run again."
        lines = (self._folder / _ERRORS).read_text("utf-8", errors="replace").strip().splitlines()
        if not lines:  # there was not even room for the error
            return f"their process ended with status {status}. Check that {self._folder.parent} has free space."
        named = [line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)]
        cause = (named or lines)[-1].strip()
        is_full = any(f"[Errno {code}]" in cause for code in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT))
        return f"{cause}. Check that {self._folder.parent} has free space." if is_full else cause


@contextmanager
def drawing() -> Iterator[Plotter]:
    with tempfile.TemporaryDirectory() as folder:
        command, pipe = [sys.executable, "-P", "-m", "creditglm.report.canvas", folder], subprocess.PIPE
        with (
            (Path(folder) / _ERRORS).open("wb") as errors,
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors) as process,
        ):
            try:
                yield Plotter(process, Path(folder))
            finally:
                process.kill()
