"""The sensor that tells the study's webhook of a failed run."""

from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import identifier, monitoring_job_name, training_job_name
from creditglm.interrupts import INTERRUPTIONS
from creditglm.notices import notify_of_failure
from creditglm.pipelines.triggers import ALWAYS_LOOKING
from creditglm.study.schema import Study


def failure_sensors(study: Study) -> list[dg.SensorDefinition]:
    """A hook would miss every run that fails outside a step: one that cannot load, is stopped, or is killed."""

    @dg.run_failure_sensor(name=f"notify_{identifier(study.name)}", **ALWAYS_LOOKING)
    def on_failure(context: dg.RunFailureSensorContext) -> None:
        """Tell the webhook of a failed run."""
        run = context.dagster_run
        has_our_assets = any(key.path[0] == identifier(study.name) for key in run.asset_selection or ())
        if has_our_assets or run.job_name in (training_job_name(study), monitoring_job_name(study)):
            kinds = kinds_of_error(context.instance, run.run_id)
            notify_of_failure(study, f"Dagster run {run.run_id} of {run.job_name}", kinds)

    return [on_failure] if study.webhook_env else []


def kinds_of_error(instance: dg.DagsterInstance, run_id: str) -> Iterator[str]:
    for entry in instance.all_logs(run_id):
        failure = entry.dagster_event and getattr(entry.dagster_event.event_specific_data, "error", None)
        while failure:
            yield KeyboardInterrupt.__name__ if failure.cls_name in INTERRUPTIONS else failure.cls_name
            failure = failure.cause
