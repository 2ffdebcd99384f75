"""A run's folder in the cluster's storage. It is as private as the data, since what is in it is unpickled."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fsspec

from creditglm.cluster.connection import storage_url
from creditglm.errors import StoreError

_KEPT_FOR = timedelta(days=7)  # for a failed run to be resumed


class RunFolder:
    """Folders go by day, so that old ones can be pruned without reading them."""

    def __init__(self, run_id: str) -> None:
        now = datetime.now(UTC)
        with _storage_errors():
            # Other machines write here, so a listing must never be remembered.
            self._system, self._root = fsspec.url_to_fs(storage_url(), use_listings_cache=False)
            for day in self._system.glob(f"{self._root}/runs/????-??-??"):
                if day[-10:] < f"{now - _KEPT_FOR:%F}":
                    self._system.rm(day, recursive=True)
            begun = self._system.glob(f"{self._root}/runs/????-??-??/{run_id}")
        self._path = begun[0] if begun else f"{self._root}/runs/{now:%F}/{run_id}"

    def save(self, name: str, value: object) -> None:
        """Whole or not at all, on a shared disk too."""
        with _storage_errors():
            self._system.makedirs(f"{self._path}/{name}".rpartition("/")[0], exist_ok=True)
            with self._system.transaction:
                self._system.pipe_file(f"{self._path}/{name}", pickle.dumps(value, 5))

    def load(self, name: str) -> Any:
        with _storage_errors():
            return pickle.loads(self._system.cat_file(f"{self._path}/{name}"))

    def names(self, folder: str) -> list[str]:
        with _storage_errors():
            found = self._system.find(f"{self._path}/{folder}", detail=True)
        # Some stores list an emptied folder as a file.
        return [f"{folder}/{path.rpartition('/')[2]}" for path, about in found.items() if about["size"]]

    def clear(self, folder: str) -> None:
        if names := self.names(folder):
            with _storage_errors():
                self._system.rm([f"{self._path}/{name}" for name in names])

    def copy_quarantine_file(self, path: Path, study_name: str) -> None:
        """The team's copy follows this one, which may be none."""
        target = f"{self._root}/quarantine/{study_name}.csv"
        with _storage_errors():
            if path.exists():
                self._system.makedirs(target.rpartition("/")[0], exist_ok=True)
                self._system.put_file(str(path), target)
            elif self._system.exists(target):
                self._system.rm_file(target)


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"CREDITGLM_STORAGE failed: {error}. Check its address, free space and access keys.") from None
