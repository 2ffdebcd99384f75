"""Write a file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from creditglm.errors import StoreError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which becomes `path` only if the writing ends well."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise StoreError(f"{path} cannot be written: {cause}. Check the folder and its free space.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)
