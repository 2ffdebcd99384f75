"""Give each validated row its outcome, and check that an unfinished book does not pass for a finished one."""

import logging
from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import Metadata, author_in, key, lines_metadata, refusing, stage, table_metadata
from creditglm.assets.resources import RunWorkers, StoreResource
from creditglm.assets.validated_data import keep_quarantine
from creditglm.data.validated import Validation
from creditglm.report.vintages import roll_rates_in_words
from creditglm.study.schema import Study
from creditglm.tracking.runs import log_refusal
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)


def outcomes_asset(study: Study) -> dg.AssetsDefinition:
    """Return the asset between validation and the split."""
    asset = key(study, "outcomes")
    checks = [
        dg.AssetCheckSpec("enough", asset=asset, description="Enough rows have each outcome.", blocking=True),
        dg.AssetCheckSpec("unbiased", asset=asset, description="Open and young loans do not bias the default rate."),
    ]

    @dg.asset(**stage(study, "outcomes", "validated_data"), kinds={"pandas"}, check_specs=checks)
    def outcomes(
        context: dg.AssetExecutionContext,
        validated_data: Validation,
        creditglm_store: StoreResource,
        creditglm_workers: dg.ResourceParam[RunWorkers],
    ) -> Iterator[object]:
        """The rows that have an outcome: read from a column, or worked out from dates or a payment history."""
        with refusing():
            result = Stages(study, validation=validated_data).outcomes
        own_findings = result.findings[len(validated_data.findings) :]
        yield dg.Output(result, metadata=_metadata(result) | {"findings": lines_metadata(own_findings)})
        for name, found in {"enough": result.failures, "unbiased": result.biases}.items():
            yield dg.AssetCheckResult(check_name=name, passed=not found, metadata={"findings": lines_metadata(found)})
        with refusing():
            if result.failures:
                log_refusal(creditglm_store.of(study), result, author_in(context.run))
            result.refuse_failures()
            for finding in own_findings:
                log.warning("%s", finding)
            if study.target.is_worked_out:
                keep_quarantine(result, study, creditglm_workers)

    return outcomes


def _metadata(result: Validation) -> Metadata:
    outcome = result.tables[0].terms.outcome
    assert outcome is not None
    metadata: Metadata = {"default": outcome.wording, "dagster/row_count": result.rows_kept}
    if result.vintages:
        metadata["window"] = result.vintages.what_the_window_catches()
        if (roll_rates := result.vintages.roll_rates()) is not None:
            metadata["roll_rates"] = table_metadata(roll_rates_in_words(roll_rates))
    return metadata
