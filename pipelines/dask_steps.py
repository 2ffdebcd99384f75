"""Run the training job's steps on a Dask cluster, through dagster-dask."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import dagster as dg
from dagster._core.execution.context.system import PlanOrchestrationContext
from dagster._core.execution.retries import RetryMode

from creditglm.assets.common import FOLDER_TAG, key, training_job_name
from creditglm.assets.resources import STORE
from creditglm.cluster.connection import dask_client, scheduler_address, storage_url
from creditglm.cluster.staging import stage_study
from creditglm.cluster.values import RunFolder, new_run_url, run_folder
from creditglm.errors import CreditGLMError, MissingValueError, StoreError
from creditglm.pipelines.liveness import alive
from creditglm.study.schema import Study

log = logging.getLogger(__name__)
RESULT = "registered_model"


class RunStorage(dg.IOManager):
    """Each run has a folder of its own, which only a resumption of it shares."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        if context.has_asset_key:
            self._folder.save("/".join(context.asset_key.path[1:]), obj)

    def load_input(self, context: dg.InputContext) -> object:
        return self._folder.load("/".join(context.asset_key.path[1:]))


def cluster_executor(study: Study) -> dg.ExecutorDefinition:
    return dg.executor(name="dask")(lambda _: _ClusterExecutor(study))


def job_on_worker(url: str) -> dg.JobDefinition:
    """The same graph, from the study as it was staged."""
    from creditglm.pipelines.definitions import study_definitions

    folder = run_folder(url)
    study = folder.load("study")
    shared = dg.Definitions(
        resources={"io_manager": RunStorage(folder), "liveness": dg.ResourceDefinition.none_resource(), **STORE}
    )

    @dg.failure_hook
    def keep_refusal(context: dg.HookContext) -> None:
        error = context.op_exception
        error = error.__cause__ if isinstance(error, dg.Failure) else error
        if isinstance(error, CreditGLMError) and not isinstance(error, MissingValueError):  # which only follows others
            folder.save(f"refusal-{context.run_id}", error)

    job = dg.Definitions.merge(shared, study_definitions(study)).resolve_job_def(training_job_name(study))
    return job.with_hooks({keep_refusal})


def refusal_of(run: dg.DagsterRun) -> CreditGLMError | None:
    """Dagster keeps errors only as text, so a worker leaves the error itself in the run's folder."""
    with suppress(KeyError, MissingValueError):
        return RunFolder(run.tags[FOLDER_TAG]).load(f"refusal-{run.run_id}")
    return None


class _OneRun(PlanOrchestrationContext):
    @property
    def job_name(self) -> str:
        """dagster-dask names its tasks after this, and Dask would give two runs of one job the same results."""
        return f"{super().job_name}-{self.run_id}"


def _without_finished_inputs(plan: Any) -> Any:
    """dagster-dask waits for a task behind every input, and a resumed run has none for the steps that are done."""
    to_do = set(plan.step_keys_to_execute)

    def trimmed(step: Any) -> Any:
        inputs = {name: one for name, one in step.step_input_dict.items() if one.dependency_keys <= to_do}
        return step._replace(step_input_dict=inputs)

    steps = {handle: trimmed(step) for handle, step in plan.step_dict.items()}
    return plan._replace(step_dict=steps, step_dict_by_key={step.key: step for step in steps.values()})


class _ClusterExecutor(dg.Executor):
    def __init__(self, study: Study) -> None:
        self._study = study

    @property
    def retries(self) -> RetryMode:
        return RetryMode.DISABLED  # Dask itself repeats the steps of a worker that is lost

    def execute(self, plan_context: PlanOrchestrationContext, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with dask_client(), alive(plan_context.instance, plan_context.run_id):
            from dagster_dask.executor import DaskExecutor

            folder = self._folder(plan_context, execution_plan.step_keys_to_execute)
            job = dg.build_reconstructable_job(__name__, job_on_worker.__name__, (folder.url,), None, ".")
            executor = DaskExecutor("existing", {"address": scheduler_address()})
            run = plan_context.dagster_run.with_tags({**plan_context.dagster_run.tags, FOLDER_TAG: folder.url})
            context = _OneRun(
                plan_context.plan_data._replace(job=job, dagster_run=run), plan_context.log, executor, None
            )
            failed = False
            for event in executor.execute(context, _without_finished_inputs(execution_plan)):
                failed |= event.is_step_failure
                if event.is_step_success:
                    log.info("Finished %s", (event.step_key or "").partition("__")[2].replace("__", " "))
                yield event
        if not failed:  # the rest holds borrowers' rows
            folder.clear(keep=RESULT)

    def _folder(self, context: PlanOrchestrationContext, steps: list[str]) -> RunFolder:
        parent_id = context.dagster_run.parent_run_id
        parent = context.instance.get_run_by_id(parent_id) if parent_id else None
        if parent and FOLDER_TAG in parent.tags and key(self._study, "raw_data").to_python_identifier() not in steps:
            folder = RunFolder(parent.tags[FOLDER_TAG])
            if (
                not folder.system.exists(f"{folder.path}/study")
                or folder.load("study").fingerprint() != self._study.fingerprint()
            ):
                raise StoreError(
                    "That run cannot be resumed: the study has changed, or its values are gone. Run it anew."
                )
        else:
            folder = RunFolder(new_run_url(storage_url(), context.run_id))
            try:
                stage_study(self._study, folder, storage_url())
            except OSError as error:
                raise StoreError(f"CREDITGLM_STORAGE cannot be written: {error}. Check it, and the keys.") from None
        context.instance.add_run_tags(context.run_id, {FOLDER_TAG: folder.url})
        return folder
