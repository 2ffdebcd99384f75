"""While a run is still importing, another core makes a new workspace's databases and compiles the kernels.

The run would do each of these itself, and waits for one that is under way.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def warming_up(study_file: Path) -> Iterator[None]:
    quiet, command = subprocess.DEVNULL, [sys.executable, "-P", "-m", __name__, str(study_file)]
    process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _warm_up(study_file: Path) -> None:
    from creditglm.workspace import Workspace

    workspace = Workspace.beside(study_file)
    is_new = not workspace.mlflow_database.exists()
    if is_new:
        from creditglm.pipelines.instance import dagster_home

        dagster_home(workspace)
    _call_each_kernel()
    if is_new:
        from creditglm.store.client import Store
        from creditglm.study.loading import load_study

        Store(load_study(study_file)).uri  # noqa: B018  (made on first use)


def _call_each_kernel() -> None:
    import numpy as np

    from creditglm.features.terms.bin_search import places_of
    from creditglm.features.terms.binning import best_bins
    from creditglm.solver.design import Design
    from creditglm.solver.links import LINKS
    from creditglm.solver.row_terms import row_terms

    design = Design.of_dense([np.ones(2), np.ones(2)])
    covariance = design.gram(np.ones(2))
    design.totals(row_terms(LINKS["logit"], design.times(np.ones(2)), np.ones(2, dtype=bool)).score)
    design.quadratic_forms(covariance)
    best_bins(np.ones(2), np.zeros(2), 0, directions=())
    places_of(np.ones(2), [], [])


if __name__ == "__main__":
    _warm_up(Path(sys.argv[1]))
