"""Run a study's graph, in this process or on the cluster, and wait for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from creditglm import errors
from creditglm.assets.common import BY_TAG, FOLDER_TAG, key, training_job_name
from creditglm.cluster.connection import scheduler_address
from creditglm.cluster.values import RunFolder
from creditglm.notices import notifying_of_failure
from creditglm.pipelines.dask_steps import RESULT, refusal_of
from creditglm.pipelines.definitions import build_definitions
from creditglm.pipelines.instance import dagster_home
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
    job, tags = training_job(study), {BY_TAG: (by or "").strip() or system_user()}
    with (
        showing_progress(),
        notifying_of_failure(study, "A training run"),
        store_errors("Dagster's storage", "DAGSTER_HOME"),
        dg.DagsterInstance.from_config(str(dagster_home(Workspace.beside(study.file)))) as instance,
        _with_our_own_errors(),
    ):
        if scheduler_address():
            return _run_on_cluster(study, instance, tags, resume)
        if resume:
            raise errors.StudyError("Only a run on a cluster keeps values to resume from. Run it anew.")
        result = job.execute_in_process(_QUIET, instance, tags=tags)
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
    result = dg.execute_job(
        job, instance, run_config=_QUIET, tags=tags, raise_on_error=True, reexecution_options=options
    )
    finished = instance.get_run_by_id(result.run_id)
    assert finished is not None
    if not result.success:
        failures = [event.step_failure_data.error for event in result.get_step_failure_events()]
        raise refusal_of(finished) or RuntimeError("\n".join(["The run failed.", *map(str, failures[:1])]))
    return RunFolder(finished.tags[FOLDER_TAG]).load(RESULT)


@contextmanager
def _with_our_own_errors() -> Iterator[None]:
    try:
        yield
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.Failure as failure:
        raise failure.__cause__ or failure from None
