"""Each version's own copy of its model, footprint and report, kept with the record so that runs can be deleted."""

import hashlib
from pathlib import Path

from creditglm.errors import StoreError
from creditglm.registry.record import ApprovalRecord


class VersionFiles:
    """A copy counts once its checksum lies beside it, which is written last."""

    def __init__(self, record: ApprovalRecord, number: int) -> None:
        self._store, self._run_id, self._number = record.store, record.opened(), number
        self._folder = f"version-{number}"

    def find(self, name: str) -> bytes | None:
        is_there = f"{self._path(name)}.sha256" in self._store.artifact_paths(self._run_id, self._folder)
        return self._store.artifact(self._run_id, self._path(name)) if is_there else None

    def read(self, name: str) -> bytes:
        if (content := self.find(name)) is None:
            raise StoreError(
                f"Version {self._number} of {self._store.study.name} has lost its {Path(name).name}. "
                "Restore MLflow's files from a backup, or train and promote another version."
            )
        return content

    def keep(self, name: str, content: bytes) -> None:
        checksum = f"{hashlib.sha256(content).hexdigest()}  {Path(name).name}\n".encode()
        for ending, data in (("", content), (".sha256", checksum)):
            with self._store.artifacts(self._run_id) as folder:
                (path := folder / (self._path(name) + ending)).parent.mkdir()
                path.write_bytes(data)

    def _path(self, name: str) -> str:
        return f"{self._folder}/{Path(name).name}"
