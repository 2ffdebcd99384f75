"""Write a file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from creditglm.errors import StoreError

_PREFIX = ".creditglm-draft-"


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which becomes `path` only if the writing ends well.

    It lies in a private folder, where the writer may keep other files for as long as it writes.
    """
    folder = path.with_name(_PREFIX + uuid.uuid4().hex[:12])
    try:
        _remove_abandoned(path.parent)
        folder.with_suffix(".lock").touch()  # the lock would make any missing folders
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir(mode=0o700)
            yield folder / path.name
            (folder / path.name).replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise StoreError(f"{path} cannot be written: {cause}. Check the folder and its free space.") from None
    finally:
        _remove(folder)


def _remove_abandoned(parent: Path) -> None:
    """A writer that was killed has left its draft, which may hold borrowers' rows; but it has let go of its lock."""
    for folder in {one.with_suffix("") for one in parent.glob(f"{_PREFIX}*")}:
        with suppress(Timeout, OSError), FileLock(folder.with_suffix(".lock"), timeout=0):
            _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
