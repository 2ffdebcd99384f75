"""Each version's own copy of its model, footprint and report. They lie with the record, so that runs can be deleted."""

from pathlib import Path

from creditglm.errors import StoreError
from creditglm.registry.history import Origin
from creditglm.registry.ledger import Ledger
from creditglm.tracking.artifacts import FOOTPRINT, MODEL


class KeptFiles:
    def __init__(self, ledger: Ledger, number: int, origin: Origin) -> None:
        self._store, self._record_id, self._number = ledger.store, ledger.opened(), number
        self._run_ids = {MODEL: origin.run_id, FOOTPRINT: origin.training_run_id}

    def read(self, name: str) -> bytes:
        """The copy, or else the run's own file."""
        content = self.copy_of(name) or self._store.artifact_if_any(self._run_ids[name], name)
        if content is None:
            raise StoreError(
                f"Version {self._number} of {self._store.study.name} has lost its {Path(name).name}, as when its run "
                "is deleted. Restore MLflow's files from a backup, or train and promote another version."
            )
        return content

    def copy_of(self, name: str) -> bytes | None:
        return self._store.artifact_if_any(self._record_id, self._path(name))

    def keep(self, name: str, content: bytes) -> None:
        with self._store.artifacts(self._record_id) as folder:
            (path := folder / self._path(name)).parent.mkdir()
            path.write_bytes(content)

    def complete(self) -> None:
        """Copy whatever the runs still have and is not kept yet."""
        for name, run_id in self._run_ids.items():
            is_kept = self._store.has_artifact(self._record_id, self._path(name))
            if not is_kept and (content := self._store.artifact_if_any(run_id, name)):
                self.keep(name, content)

    def _path(self, name: str) -> str:
        return f"version-{self._number}/{Path(name).name}"
