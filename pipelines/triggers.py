"""What starts a retraining run."""

import dagster as dg

from creditglm.assets.common import BY_TAG, identifier, key
from creditglm.data.loading import file_signature
from creditglm.errors import CreditGLMError, StudyError
from creditglm.study.schema import Study

_SECONDS_BETWEEN_LOOKS = 15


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
        minimum_interval_seconds=_SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def on_alert(context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> dg.RunRequest | dg.SkipReason:
        """Retrain after a monitoring alert, once for each batch."""
        assert event.asset_materialization is not None
        found = event.asset_materialization.metadata
        if "alerts" not in found or not found["alerts"].value:  # one reported by hand has no metadata
            return dg.SkipReason("No alerts.")
        return dg.RunRequest(run_key=f"{found['version'].value}-{found['batch'].value}", tags={BY_TAG: "the monitor"})

    return on_alert


def data_sensors(study: Study, job_name: str) -> list[dg.SensorDefinition]:
    if not study.watch_data or study.data.path is None:
        return []

    @dg.sensor(
        name=f"new_data_{identifier(study.name)}",
        job_name=job_name,
        minimum_interval_seconds=_SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_data(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Retrain once the data files have changed and then stayed the same between two looks."""
        try:
            now = file_signature(study)
        except (CreditGLMError, OSError):
            return dg.SkipReason("The data is not there.")
        first, before = (context.cursor or f"{now} none").split()
        context.update_cursor(f"{first} {now}")
        if now == (_last_read(context.instance, study) or first):
            return dg.SkipReason("The data has not changed.")
        if now != before:
            return dg.SkipReason("The data has changed, and may still be being written.")
        return dg.RunRequest(run_key=now, tags={BY_TAG: "the sensor"})

    return [new_data]


def _last_read(instance: dg.DagsterInstance, study: Study) -> object:
    event = instance.get_latest_materialization_event(key(study, "raw_data"))
    made = event.asset_materialization if event else None
    return made.metadata["file_signature"].value if made and "file_signature" in made.metadata else None
