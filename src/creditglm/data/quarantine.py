"""The rows that validation left out. They hold borrowers' values, so they never go to MLflow."""

import logging
from itertools import chain
from pathlib import Path

from creditglm.data.tables.writing import write_frames
from creditglm.data.validated import Validation
from creditglm.errors import counted
from creditglm.study.schema import Study
from creditglm.workspace import Workspace

log = logging.getLogger(__name__)


def save_quarantine(validation: Validation, study: Study) -> Path:
    """The file is always that of the latest validation that passed. Without such rows there is none."""
    path = Workspace.beside(study.file).quarantine_file(study.name)
    if not validation.rows_quarantined:
        path.unlink(missing_ok=True)
        return path
    frames = chain.from_iterable(parts.values("Writing the quarantine file") for parts in validation.quarantine)
    write_frames(frames, path)
    log.info("Left out %s; the lines and reasons are in %s", counted(validation.rows_quarantined, "row"), path)
    return path
