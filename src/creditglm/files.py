"""Write a file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from creditglm.errors import StoreError

_PREFIX = ".creditglm-draft-"
_ID_LENGTH = len(_PREFIX) + 12


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which becomes `path` only if the writing ends well.

    It lies in a private folder, where the writer may keep other files for as long as it writes.
    """
    try:
        with private_folder(path.parent, path.name[-50:]) as folder:
            yield folder / path.name
            (folder / path.name).replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise StoreError(f"{path} cannot be written: {cause}. Check the folder and its free space.") from None


@contextmanager
def private_folder(parent: Path, name: str) -> Iterator[Path]:
    """It is removed at the end; or, after a kill, by the next one that is made beside it."""
    folder = parent / f"{(_PREFIX + uuid.uuid4().hex)[:_ID_LENGTH]}-{name}"
    try:
        remove_abandoned(parent)
        _lock_of(folder).touch()  # or the lock would make any missing folders
        with FileLock(_lock_of(folder), thread_local=False):
            folder.mkdir(mode=0o700)
            yield folder
    finally:
        _remove(folder)


def _lock_of(draft: Path) -> Path:
    return draft.with_name(draft.name[:_ID_LENGTH] + ".lock")


def remove_abandoned(parent: Path) -> None:
    """A writer that was killed has left its draft, which may hold borrowers' rows; but it has let go of its lock."""
    for draft in list(parent.glob(f"{_PREFIX}*")):
        with suppress(Timeout, OSError), FileLock(_lock_of(draft), timeout=0):
            _remove(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        _lock_of(draft).unlink()


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")  # so a model has its hash on Windows too
