"""Probability-of-default models, from a loan file to a registered model."""

import importlib
import os
from typing import TYPE_CHECKING

# These libraries report usage unless told not to, and some decide as they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

if TYPE_CHECKING:
    from creditglm.errors import CreditGLMError, SeparationWarning, UnscoredRowsWarning
    from creditglm.models.api import glm, glm_grid
    from creditglm.models.classifier import GLMClassifier
    from creditglm.models.model import Model
    from creditglm.pipelines.running import run
    from creditglm.registry.api import load

# Imported on first use, so that fitting a model does not wait for Dagster or MLflow.
_HOMES = {
    "CreditGLMError": "errors",
    "GLMClassifier": "models.classifier",
    "Model": "models.model",
    "SeparationWarning": "errors",
    "UnscoredRowsWarning": "errors",
    "glm": "models.api",
    "glm_grid": "models.api",
    "load": "registry.api",
    "run": "pipelines.running",
}
__all__ = [
    "CreditGLMError",
    "GLMClassifier",
    "Model",
    "SeparationWarning",
    "UnscoredRowsWarning",
    "glm",
    "glm_grid",
    "load",
    "run",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'creditglm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"creditglm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
