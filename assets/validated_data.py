"""Stage 2: validate it, with a check for each kind of rule."""

import logging
from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import author_of, key, stage
from creditglm.assets.resources import StoreResource
from creditglm.data.loading import RawData
from creditglm.data.quarantine import save_quarantine
from creditglm.data.validated import Check, Validation
from creditglm.study.schema import Study
from creditglm.tracking.runs import log_refusal
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)
_CHECKS: dict[Check, str] = {
    "columns": "Every column that the study names is there.",
    "target": "The target has the event and one other outcome.",
    "values": "Numbers are finite, dates are dates, and no predictor is all blank.",
    "unique_ids": "No id occurs twice.",
    "size": "There are enough rows, and enough of each outcome.",
    "study_rules": "The rules that the study declares.",
    "warnings": "No duplicate rows, constant columns, extreme outliers or signs of leakage.",
}


def validated_data_asset(study: Study) -> dg.AssetsDefinition:
    specs = [
        dg.AssetCheckSpec(name, asset=key(study, "validated_data"), description=text, blocking=name != "warnings")
        for name, text in _CHECKS.items()
    ]

    @dg.asset(**stage(study, "validated_data", "raw_data"), kinds={"greatexpectations"}, check_specs=specs)
    def validated_data(
        context: dg.AssetExecutionContext, raw_data: RawData, creditglm_store: StoreResource
    ) -> Iterator[object]:
        """The rows that passed every rule."""
        validation = Stages(study, raw=raw_data).validation
        yield from (_check_result(check, validation) for check in _CHECKS)
        if validation.failures:
            log_refusal(creditglm_store.of(study), validation, author_of(context))
        data = validation.passed_data()
        for finding in validation.findings:
            log.warning("%s", finding)
        save_quarantine(validation, study)
        yield dg.Output(
            data, metadata={"dagster/row_count": data.rows_used, "rows_quarantined": len(validation.quarantine)}
        )

    return validated_data


def _check_result(check: Check, validation: Validation) -> dg.AssetCheckResult:
    findings = [finding for finding in validation.findings if finding.check == check]
    actions = {finding.action for finding in findings}
    not_reached = check in ("target", "size") and not validation.rules_run.get(check)  # for an earlier failure
    return dg.AssetCheckResult(
        check_name=check,
        passed=not (not_reached or actions & {"fail", "warn"}),
        severity=dg.AssetCheckSeverity.ERROR if "fail" in actions else dg.AssetCheckSeverity.WARN,
        metadata={
            "expectations": validation.rules_run.get(check, 0),
            "findings": "\n\n".join(map(str, findings)) or ("not reached" if not_reached else "none"),
        },
    )
