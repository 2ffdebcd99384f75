"""Where values live between the steps of a run in one process."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from creditglm.assets.common import author_in, identifier, refusing
from creditglm.assets.comparison import compare_and_log
from creditglm.assets.resources import StoreResource
from creditglm.errors import DataError
from creditglm.models.variants import variants_of
from creditglm.study.schema import Study
from creditglm.training.stages import Stages

_STAGES = {
    "raw_data": "raw",
    "validated_data": "validation",
    "split": "split",
    "encoding": "prepared",
    "evaluation": "evaluation",
}


class RunMemory(dg.IOManager):
    """Values stay in their own run's memory: no run reads another's, and no borrower's row is left on disk.

    An input that the run did not make is worked out again, from the one reading of the data that the run has.
    """

    def __init__(self, studies: Iterable[Study], store: StoreResource, context: dg.InitResourceContext) -> None:
        self._stages = {identifier(study.name): Stages(study) for study in studies}
        self._store, self._context = store, context
        self._logged: dict[str, object] = {}

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if not context.has_asset_key:
            return
        study, stage, *_ = context.asset_key.path
        stages = self._stages[study]
        if stage == "fit":
            stages.fits_made.setdefault(obj.variant, obj)
        elif stage == "comparison":
            self._logged[study] = obj
        elif stage in _STAGES:
            first = vars(stages).setdefault(_STAGES[stage], obj)
            if stage == "raw_data" and first.fingerprint != obj.fingerprint:
                with refusing():
                    raise DataError("The data changed while this run was reading it. Run it again.")

    def load_input(self, context: dg.InputContext) -> object:
        study, stage, *rest = context.asset_key.path
        stages = self._stages[study]
        with refusing():
            if stage == "fit":
                return stages.fit(next(one for one in variants_of(stages.study) if [identifier(one.name)] == rest))
            if stage != "comparison":
                return getattr(stages, _STAGES[stage])
            if study not in self._logged:
                run, instance = self._context.run, self._context.instance
                assert run is not None
                assert instance is not None
                registry = self._store.registry_of(stages.study)
                self._logged[study] = compare_and_log(registry, stages.evaluation, author_in(run), instance)
            return self._logged[study]


def run_memory(studies: list[Study]) -> dg.IOManagerDefinition:
    @dg.io_manager(description=RunMemory.__doc__, required_resource_keys={"creditglm_store"})
    def memory(context: dg.InitResourceContext) -> RunMemory:
        return RunMemory(studies, context.resources.creditglm_store, context)

    return memory
