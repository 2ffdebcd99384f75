"""What starts a retraining run."""

import dagster as dg

from creditglm.assets.common import BY_TAG, identifier, key
from creditglm.errors import StudyError
from creditglm.study.schema import Study

SECONDS_BETWEEN_LOOKS = 15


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
        key(study, "monitoring"),
        name=f"alert_{identifier(study.name)}",
        job_name=job_name,
        minimum_interval_seconds=SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def on_alert(context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> dg.RunRequest | dg.SkipReason:
        """Retrain after a monitoring alert, once for each batch."""
        assert event.asset_materialization is not None
        found = event.asset_materialization.metadata
        if (
            "alerts_in_the_batch" not in found or not found["alerts_in_the_batch"].value
        ):  # one reported by hand has no metadata
            return dg.SkipReason("No alerts.")
        return dg.RunRequest(run_key=f"{found['version'].value}-{found['batch'].value}", tags={BY_TAG: "the monitor"})

    return on_alert
