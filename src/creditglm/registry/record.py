"""The approval record: one MLflow run whose params are the events, in order.

MLflow refuses to change a param. So an event, once written, stands; and of two writers who reach for the
same place, on whatever machines, one is refused and has to read the record again.
"""

import json
from collections.abc import Callable
from contextlib import suppress

from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH
from pydantic import ValidationError

from creditglm.errors import StoreError
from creditglm.registry.history import FORMAT_VERSION, Event, History
from creditglm.store.client import KIND_TAG, Store, ensure_created, unless

_RECORD_TAG = "creditglm.record_run_id"
_MOST_TRIES = 50


class ApprovalRecord:
    def __init__(self, store: Store) -> None:
        self.store, self.name = store, store.study.name
        self._experiment_name = f"{self.name}.approvals"

    def registered_model(self) -> RegisteredModel | None:
        with unless("RESOURCE_DOES_NOT_EXIST"):
            return self.store.client.get_registered_model(self.name)
        return None

    def history(self) -> History:
        texts = self._texts()
        return History(self.name, [self._event(texts.get(_key(place), "")) for place in range(len(texts))])

    def append(self, decide: Callable[[History], Event | None]) -> History:
        """Write the event that `decide` makes of the history; if that has grown meanwhile, ask again."""
        for _ in range(_MOST_TRIES):
            history = self.history()
            if (event := decide(history)) is None:
                return history
            text = event.model_dump_json(exclude_none=True)
            if len(text) > MAX_PARAM_VAL_LENGTH:  # MLflow would cut it short
                raise StoreError("The name and the reason are too long for the record. Shorten them.")
            if self._took_place(len(history.events), text):
                return History(self.name, [*history.events, event])
        raise StoreError(f"The record of {self.name} is being changed by someone else. Try again.")

    def opened(self) -> str:
        """The record's run. It is made with the registered model, whose name only one writer can take."""
        if run_id := self._run_id():
            return run_id
        client = self.store.client
        note = "Each param is one event, and the files are the versions. Do not delete this run."
        tags = {KIND_TAG: "record", "mlflow.note.content": note}
        # It has an experiment to itself, out of the way of anyone who tidies up training runs.
        run_id = self.store.create_run(self.store.experiment(self._experiment_name), "approval record", tags).run_id
        client.set_terminated(run_id)
        with unless("RESOURCE_ALREADY_EXISTS"):
            ensure_created(lambda: client.create_registered_model(self.name, {_RECORD_TAG: run_id}), self._run_id)
        if self._run_id() != run_id:
            client.delete_run(run_id)
        return self.opened()

    def files_page(self) -> str:
        """Where MLflow's UI shows the versions' files, from its root."""
        return f"#/experiments/{self.store.experiment(self._experiment_name)}/runs/{self.opened()}/artifacts"

    def _took_place(self, place: int, text: str) -> bool:
        """An error proves nothing: the event may have been written, and only the answer lost."""
        try:
            self.store.client.log_param(self.opened(), _key(place), text, synchronous=True)
        except MlflowException:
            if self.store.client.get_run(self.opened()).info.lifecycle_stage != "active":
                raise StoreError(
                    f'The run "approval record" in the MLflow experiment {self._experiment_name} is deleted. '
                    "Restore it there before mlflow gc removes it for good."
                ) from None
            if (written := self._texts().get(_key(place))) is None:
                raise
            return written == text
        return True

    def _texts(self) -> dict[str, str]:
        if (run_id := self._run_id()) is None:
            return {}
        if (run := self.store.run_if_any(run_id)) is None:
            raise StoreError(f"The approval record of {self.name} has been deleted. Restore MLflow from a backup.")
        return run.data.params

    def _run_id(self) -> str | None:
        if (model := self.registered_model()) is None and (orphan := self._record_with_events()):
            model = self.registered_model()  # another machine may just have begun both
            if model is None:
                raise StoreError(
                    f'The registered model "{self.name}" has been deleted, but its approval record is still there. '
                    f"Restore MLflow from a backup; or, to begin again at version 1, delete the run {orphan}."
                )
        if model is not None and _RECORD_TAG not in model.tags:
            return self._found_again()
        return model.tags[_RECORD_TAG] if model else None

    def _found_again(self) -> str:
        """The tag that names it was deleted, and is put back."""
        if (run_id := self._record_with_events()) is None:
            raise StoreError(f'The registered model "{self.name}" was not made by creditglm. Rename the study.')
        with suppress(MlflowException):  # whoever may only read can still score
            self.store.client.set_registered_model_tag(self.name, _RECORD_TAG, run_id)
        return run_id

    def _record_with_events(self) -> str | None:
        experiment = self.store.client.get_experiment_by_name(self._experiment_name)
        runs = self.store.client.search_runs([experiment.experiment_id]) if experiment else []
        return next((run.info.run_id for run in runs if run.data.params), None)

    def _event(self, text: str) -> Event:
        try:
            content = json.loads(text)
            if content["format_version"] <= FORMAT_VERSION:
                return Event.model_validate(content)
        except json.JSONDecodeError, ValidationError, KeyError, TypeError:
            raise StoreError(f"The approval record of {self.name} is damaged. Restore the MLflow database.") from None
        raise StoreError(f"The approval record of {self.name} was written by a newer creditglm. Upgrade creditglm.")


def _key(place: int) -> str:
    return f"event {place + 1:05d}"
