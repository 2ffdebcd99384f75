"""The sensor that retrains when the data is not that of the last finished training."""

import time

import dagster as dg

from creditglm.assets.common import BY_TAG, identifier, key, training_job_name
from creditglm.data.loading import file_signature
from creditglm.errors import CreditGLMError, DataError, FitError, FormulaError
from creditglm.pipelines.failures import kinds_of_error
from creditglm.pipelines.liveness import fail_dead_runs
from creditglm.pipelines.triggers import ALWAYS_LOOKING
from creditglm.study.schema import Study

MOST_TRIES = 3
_DATA_TAG = "creditglm/data"
_WOULD_FAIL_AGAIN = {error.__name__ for error in (DataError, FitError, FormulaError)}
_SECONDS_TO_START = 600


def data_sensor(study: Study) -> dg.SensorDefinition:
    @dg.sensor(name=f"new_data_{identifier(study.name)}", job_name=training_job_name(study), **ALWAYS_LOOKING)
    def new_data(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Retrain once the data files differ from the last finished training's, and stay the same between two looks."""
        try:
            now = file_signature(study)
        except CreditGLMError, OSError:
            return dg.SkipReason("The data is not there.")
        first, before = (context.cursor or f"{now} none").split()
        context.update_cursor(f"{first} {now}")
        fail_dead_runs(context.instance)
        trained_on, finished_id, since = _since_the_last_finished(context.instance, study)
        if now == trained_on or (now == first and not (finished_id or since)):
            return dg.SkipReason("The data has not changed.")
        if now != before:
            return dg.SkipReason("The data has changed, and may still be being written.")
        if any(map(_is_under_way, since)):
            return dg.SkipReason("The data has changed, and a training run is under way.")

        subject = f"{now}-{study.fingerprint()}"
        tries = [record.dagster_run for record in since if record.dagster_run.tags.get(_DATA_TAG) == subject]
        if tries and _WOULD_FAIL_AGAIN.intersection(kinds_of_error(context.instance, tries[0].run_id)):
            return dg.SkipReason(f"Run {tries[0].run_id} refused this data. Mend the data or the study.")
        if len(tries) >= MOST_TRIES:
            return dg.SkipReason(f"{len(tries)} runs on this data did not finish. See why, and start one by hand.")
        return dg.RunRequest(f"{subject}-{finished_id}-{len(tries)}", tags={BY_TAG: "the sensor", _DATA_TAG: subject})

    return new_data


def _since_the_last_finished(instance: dg.DagsterInstance, study: Study) -> tuple[object, str, list[dg.RunRecord]]:
    """The signature of the files that it read, its run's id, and the training runs since, the newest first."""
    event = instance.get_latest_materialization_event(key(study, "registered_model"))
    made = event.asset_materialization if event else None
    signature = made.metadata["file_signature"].value if made and "file_signature" in made.metadata else None
    records = instance.get_run_records(dg.RunsFilter(job_name=training_job_name(study)), limit=100)
    since = [
        record
        for record in records
        if record.dagster_run.status != dg.DagsterRunStatus.SUCCESS
        and not (event and record.dagster_run.is_finished and record.update_timestamp.timestamp() < event.timestamp)
    ]
    return signature, event.run_id if event else "", since


def _is_under_way(record: dg.RunRecord) -> bool:
    """One that was killed as it started holds no lock, and stays so for ever."""
    is_stuck = record.dagster_run.status == dg.DagsterRunStatus.STARTING
    is_stuck &= time.time() - record.update_timestamp.timestamp() > _SECONDS_TO_START
    return not (record.dagster_run.is_finished or is_stuck)
