"""The champion, from Python."""

from pathlib import Path

from creditglm.registry.versions import RegisteredModel, load_model
from creditglm.store.client import Store, store_errors
from creditglm.study.loading import load_study


def load(study: str | Path, version: int | None = None) -> RegisteredModel:
    """The study's champion, checked against the approval record; or any version by its number."""
    with store_errors():
        return load_model(Store(load_study(study)), version)
