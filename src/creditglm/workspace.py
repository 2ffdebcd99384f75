"""The folder that holds a study's state."""

import getpass
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from creditglm.errors import StoreError


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def beside(cls, study_file: Path) -> Workspace:
        return cls(Path(os.environ.get("CREDITGLM_HOME") or study_file.parent / ".creditglm").expanduser().resolve())

    def created(self) -> Path:
        """The root, which only its owner can read."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(
                f"{self.root} cannot be created: {error.strerror}. Set CREDITGLM_HOME to a folder you can write."
            ) from None
        return self.root

    @property
    def mlflow_database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def artifact_root(self) -> str:
        return (self.root / "artifacts").as_uri()

    @property
    def ui_address_file(self) -> Path:
        return self.root / "mlflow-address.txt"

    @property
    def is_read_only(self) -> bool:
        """As it is where a workspace is mounted only for scoring. One that cannot be made counts too."""
        nearest = next(folder for folder in (self.root, *self.root.parents) if folder.exists())
        return not os.access(nearest, os.W_OK)

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Held by one process at a time, and released even if that one is killed. A mere reader takes none."""
        if self.is_read_only:
            return nullcontext()
        return FileLock(self.created() / f"{name}.lock", is_singleton=True)

    def folder(self, name: str) -> Path:
        folder = self.created() / name
        folder.mkdir(exist_ok=True)
        return folder

    def quarantine_file(self, study_name: str) -> Path:
        return self.created() / f"{study_name}-quarantine.csv"


def system_user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"
