"""Run a study's graph, and wait for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from creditglm import errors
from creditglm.assets.common import BY_TAG, RESUMES_TAG, author_in, key, training_job_name
from creditglm.cluster.connection import scheduler_address
from creditglm.notices import notifying_of_failure
from creditglm.pipelines.definitions import build_definitions, training_assets
from creditglm.pipelines.instance import dagster_home
from creditglm.pipelines.liveness import fail_dead_runs
from creditglm.progress import showing_progress
from creditglm.store.client import store_errors
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from creditglm.tracking.run_result import RunResult
from creditglm.workspace import Workspace, system_user

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the event log still has it all


def run(study: str | Path | Study, by: str | None = None, resume: bool = False) -> RunResult:
    """Validate, fit and compare every variant of a study, and register the winner as the challenger.

    Parameters
    ----------
    study : str, Path or Study
        The study file.
    by : str, optional
        Who answers for the run, and so cannot approve it. The system user by default.
    resume : bool, default False
        On a cluster, take up the study's latest run at the steps that failed.

    Returns
    -------
    RunResult

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import write_example
    >>> result = creditglm.run(write_example(), by="modeller")
    >>> result.registered_version, result.standing
    (1, 'awaiting approval')
    """
    study = study if isinstance(study, Study) else load_study(study)
    job = build_definitions([study]).resolve_job_def(training_job_name(study))
    tags = {BY_TAG: (by or "").strip() or system_user()}
    with (
        showing_progress(),
        notifying_of_failure(study, "A training run"),
        store_errors("Dagster's storage", "DAGSTER_HOME"),
        dg.DagsterInstance.from_config(str(dagster_home(Workspace.beside(study.file)))) as instance,
        _with_our_own_errors(),
    ):
        unfinished = None
        if resume:
            tags[RESUMES_TAG], unfinished = _left_to_do(job, study, instance)
        result = job.execute_in_process(_QUIET, instance, tags=tags, asset_selection=unfinished)
        return result.output_for_node(key(study, "registered_model").to_python_identifier())


def _left_to_do(job: dg.JobDefinition, study: Study, instance: dg.DagsterInstance) -> tuple[str, list[dg.AssetKey]]:
    """The run that first began the work, and the assets that have not been made."""
    if not scheduler_address():
        raise errors.StudyError("Only a run on a cluster can be resumed. Run it again without --resume.")
    fail_dead_runs(instance)
    runs = instance.get_runs(dg.RunsFilter(job_name=job.name), limit=1)
    if not runs or runs[0].status != dg.DagsterRunStatus.FAILURE:
        raise errors.StudyError(f"The latest run of {study.name} did not fail, so there is nothing to resume.")
    done = {entry.step_key for entry in instance.all_logs(runs[0].run_id, dg.DagsterEventType.STEP_SUCCESS)}
    asked_for = runs[0].asset_selection or {one.key for one in training_assets(study)}
    return author_in(runs[0]).dagster_run_id, [one for one in asked_for if one.to_python_identifier() not in done]


@contextmanager
def _with_our_own_errors() -> Iterator[None]:
    try:
        yield
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.Failure as failure:
        raise failure.__cause__ or failure from None
