"""Go back to the rows of an earlier run: to question its models, to report on one, or to hand the rows out."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.encoding.sample import Loans, Sample
from creditglm.models.fitted import FittedModel
from creditglm.models.fitting import Plan
from creditglm.models.model import Model
from creditglm.study.schema import Study
from creditglm.tables.table import Table
from creditglm.training.assessment import Assessment, assess
from creditglm.training.champion import Champion, LostChampion
from creditglm.training.fits import fit_variant
from creditglm.training.judging import evaluate
from creditglm.training.loading import RawData
from creditglm.training.preparation import prepare
from creditglm.training.splitting import Split
from creditglm.training.variants import penalty_of, variants_of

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
        FittedModel(model.record, Plan(roles.formulas[name], sample, penalty_of(specs[name])), None)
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
    folds = pd.array(np.argmax(split.folds, axis=0) + 1, dtype="Int8")
    folds[~split.held_out] = pd.NA
    counted = ~np.isnan(sum(one.probabilities(one.encode(split.test.frame)) for one in all_models))
    train = _described(split.train, tables[0], model, "train", folds)
    test = _described(split.test, tables[-1], model, np.where(counted, "test", "unscored test"), pd.NA)
    rows = pd.concat([train, test.astype({test.columns[-2]: "Int8"})])
    return (rows.sort_index() if len(tables) == 1 else rows).reset_index(drop=True)


def _described(loans: Loans, table: Table, model: Model, sample: object, fold: object) -> pd.DataFrame:
    added = {"sample": sample, "fold": fold, "probability": model.probabilities(model.encode(loans.frame))}
    free = {f"({name})" if name in loans.frame else name: values for name, values in added.items()}
    return pd.concat([table.origin.frame(loans.frame.index.to_numpy()), loans.frame], axis="columns").assign(**free)
