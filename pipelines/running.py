"""Run a study's graph in this process."""

from pathlib import Path

import dagster as dg

from creditglm.assets.common import BY_TAG, key
from creditglm.errors import CreditGLMError
from creditglm.pipelines.definitions import build_definitions, training_job_name
from creditglm.pipelines.instance import dagster_home
from creditglm.progress import showing_progress
from creditglm.registry.completion import RunResult
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from creditglm.workspace import Workspace, system_user

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the event log still has it all


def run(study: str | Path | Study, by: str | None = None) -> RunResult:
    """Validate, fit, compare and register. `by` is who answers for the run, and so cannot approve it."""
    study = study if isinstance(study, Study) else load_study(study)
    job = build_definitions([study]).resolve_job_def(training_job_name(study))
    home = dagster_home(Workspace.beside(study.file))
    with showing_progress(), dg.DagsterInstance.from_config(str(home)) as instance:
        try:
            result = job.execute_in_process(_QUIET, instance, tags={BY_TAG: (by or "").strip() or system_user()})
        except dg.DagsterError as error:
            if isinstance(error.__cause__, CreditGLMError):
                raise error.__cause__ from None
            raise
        return result.output_for_node(key(study, "registered_model").to_python_identifier())
