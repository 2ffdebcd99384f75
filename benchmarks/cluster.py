"""What Dask workers need and give. They share this machine's cores with the scheduler and the run."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.book import FORMULAS
from benchmarks.large import whole_run, write_study
from creditglm.cluster.storage import RunFolder
from creditglm.cluster.workers import DaskWorkers
from creditglm.study.loading import load_study
from creditglm.training.stages import Stages


class TimedWorkers(DaskWorkers):
    """It adds up the time from the start of each pass to its last result."""

    seconds = 0.0

    def _submitted(self, *arguments):
        started = time.perf_counter()
        yield from super()._submitted(*arguments)
        self.seconds += time.perf_counter() - started


@contextmanager
def cluster_of(workers: int, memory: str) -> Iterator[Client]:
    settings = {"threads_per_worker": 1, "memory_limit": memory, "host": "127.0.0.1", "dashboard_address": None}
    with (
        mock.patch.dict(os.environ),  # Dask sets its workers' single threads in this process too
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(n_workers=workers, local_directory=scratch, **settings) as cluster,
        Client(cluster) as client,
    ):
        os.environ.update(CREDITGLM_DASK_SCHEDULER=cluster.scheduler_address, CREDITGLM_STORAGE=scratch)
        client.run(_import_the_stack)
        yield client


def _import_the_stack() -> None:
    import creditglm.expectations.validation
    import creditglm.training.stages  # noqa: F401


def row_work(workers: int) -> float:
    with cluster_of(workers, "14GB") as client, tempfile.TemporaryDirectory() as name:
        timed = TimedWorkers(client, RunFolder("benchmark"))
        study = write_study(Path(name), 30, formulas={"full": FORMULAS["full"]})
        assert Stages(load_study(study), lambda _: timed).evaluation.results
        return timed.seconds


def within_two_gigabytes() -> str:
    embedded = whole_run(30)
    with cluster_of(2, "2GB") as client:
        processes, peaks = [psutil.Process(pid) for pid in client.run(os.getpid).values()], [0]

        def watch() -> None:
            while not finished.wait(0.2):
                peaks.extend(process.memory_info().rss for process in processes)

        finished = threading.Event()
        threading.Thread(target=watch, daemon=True).start()
        spread = whole_run(30)
        finished.set()
        assert all(process.is_running() for process in processes), "A worker was restarted."
    ours, theirs = (json.loads(timed.result) for timed in (spread, embedded))
    assert ours["winner"] == theirs["winner"]
    gaps = [
        abs(one["estimate"] - other["estimate"]) / one["std_error"]
        for variants in zip(ours["variants"], theirs["variants"], strict=True)
        for one, other in zip(*(variant["coefficients"] for variant in variants), strict=True)
    ]
    return (
        f"30M rows: {embedded} embedded, and {spread} beside two workers that peak at {max(peaks) / 1e9:.2f} GB. "
        f"The winner is the same, and estimates differ by {np.max(gaps):.0e} standard errors."
    )


if __name__ == "__main__":
    one, two = row_work(1), row_work(2)
    print(f"Row work of 30M rows: {one:.1f} s on one worker, and {two:.1f} s on two: {one / two:.2f}x.", flush=True)
    print(within_two_gigabytes())
