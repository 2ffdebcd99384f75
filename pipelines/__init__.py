"""Dagster definitions for studies: jobs, schedules, sensors and resources."""

from creditglm.pipelines.definitions import build_definitions

__all__ = ["build_definitions"]
