"""Turn study files into Dagster definitions."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import dagster as dg

from creditglm.assets.common import identifier, monitoring_job_name, training_job_name
from creditglm.assets.comparison import comparison_asset
from creditglm.assets.encoding import encoding_asset
from creditglm.assets.evaluation import evaluation_asset
from creditglm.assets.fits import fit_asset
from creditglm.assets.monitoring import monitoring_asset
from creditglm.assets.outcomes import outcomes_asset
from creditglm.assets.raw_data import raw_data_asset
from creditglm.assets.registered_model import registered_model_asset
from creditglm.assets.resources import RESOURCES
from creditglm.assets.split import split_asset
from creditglm.assets.validated_data import validated_data_asset
from creditglm.errors import CreditGLMError, StudyError
from creditglm.models.variants import variants_of
from creditglm.pipelines.approval_jobs import approval_jobs
from creditglm.pipelines.failures import failure_sensors
from creditglm.pipelines.liveness import liveness
from creditglm.pipelines.memory import run_memory
from creditglm.pipelines.new_data import data_sensor
from creditglm.pipelines.standing import standing_sensor
from creditglm.pipelines.triggers import alert_sensor, schedule
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from creditglm.training.preparation import check_formulas

log = logging.getLogger(__name__)


def build_definitions(studies: Iterable[str | Path | Study]) -> dg.Definitions:
    """Dagster's assets, jobs, schedules, sensors and resources for some studies.

    Parameters
    ----------
    studies : iterable of str, Path or Study
        One that cannot be loaded is reported and left out, unless that leaves none.

    Returns
    -------
    dagster.Definitions

    Examples
    --------
    >>> from creditglm.example import write_example
    >>> from creditglm.pipelines import build_definitions
    >>> build_definitions([write_example()]).resolve_job_def("train_german_credit").name
    'train_german_credit'
    """
    loaded: dict[str, Study] = {}

    def defined(study: Study) -> dg.Definitions:
        definitions = study_definitions(study)
        if loaded.setdefault(identifier(study.name), study) is not study:
            raise StudyError(f'{study.file}: another study is also named "{study.name}". Rename one.')
        return definitions

    built = loaded_studies(studies, defined)
    resources = {"io_manager": run_memory(list(loaded.values())), "liveness": liveness, **RESOURCES}
    # A step in another process would spend longer on imports than on its work.
    return dg.Definitions.merge(dg.Definitions(resources=resources, executor=dg.in_process_executor), *built)


def loaded_studies[Made](studies: Iterable[str | Path | Study], make: Callable[[Study], Made]) -> list[Made]:
    """What `make` gives for each. One that is broken is reported and left out, unless that leaves none."""
    made, errors = [], []
    for given in studies:
        try:
            made.append(make(given if isinstance(given, Study) else load_study(given)))
        except CreditGLMError as error:
            errors.append(error)
    if errors and not made:
        raise errors[0]
    for broken in errors:
        log.warning("A study is left out until it is corrected. %s", broken)
    return made


def training_assets(study: Study) -> list[dg.AssetsDefinition]:
    return [
        raw_data_asset(study),
        validated_data_asset(study),
        outcomes_asset(study),
        split_asset(study),
        encoding_asset(study),
        *(fit_asset(study, variant) for variant in variants_of(study)),
        evaluation_asset(study),
        comparison_asset(study),
        registered_model_asset(study),
    ]


def study_definitions(study: Study) -> dg.Definitions:
    check_formulas(study)
    assets = training_assets(study)
    description = f"Train {study.name}, and register the winner as its challenger."
    job = dg.define_asset_job(training_job_name(study), assets, description=description)
    training = dg.Definitions(
        assets,
        schedules=[schedule(study, "retrain", study.schedule, job.name)] if study.schedule else [],
        sensors=[
            standing_sensor(study),
            *([data_sensor(study)] if study.watch_data and study.data.path else []),
            *failure_sensors(study),
        ],
        jobs=[job, *approval_jobs(study)],
    )
    return dg.Definitions.merge(training, _monitoring_definitions(study))


def _monitoring_definitions(study: Study) -> dg.Definitions:
    if study.monitoring.data is None:
        return dg.Definitions()
    asset = monitoring_asset(study, study.monitoring.data)
    description = f"Hold new rows against the champion of {study.name}."
    job = dg.define_asset_job(monitoring_job_name(study), [asset], description=description)
    return dg.Definitions(
        [asset],
        schedules=[schedule(study, "watch", study.monitoring.schedule, job.name)],
        sensors=[alert_sensor(study, training_job_name(study))] if study.monitoring.retrain else [],
        jobs=[job],
    )
