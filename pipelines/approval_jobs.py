"""Approval and promotion from Dagster's launchpad."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field

from creditglm.assets.common import identifier, refusing
from creditglm.assets.resources import StoreResource
from creditglm.errors import ApprovalError, FailedGatesError
from creditglm.store.client import store_errors
from creditglm.study.schema import Study


class Promotion(dg.Config):
    version: int
    by: str = Field(description="Your name, for the record.")


class Approval(Promotion):
    reason: str
    waive: list[str] = Field(default=[], description="The failed gates to waive, by name.")


def approval_jobs(study: Study) -> list[dg.JobDefinition]:
    name = identifier(study.name)

    @dg.op(name=f"record_approval_{name}")
    def approve(context: dg.OpExecutionContext, config: Approval, creditglm_store: StoreResource) -> None:
        with refusing(), _in_the_launchpads_words(), store_errors():
            creditglm_store.registry_of(study).approve(config.version, config.by, config.reason, config.waive)
        context.log.info("Version %d is approved by %s.", config.version, config.by)

    @dg.op(name=f"move_champion_{name}")
    def promote(context: dg.OpExecutionContext, config: Promotion, creditglm_store: StoreResource) -> None:
        with refusing(), _in_the_launchpads_words(), store_errors():
            creditglm_store.registry_of(study).promote(config.version, config.by)
        context.log.info("Version %d is the champion.", config.version)

    return [
        _job(f"approve_{name}", approve, Approval, f"Approve a version of {study.name}."),
        _job(f"promote_{name}", promote, Promotion, f"Make an approved version the champion of {study.name}."),
    ]


@contextmanager
def _in_the_launchpads_words() -> Iterator[None]:
    try:
        yield
    except FailedGatesError as error:
        raise ApprovalError(error.with_waivers(f"waive: [{', '.join(error.args[1])}]")) from None


def _job(name: str, op: dg.OpDefinition, fields: type[dg.Config], description: str) -> dg.JobDefinition:
    """A job of one op, whose settings stand at the top of the launchpad."""
    flat = dg.ConfigMapping(lambda values: {"ops": {op.name: {"config": values}}}, fields.to_fields_dict())
    return dg.GraphDefinition(name, node_defs=[op], description=description).to_job(config=flat)
