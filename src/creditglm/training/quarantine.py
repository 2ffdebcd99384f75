"""The rows that validation left out. They hold borrowers' values, so they stay in the workspace."""

import logging

from creditglm.errors import counted
from creditglm.study.schema import Study
from creditglm.tables.writing import write_frame
from creditglm.training.validated import Validation
from creditglm.workspace import Workspace

log = logging.getLogger(__name__)


def save_quarantine(validation: Validation, study: Study) -> None:
    """The file is always that of the latest validation that passed."""
    path = Workspace.beside(study.file).quarantine_file(study.name)
    if validation.quarantine.empty:
        path.unlink(missing_ok=True)
        return
    write_frame(validation.quarantine, path)
    log.info("Left out %s; the lines and reasons are in %s", counted(len(validation.quarantine), "row"), path)
