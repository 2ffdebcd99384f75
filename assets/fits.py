"""Fit the variants, each in an asset of its own."""

import logging
from collections.abc import Iterator

import dagster as dg
import pandas as pd

from creditglm.assets.common import Metadata, stage, table_metadata
from creditglm.markdown import markdown_text
from creditglm.models.variants import Variant
from creditglm.study.schema import Study
from creditglm.training.fits import FailedFit, Fit
from creditglm.training.preparation import Prepared
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)


def fit_asset(study: Study, variant: Variant) -> dg.AssetsDefinition:
    place = stage(study, f"fit/{variant.name}", "encoding")
    check = dg.AssetCheckSpec(
        "can_win", asset=place["key"], description="It is fitted, in every fold too, and may win."
    )

    @dg.asset(**place, description=markdown_text(variant.formula), check_specs=[check])
    def fit(encoding: Prepared) -> Iterator[object]:
        result = Stages(study, prepared=encoding).fit(variant)
        if isinstance(result, FailedFit):  # the other variants go on
            log.warning("%s failed: %s", variant.name, result.reason)
            yield dg.Output(result, metadata={"status": "failed", "reason": result.reason})
        else:
            yield dg.Output(result, metadata=_metadata(result))
        why_not = result.reason if isinstance(result, FailedFit) else result.ineligible
        yield dg.AssetCheckResult(
            passed=why_not is None, severity=dg.AssetCheckSeverity.WARN, metadata={"why_not": why_not or "none"}
        )

    return fit


def _metadata(fit: Fit) -> Metadata:
    model = fit.model
    coefficients = model.coefficient_table()[["estimate", "std_error", "z", "p_value"]][model.record.is_ordinary()]
    smooths = pd.DataFrame(
        [(one.label, one.strength, one.edf, one.movement) for one in model.record.smooths],
        columns=["term", "strength", "degrees_of_freedom", "effect_on_the_pd"],
    )
    return {
        "status": "fitted",
        "estimator": model.record.estimator,
        "residual_deviance": model.deviance,
        "mcfadden_r2": model.metrics["mcfadden_r2"],
        "seconds": round(fit.seconds, 3),
        "coefficients": table_metadata(coefficients),
        **({"smooth_terms": table_metadata(smooths.set_index("term"))} if len(smooths) else {}),
    }
