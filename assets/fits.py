"""Stage 5: one asset for each variant."""

import logging

import dagster as dg

from creditglm.assets.common import Metadata, stage, table_metadata
from creditglm.models.variants import Variant
from creditglm.report.cells import markdown_text
from creditglm.study.schema import Study
from creditglm.training.fits import FailedFit, Fit
from creditglm.training.preparation import Prepared
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)


def fit_asset(study: Study, variant: Variant) -> dg.AssetsDefinition:
    place = stage(study, f"fit/{variant.formula_name}/{variant.link}", "encoding")
    description = f"{variant.name}: {markdown_text(variant.formula)}"

    @dg.asset(**place, description=description, kinds={variant.formula_name})  # the graph shows only the link
    def fit(context: dg.AssetExecutionContext, encoding: Prepared) -> dg.Output[object]:
        result = Stages(study, prepared=encoding).fit(variant)
        if isinstance(result, FailedFit):  # the other variants go on
            context.log.warning("%s failed: %s", variant.name, result.reason)
            log.warning("%s failed: %s", variant.name, result.reason)
            return dg.Output(result, metadata={"status": "failed", "reason": result.reason})
        return dg.Output(result, metadata=_metadata(result))

    return fit


def _metadata(fit: Fit) -> Metadata:
    model = fit.model
    return {
        "status": "fitted",
        "estimator": model.record.estimator,
        "residual_deviance": model.deviance,
        "mcfadden_r2": model.metrics["mcfadden_r2"],
        "seconds": round(fit.seconds, 3),
        "coefficients": table_metadata(model.coefficient_table()[["estimate", "std_error", "z", "p_value"]]),
    }
