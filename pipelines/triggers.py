"""What starts a retraining run."""

from typing import Any

import dagster as dg

from creditglm.assets.common import BY_TAG, identifier, key
from creditglm.errors import StudyError
from creditglm.study.schema import Study

# Dagster would start a sensor stopped.
ALWAYS_LOOKING: dict[str, Any] = {"minimum_interval_seconds": 15, "default_status": dg.DefaultSensorStatus.RUNNING}


def schedule(study: Study, verb: str, cron: str, job_name: str) -> dg.ScheduleDefinition:
    try:
        return dg.ScheduleDefinition(
            f"{verb}_{identifier(study.name)}",
            job_name=job_name,
            cron_schedule=cron,
            execution_timezone=study.timezone,
            tags={BY_TAG: "the schedule"},
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise StudyError(
            f'{study.file.name}: schedule "{cron}" is not a cron expression. '
            'Write five fields, as in "0 3 * * 1" for Mondays at 03:00.'
        ) from None


def alert_sensor(study: Study, job_name: str) -> dg.SensorDefinition:
    @dg.asset_sensor(
        key(study, "monitoring"), name=f"alert_{identifier(study.name)}", job_name=job_name, **ALWAYS_LOOKING
    )
    def on_alert(context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> dg.RunRequest | dg.SkipReason:
        """Retrain after a monitoring alert, once for each batch."""
        assert event.asset_materialization is not None
        found = event.asset_materialization.metadata
        alerts = found.get("alerts_in_the_batch")  # one that was reported by hand has no metadata
        if not (alerts and alerts.value):
            return dg.SkipReason("No alerts.")
        return dg.RunRequest(run_key=f"{found['version'].value}-{found['batch'].value}", tags={BY_TAG: "the monitor"})

    return on_alert
