"""Why a Dagster run failed, and the sensor that tells the study's webhook."""

from collections.abc import Iterable, Iterator

import dagster as dg
from dagster._utils.error import SerializableErrorInfo

from creditglm import errors
from creditglm.assets.common import identifier, monitoring_job_name, training_job_name
from creditglm.notices import notify_of_failure
from creditglm.study.schema import Study

_INTERRUPTIONS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")


def error_in(events: Iterable[dg.DagsterEvent]) -> BaseException:
    """Dagster keeps errors as text. A refusal of ours becomes that refusal again."""
    causes = list(_causes(events))
    for cause in causes:
        if cause.cls_name in _INTERRUPTIONS:
            return KeyboardInterrupt()
        kind = getattr(errors, cause.cls_name or "", None)
        if kind and kind is not errors.MissingValueError:  # which only follows from another failure
            return kind(cause.message.partition(": ")[2].strip())
    return RuntimeError(f"The run failed.\n{causes[0].to_string() if causes else ''}")


def failure_sensors(study: Study) -> list[dg.SensorDefinition]:
    """A hook would miss every run that fails outside a step: one that cannot load, is stopped, or is killed."""

    @dg.run_failure_sensor(
        name=f"notify_{identifier(study.name)}",
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def on_failure(context: dg.RunFailureSensorContext) -> None:
        """Tell the webhook of a failed run."""
        run = context.dagster_run
        has_our_assets = any(key.path[0] == identifier(study.name) for key in run.asset_selection or ())
        if has_our_assets or run.job_name in (training_job_name(study), monitoring_job_name(study)):
            entries = context.instance.all_logs(run.run_id)
            error = error_in(entry.dagster_event for entry in entries if entry.dagster_event)
            notify_of_failure(study, f"Dagster run {run.run_id} of {run.job_name}", error)

    return [on_failure] if study.webhook_env else []


def _causes(events: Iterable[dg.DagsterEvent]) -> Iterator[SerializableErrorInfo]:
    for event in events:
        failure = getattr(event.event_specific_data, "error", None)
        while failure:
            yield failure
            failure = failure.cause
