"""Loads a registered creditglm model, with the copy of creditglm beside it where none is installed.

This file is copied into each version's folder, as a module of its own.
"""

import importlib.util
import sys
from pathlib import Path


def _load_pyfunc(path: str) -> object:
    if importlib.util.find_spec("creditglm") is None:
        sys.path.append(str(Path(path).with_name("code") / "creditglm.zip"))
    return importlib.import_module("creditglm.tracking.pyfunc").Scorer.of_file(path)
