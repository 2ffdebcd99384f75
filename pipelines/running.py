"""Run a study's graph, in this process or on the cluster, and wait for it."""

from pathlib import Path

import dagster as dg

from creditglm import errors
from creditglm.assets.common import BY_TAG, FOLDER_TAG, key, training_job_name
from creditglm.cluster.connection import scheduler_address
from creditglm.cluster.values import RunFolder
from creditglm.notices import notifying_of_failure
from creditglm.pipelines.dask_steps import RESULT
from creditglm.pipelines.definitions import build_definitions
from creditglm.pipelines.failures import error_in
from creditglm.pipelines.instance import dagster_home
from creditglm.progress import showing_progress
from creditglm.store.client import store_errors
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from creditglm.tracking.run_result import RunResult
from creditglm.workspace import Workspace, system_user

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the event log still has it all


def run(study: str | Path | Study, by: str | None = None, resume: bool = False) -> RunResult:
    """Validate, fit, compare and register. `by` is who answers for the run, and so cannot approve it.

    On a cluster, `resume` takes up the study's latest run at the steps that failed.
    """
    study = study if isinstance(study, Study) else load_study(study)
    job, tags = training_job(study), {BY_TAG: (by or "").strip() or system_user()}
    with (
        showing_progress(),
        notifying_of_failure(study, "A training run"),
        store_errors("Dagster's storage", "DAGSTER_HOME"),
        dg.DagsterInstance.from_config(str(dagster_home(Workspace.beside(study.file)))) as instance,
    ):
        if scheduler_address():
            return _run_on_cluster(study, instance, tags, resume)
        if resume:
            raise errors.StudyError("Only a run on a cluster keeps values to resume from. Run it anew.")
        result = job.execute_in_process(_QUIET, instance, raise_on_error=False, tags=tags)
        _raise_failure(result)
        return result.output_for_node(key(study, RESULT).to_python_identifier())


def training_job(study: str | Study) -> dg.JobDefinition:
    study = study if isinstance(study, Study) else load_study(study)
    return build_definitions([study]).resolve_job_def(training_job_name(study))


def _run_on_cluster(study: Study, instance: dg.DagsterInstance, tags: dict[str, str], resume: bool) -> RunResult:
    options = None
    if resume:
        latest = instance.get_runs(dg.RunsFilter(job_name=training_job_name(study)), limit=1)
        if not latest or latest[0].status != dg.DagsterRunStatus.FAILURE:
            raise errors.StudyError(f"The latest run of {study.name} did not fail, so there is nothing to resume.")
        options = dg.ReexecutionOptions.from_failure(latest[0].run_id, instance)
    job = dg.build_reconstructable_job(__name__, training_job.__name__, (str(study.file),))
    result = dg.execute_job(job, instance, run_config=_QUIET, tags=tags, reexecution_options=options)
    _raise_failure(result)
    finished = instance.get_run_by_id(result.run_id)
    assert finished is not None
    return RunFolder(finished.tags[FOLDER_TAG]).load(RESULT)


def _raise_failure(result: dg.ExecuteInProcessResult | dg.JobExecutionResult) -> None:
    if not result.success:
        raise error_in(result.all_events)
