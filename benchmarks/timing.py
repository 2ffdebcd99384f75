"""How a figure is taken, and how it is printed."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any
    peak_bytes: int = 0

    def __str__(self) -> str:
        duration = f"{self.seconds:.3g} s" if self.seconds >= 0.1 else f"{self.seconds * 1000:.3g} ms"
        return duration + (f", {self.peak_bytes / 1e9:.2f} GB" if self.peak_bytes else "")


def row(work: str, peer: str, theirs: Timed, ours: Timed) -> str:
    return f"| {work} | {peer} | {theirs} | {ours} | {theirs.seconds / ours.seconds:.2f}x |"


def best_of(repeats: int, work: Callable[[], Any]) -> Timed:
    """The quickest of some calls, after one that fills the caches."""
    result, seconds = work(), []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return Timed(min(seconds), result)


def timed_command(command: list[str], folder: Path) -> Timed:
    """A new process from start to end, with the peak of its and its children's resident memory together."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [watched, *watched.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(errors.read())
        return Timed(seconds, output.read(), peak)
