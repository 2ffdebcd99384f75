"""While a first run is still importing, another core makes the workspace's databases.

The run would make each of them itself, and waits for one that is under way.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from creditglm.study.loading import load_study
from creditglm.workspace import Workspace


@contextmanager
def warming_up(study_file: Path) -> Iterator[None]:
    if Workspace.beside(study_file).mlflow_database.exists():
        yield
        return
    quiet, command = subprocess.DEVNULL, [sys.executable, "-P", "-m", __name__, str(study_file)]
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    gc.disable()
    from creditglm.pipelines.instance import dagster_home

    dagster_home(Workspace.beside(study_file := Path(sys.argv[1])))
    from creditglm.store.client import Store

    Store(load_study(study_file)).uri  # noqa: B018  (made on first use)
    os._exit(0)  # a tidy exit would hold its memory while the run reads the data
