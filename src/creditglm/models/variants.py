"""Expand a study into the models to fit."""

from collections.abc import Iterable
from dataclasses import dataclass

from creditglm.study.options import Penalty
from creditglm.study.schema import FormulaSpec, Study


@dataclass(frozen=True)
class Variant:
    formula_name: str
    formula: str
    link: str

    @property
    def name(self) -> str:
        return f"{self.formula_name}-{self.link}"


def variants_of(study: Study) -> list[Variant]:
    """Every formula under every link; a penalised one under logit alone."""
    return [
        variant
        for name, spec in study.formulas.items()
        for variant in under_links(name, spec.formula, ["logit"] if spec.penalty else study.links)
    ]


def under_links(name: str, formula: str, links: Iterable[str]) -> list[Variant]:
    return [Variant(name, formula, link) for link in dict.fromkeys(links)]


def penalty_of(spec: FormulaSpec) -> Penalty | None:
    return Penalty(**spec.model_dump(include=set(Penalty.model_fields))) if spec.penalty else None
