"""Validate the table, with a check for each kind of rule."""

import logging
from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import author_in, key, refusing, stage
from creditglm.assets.resources import RunWorkers, StoreResource
from creditglm.data.loading import RawData
from creditglm.data.quarantine import save_quarantine
from creditglm.data.validated import Check, Validation
from creditglm.study.schema import Study
from creditglm.tracking.runs import log_refusal
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)
_ROWS_KEPT, _MOST_LEFT_OUT = "rows_kept", 0.2
_CHECKS: dict[Check, str] = {
    "columns": "Every column that the study names is there.",
    "target": "Each row has an outcome that the study knows, or the dates from which to work it out.",
    "history": "The payment history has no repeated periods, gaps, unmatched loans or ends before starts.",
    "values": "Numbers are finite, dates are dates, and no predictor is all blank.",
    "unique_ids": "No id occurs twice.",
    "size": "There are enough rows, and enough of each outcome.",
    "study_rules": "The rules that the study declares.",
    "warnings": "No duplicate rows, constant columns, extreme outliers or signs of leakage.",
}


def validated_data_asset(study: Study) -> dg.AssetsDefinition:
    does_not_apply = {"history": study.target.history is None, "size": study.target.is_worked_out}
    checks = {name: text for name, text in _CHECKS.items() if not does_not_apply.get(name)}
    specs = [
        dg.AssetCheckSpec(name, asset=key(study, "validated_data"), description=text, blocking=name != "warnings")
        for name, text in checks.items()
    ]
    most = f"At most {_MOST_LEFT_OUT:.0%} of the rows are left out."
    specs.append(dg.AssetCheckSpec(_ROWS_KEPT, asset=key(study, "validated_data"), description=most))

    @dg.asset(**stage(study, "validated_data", "raw_data"), kinds={"greatexpectations"}, check_specs=specs)
    def validated_data(
        context: dg.AssetExecutionContext,
        raw_data: RawData,
        creditglm_store: StoreResource,
        creditglm_workers: dg.ResourceParam[RunWorkers],
    ) -> Iterator[object]:
        """The rows that passed every rule."""
        with refusing():
            validation = Stages(study, raw=raw_data).validation
        used = 0 if validation.failures else validation.rows_kept
        quarantined = validation.rows_quarantined
        # A check belongs to the materialization before it. No rows can be had from a validation that failed.
        yield dg.Output(validation, metadata={"dagster/row_count": used, "rows_quarantined": quarantined})
        yield from (_check_result(check, validation) for check in checks)
        share = quarantined / max(sum(map(len, raw_data.tables)), 1)
        yield dg.AssetCheckResult(
            check_name=_ROWS_KEPT,
            passed=share <= _MOST_LEFT_OUT,
            severity=dg.AssetCheckSeverity.WARN,
            metadata={"left_out": f"{share:.1%} of the rows"},
        )
        with refusing():
            if validation.failures:
                log_refusal(creditglm_store.of(study), validation, author_in(context.run))
            validation.refuse_failures()
            for finding in validation.findings:
                log.warning("%s", finding)
            if not study.target.is_worked_out:  # if it is, the next stage leaves out more rows
                keep_quarantine(validation, study, creditglm_workers)

    return validated_data


def keep_quarantine(validation: Validation, study: Study, workers: RunWorkers) -> None:
    """Write the rows that are left out to the workspace, and on a cluster to its storage too."""
    path = save_quarantine(validation, study)
    if workers.folder:
        workers.folder.copy_quarantine_file(path, study.name)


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
