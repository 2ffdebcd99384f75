"""Compile the kernels into Numba's disk cache on another core, while a run is still importing."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def compiling_in_background() -> Iterator[None]:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _call_each_kernel() -> None:
    import numpy as np

    from creditglm.solver.design import Design
    from creditglm.solver.links import LINKS
    from creditglm.solver.row_terms import row_terms

    design = Design.of_dense([np.ones(2)])
    design.totals(design.times(np.ones(1)))
    row_terms(LINKS["logit"], np.zeros(2), np.ones(2, dtype=bool))
    design.quadratic_forms(design.gram(np.ones(2)))


if __name__ == "__main__":
    _call_each_kernel()
