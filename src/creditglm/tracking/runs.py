"""The life of the MLflow runs that belong to one Dagster run: begun once, and never left looking finished."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from mlflow.entities import RunInfo

from creditglm.data.validated import Validation
from creditglm.store.client import KIND_TAG, LONGEST_TAG, Store, store_errors

_DAGSTER_RUN_TAG = "creditglm.dagster_run_id"


@dataclass(frozen=True)
class Author:
    name: str
    dagster_run_id: str


class Runs:
    """A step that is repeated takes up the runs that it began."""

    def __init__(self, store: Store, author: Author) -> None:
        self._store = store
        self._tags = {
            "mlflow.user": author.name,
            "mlflow.source.name": store.study.file.name,
            _DAGSTER_RUN_TAG: author.dagster_run_id,
        }
        begun = store.runs(f"tags.`{_DAGSTER_RUN_TAG}` = '{author.dagster_run_id}'")
        self._begun = {_identity(run.data.tags[KIND_TAG], run.info.run_name): run.info for run in begun}

    def start(self, kind: str, name: str, tags: dict[str, str]) -> RunInfo:
        tags = self._tags | {KIND_TAG: kind} | {key: value[:LONGEST_TAG] for key, value in tags.items()}
        begun = self._begun.get(_identity(kind, name))
        return begun or self._store.create_run(self._store.experiment_id, name, tags)


def _identity(kind: str, name: str) -> str:
    """Only variants are several; and the name of any other run has the time in it."""
    return name if kind == "variant" else kind


def dated(store: Store, text: str, milliseconds: int | None = None) -> str:
    """A name for a run that began then, or begins now. MLflow's table shows only its first words."""
    began = datetime.fromtimestamp(milliseconds / 1000 if milliseconds else time.time(), ZoneInfo(store.study.timezone))
    return f"{text}, {began:%Y-%m-%d %H:%M}"


def log_refusal(store: Store, validation: Validation, author: Author) -> None:
    """Data that failed leaves a failed run with the findings."""
    with store_errors():
        run_id = Runs(store, author).start("refusal", dated(store, "data refused"), {}).run_id
        store.client.log_text(run_id, "\n\n".join(map(str, validation.findings)), "validation.txt")
        store.client.set_terminated(run_id, "FAILED")


def close_abandoned(store: Store, has_ended: Callable[[str], bool]) -> None:
    """Mark the runs that a killed process left running, given a test of its Dagster run's id."""
    for run in store.runs("attributes.status = 'RUNNING'"):
        if _DAGSTER_RUN_TAG in run.data.tags and has_ended(run.data.tags[_DAGSTER_RUN_TAG]):
            store.client.set_terminated(run.info.run_id, "KILLED")


@contextmanager
def failing_with(store: Store, run_id: str) -> Iterator[None]:
    """Mark the run if the block does not end well."""
    try:
        yield
    except BaseException as error:
        with suppress(Exception):  # the first error says more
            store.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
