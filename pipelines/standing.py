"""The sensor that keeps MLflow's pages, and Dagster's, true to the approval record and the study file."""

import json

import dagster as dg

from creditglm.assets.common import identifier, key
from creditglm.assets.raw_data import STUDY_CHECK
from creditglm.assets.registered_model import standing_metadata
from creditglm.assets.resources import StoreResource
from creditglm.errors import CreditGLMError
from creditglm.store.client import store_errors
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from creditglm.training.preparation import check_formulas

_SECONDS_BETWEEN_LOOKS = 10


def standing_sensor(study: Study) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"standing_{identifier(study.name)}",
        minimum_interval_seconds=_SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def standing(context: dg.SensorEvaluationContext, creditglm_store: StoreResource) -> dg.SensorResult:
        """Settle what was changed by hand in MLflow, and show who the champion is and whether the study loads."""
        registry, problem = creditglm_store.registry_of(study), _problem_with(study)
        events_before, problem_before = json.loads(context.cursor or "[0, null]")
        with store_errors():
            done, history = registry.settle(), registry.history()
            news: list[dg.AssetObservation | dg.AssetCheckEvaluation | dg.AssetMaterialization] = []
            if history.versions and len(history.events) != events_before:
                news.append(dg.AssetObservation(key(study, "registered_model"), metadata=standing_metadata(registry)))
        if problem != problem_before:
            found = {"problem": problem or "none"}
            news.append(dg.AssetCheckEvaluation(key(study, "raw_data"), STUDY_CHECK, problem is None, found))
        for line in done:
            context.log.warning("%s", line)
        said = " ".join(filter(None, [problem, *done])) or "MLflow agrees with the record."
        return dg.SensorResult(skip_reason=said, cursor=json.dumps([len(history.events), problem]), asset_events=news)

    return standing


def _problem_with(study: Study) -> str | None:
    """With its file as it is now."""
    try:
        check_formulas(load_study(study.file))
    except CreditGLMError as error:
        return str(error)
    return None
