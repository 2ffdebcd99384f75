"""Where values live between the steps of a run in one process."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from creditglm.assets.common import RESUMES_TAG, author_in, identifier, refusing
from creditglm.assets.comparison import compare_and_log
from creditglm.assets.resources import RunWorkers, StoreResource
from creditglm.errors import DataError, StoreError
from creditglm.models.variants import variants_of
from creditglm.study.schema import Study
from creditglm.training.stages import Stages

_FITS = "fits"
_IN_STAGES = {"raw_data": "raw", "validated_data": "validation", "encoding": "prepared"}  # other names are the same


class RunMemory(dg.IOManager):
    """Values stay in their own run's memory: no run reads another's, and no borrower's row is left on disk.

    An input that the run did not make is worked out again, from the one reading of the data that the run has.
    On a cluster the fits are also kept in the storage until the run has ended well, so that it can be resumed.
    """

    def __init__(self, studies: Iterable[Study], store: StoreResource, context: dg.InitResourceContext) -> None:
        self._workers: RunWorkers = context.resources.creditglm_workers
        self._stages = {identifier(study.name): Stages(study, self._workers.of) for study in studies}
        self._store, self._context = store, context
        self._logged: dict[str, object] = {}

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if not context.has_asset_key:
            return
        study, stage, *_ = context.asset_key.path
        stages = self._stages[study]
        if stage == "fit":
            stages.fits_made.setdefault(obj.variant, obj)
            if folder := self._workers.folder:
                with refusing():
                    folder.save(_saved_as(stages) + obj.variant.name, obj)
        elif stage == "registered_model" and (folder := self._workers.folder):
            with refusing():
                folder.clear(_FITS)
        elif stage == "comparison":
            self._logged[study] = obj
        elif stage in (*_IN_STAGES, "outcomes", "split", "evaluation"):
            first = vars(stages).setdefault(_IN_STAGES.get(stage, stage), obj)
            if stage == "raw_data" and first.fingerprint != obj.fingerprint:
                with refusing():
                    raise DataError("The data changed while this run was reading it. Run it again.")

    def load_input(self, context: dg.InputContext) -> object:
        study, stage, *rest = context.asset_key.path
        stages = self._stages[study]
        with refusing():
            if stage in ("fit", "evaluation", "comparison") and study not in self._logged:
                self._take_up_saved_fits(stages)
            if stage == "fit":
                return stages.fit(next(one for one in variants_of(stages.study) if [identifier(one.name)] == rest))
            if stage != "comparison":
                return getattr(stages, _IN_STAGES.get(stage, stage))
            if study not in self._logged:
                run, instance = self._context.run, self._context.instance
                assert run is not None
                assert instance is not None
                registry = self._store.registry_of(stages.study)
                self._logged[study] = compare_and_log(registry, stages.evaluation, author_in(run), instance)
            return self._logged[study]

    def _take_up_saved_fits(self, stages: Stages) -> None:
        folder, run = self._workers.folder, self._context.run
        if folder is None or run is None or len(stages.fits_made) == len(variants_of(stages.study)):
            return
        for name in folder.names(_FITS):
            if name.startswith(_saved_as(stages)):
                stages.fits_made.setdefault((fit := folder.load(name)).variant, fit)
            elif RESUMES_TAG in run.tags:
                raise StoreError(
                    "That run cannot be resumed, since the study or its data has changed. Start a new run."
                )


def _saved_as(stages: Stages) -> str:
    return f"{_FITS}/{stages.raw.fingerprint}-{stages.study.fingerprint()}-"


def run_memory(studies: list[Study]) -> dg.IOManagerDefinition:
    @dg.io_manager(description=RunMemory.__doc__, required_resource_keys={"creditglm_store", "creditglm_workers"})
    def memory(context: dg.InitResourceContext) -> RunMemory:
        return RunMemory(studies, context.resources.creditglm_store, context)

    return memory
