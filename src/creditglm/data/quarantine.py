"""The rows that validation left out. They hold borrowers' values, so they never go to MLflow."""

import logging
from pathlib import Path

import fsspec

from creditglm.data.tables.writing import write_frame
from creditglm.data.validated import Validation
from creditglm.errors import counted
from creditglm.study.schema import Study
from creditglm.workspace import Workspace

log = logging.getLogger(__name__)


def save_quarantine(validation: Validation, study: Study) -> None:
    """The file is always that of the latest validation that passed."""
    path = Workspace.beside(study.file).quarantine_file(study.name)
    if validation.quarantine.empty:
        path.unlink(missing_ok=True)
    else:
        write_frame(validation.quarantine, path)
        log.info("Left out %s; the lines and reasons are in %s", counted(len(validation.quarantine), "row"), path)
    if study.staging:
        _move_to_storage(path, study.staging.quarantine_url)


def _move_to_storage(path: Path, url: str) -> None:
    system, target = fsspec.url_to_fs(url, use_listings_cache=False)
    if path.exists():
        system.makedirs(target.rpartition("/")[0], exist_ok=True)
        system.put_file(str(path), target)
        path.unlink()
    elif system.exists(target):
        system.rm_file(target)
