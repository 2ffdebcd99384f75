"""Go back to the rows of an earlier run: to question its models, to report on one, or to hand the rows out."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.data.loading import RawData
from creditglm.data.splitting import Split
from creditglm.features.sample import Sample
from creditglm.models.fitted import FittedModel
from creditglm.models.fitting import ModelSpec
from creditglm.models.model import Model
from creditglm.models.variants import penalty_of, variants_of
from creditglm.registry.assessment import Assessment, assess
from creditglm.registry.champion import Champion, LostChampion
from creditglm.study.schema import Study
from creditglm.training.evaluation import evaluate
from creditglm.training.fits import fit_variant
from creditglm.training.preparation import prepare

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Revisit:
    study: Study
    raw: RawData
    split: Split


def with_training_rows(models: list[Model], formula_names: list[str], revisit: Revisit) -> list[FittedModel]:
    roles, specs = revisit.split.data.roles, revisit.study.formulas
    sample = Sample(revisit.split.train, roles.options)
    return [
        FittedModel(model.record, ModelSpec(roles.formulas[name], sample, penalty_of(specs[name])), None)
        for model, name in zip(models, formula_names, strict=True)
    ]


def assess_again(revisit: Revisit, champion: Champion | LostChampion | None, subject: str) -> Assessment:
    """All variants are fitted, since each is judged only on the rows that all can score."""
    study, prepared, fits = revisit.study, prepare(revisit.split, revisit.study), []
    for variant in variants_of(study):
        log.info("Fitting %s again, for the report", variant.name)
        fits.append(fit_variant(variant, prepared))
    return assess(evaluate(fits, prepared, study), study, champion, subject)


def rows_of_run(revisit: Revisit, model: Model, all_models: list[Model]) -> pd.DataFrame:
    """The validated rows in the order of their files, each with its side of the split and its probability."""
    split, tables = revisit.split, revisit.raw.tables
    is_judged = ~np.isnan(sum(one.probabilities(one.encode(split.test.frame)) for one in all_models))
    folds = np.where(split.held_out, np.argmax(split.folds, axis=0) + 1, 0)
    added = {
        "sample": np.append(np.full(len(split.train), "train"), np.where(is_judged, "test", "unscored test")),
        "fold": pd.Series(np.pad(folds, (0, len(split.test))), dtype="Int8").replace(0, pd.NA).array,
        "probability": np.concatenate(
            [model.probabilities(model.encode(one.frame, one is split.train)) for one in (split.train, split.test)]
        ),
    }
    rows = pd.concat(
        table.origin.frame(loans.frame.index.to_numpy()).join(loans.frame)
        for table, loans in ((tables[0], split.train), (tables[-1], split.test))
    )
    rows = rows.assign(**{f"({name})" if name in rows else name: values for name, values in added.items()})
    return (rows.sort_index() if len(tables) == 1 else rows).reset_index(drop=True)
