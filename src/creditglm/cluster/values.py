"""The values of one run in fsspec storage: tables as Parquet, and what holds them as a pickle."""

import io
import pickle
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import fsspec
import pandas as pd

from creditglm.errors import MissingValueError

_KEPT_FOR = timedelta(days=7)  # for a failed run to be resumed


class RunFolder:
    def __init__(self, url: str) -> None:
        self.url = url
        # Other machines write here, so a listing must never be remembered.
        self.system, self.path = fsspec.url_to_fs(url, use_listings_cache=False)
        self._loaded: dict[str, object] = {}

    def save(self, name: str, value: object) -> None:
        """The first value stands: Dask repeats finished steps when it loses the worker that ran them."""
        if not self.system.exists(self._pickle_of(name)):
            _Writer(content := io.BytesIO(), self, name).dump(value)
            self.write(f"{name}/value.pickle", content.getvalue())

    def load(self, name: str) -> Any:
        if name not in self._loaded:
            if not self.system.exists(self._pickle_of(name)):
                raise MissingValueError(name)
            self._loaded[name] = _Reader(io.BytesIO(self.system.cat_file(self._pickle_of(name))), self).load()
        return self._loaded[name]

    def write(self, name: str, content: bytes) -> None:
        self.system.makedirs(f"{self.path}/{name}".rpartition("/")[0], exist_ok=True)
        with self.system.transaction:  # whole or not at all, on a shared disk too
            self.system.pipe_file(f"{self.path}/{name}", content)

    def clear(self, keep: str = "") -> None:
        if files := [path for path in self.system.find(self.path) if not path.startswith(f"{self.path}/{keep}/")]:
            self.system.rm(files)

    def _pickle_of(self, name: str) -> str:
        return f"{self.path}/{name}/value.pickle"


@lru_cache(maxsize=1)
def run_folder(url: str) -> RunFolder:
    """A worker keeps what it has loaded for the run's later steps."""
    return RunFolder(url)


def new_run_url(storage: str, run_id: str) -> str:
    """Folders go by day, so that old ones can be pruned here without reading them."""
    now = datetime.now(UTC)
    system, root = fsspec.url_to_fs(storage, use_listings_cache=False)
    for day in system.glob(f"{root}/runs/????-??-??"):
        if day[-10:] < f"{now - _KEPT_FOR:%F}":
            system.rm(day, recursive=True)
    return f"{storage}/runs/{now:%F}/{run_id}"


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, folder: RunFolder, name: str) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._folder, self._name = folder, name
        self._stored: dict[int, tuple] = {id(value): ("value", key) for key, value in folder._loaded.items()}
        self._tables: list[pd.DataFrame] = []  # kept alive, so that no id is used twice

    def persistent_id(self, value: object) -> tuple | None:
        """An earlier step's value is referred to, not written again."""
        if isinstance(value, pd.DataFrame) and id(value) not in self._stored and _suits_parquet(value):
            self._folder.write(name := f"{self._name}/{len(self._tables)}.parquet", value.to_parquet())
            self._stored[id(value)] = ("table", name, value.dtypes.to_dict())
            self._tables.append(value)
        return self._stored.get(id(value))


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, folder: RunFolder) -> None:
        super().__init__(file)
        self._folder, self._tables = folder, dict[str, pd.DataFrame]()

    def persistent_load(self, reference: tuple) -> object:
        kind, name, *dtypes = reference
        if kind == "value":
            return self._folder.load(name)
        if name not in self._tables:
            content = self._folder.system.cat_file(f"{self._folder.path}/{name}")
            self._tables[name] = pd.read_parquet(io.BytesIO(content)).astype(*dtypes)  # Parquet has no seconds
        return self._tables[name]


def _suits_parquet(frame: pd.DataFrame) -> bool:
    """Tables of loans do; a table of results may mix types in a column."""
    return bool(frame.size) and frame.index.dtype.kind == "i" and not (frame.dtypes == "object").any()
