"""Each version's own copy of its model, footprint and report, kept with the record so that runs can be deleted."""

import hashlib
from pathlib import Path

from creditglm.errors import StoreError
from creditglm.registry.history import History, Origin, Version
from creditglm.registry.record import ApprovalRecord
from creditglm.store.client import Store
from creditglm.tracking.artifacts import FOOTPRINT, MODEL, REPORT


class VersionFiles:
    """A copy counts once its checksum lies beside it, which is written last."""

    def __init__(self, store: Store, number: int, origin: Origin) -> None:
        self._store, self._number, self._origin = store, number, origin
        self._record_id = ApprovalRecord(store).opened()

    @classmethod
    def of(cls, store: Store, version: Version) -> "VersionFiles":
        return cls(store, version.number, version.origin)

    def find(self, name: str) -> bytes | None:
        """The copy, or else the run's own file."""
        return self._store.artifact(self._record_id, self._path(name)) if self._has(name) else self._from_run(name)

    def read(self, name: str) -> bytes:
        if (content := self.find(name)) is None:
            raise StoreError(
                f"Version {self._number} of {self._store.study.name} has lost its {Path(name).name}, as when its run "
                "is deleted. Restore MLflow's files from a backup, or train and promote another version."
            )
        return content

    def keep(self, name: str, content: bytes) -> None:
        checksum = f"{hashlib.sha256(content).hexdigest()}  {Path(name).name}\n".encode()
        for ending, data in (("", content), (".sha256", checksum)):
            with self._store.artifacts(self._record_id) as folder:
                (path := folder / (self._path(name) + ending)).parent.mkdir()
                path.write_bytes(data)

    def complete(self) -> None:
        """Copy whatever the runs still have and is not kept yet."""
        for name in (MODEL, FOOTPRINT, REPORT):
            if not self._has(name) and (content := self._from_run(name)):
                self.keep(name, content)

    def _has(self, name: str) -> bool:
        return f"{self._path(name)}.sha256" in self._store.artifact_paths(self._record_id, _folder(self._number))

    def _from_run(self, name: str) -> bytes | None:
        store, origin = self._store, self._origin
        run = store.run_if_any(origin.run_id if name == MODEL else origin.training_run_id)
        if run is None or (name == REPORT and run.data.tags["winner"] != origin.variant):
            return None
        is_there = name in store.artifact_paths(run.info.run_id, name.rpartition("/")[0])
        return store.artifact(run.info.run_id, name) if is_there else None

    def _path(self, name: str) -> str:
        return f"{_folder(self._number)}/{Path(name).name}"


def keep_all(store: Store, history: History) -> None:
    """For the versions that have no copies yet, and for the champion in any case."""
    folders = store.artifact_paths(ApprovalRecord(store).opened())
    for number, version in history.versions.items():
        if number == history.champion or _folder(number) not in folders:
            VersionFiles.of(store, version).complete()


def _folder(number: int) -> str:
    return f"version-{number}"
