"""Dagster definitions for studies: jobs, schedules, sensors and resources."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from creditglm.pipelines.definitions import build_definitions

__all__ = ["build_definitions"]


def __getattr__(name: str) -> object:
    """Imported on first use, since it brings in the whole stack."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from creditglm.pipelines.definitions import build_definitions

    return build_definitions
