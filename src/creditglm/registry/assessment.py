"""Everything that a run concludes, gathered for MLflow and the report."""

from dataclasses import dataclass

from creditglm.metrics.scored import times_odds
from creditglm.registry.champion import Arena, Champion, Duel, LostChampion
from creditglm.registry.footprint import Footprint
from creditglm.registry.gates import Gate, champion_gate, own_gates
from creditglm.study.schema import Study
from creditglm.training.boosting import Benchmark, boosted_benchmark
from creditglm.training.evaluation import Evaluation
from creditglm.training.ranking import Comparison, compare


@dataclass(frozen=True)
class Assessment:
    study: Study
    comparison: Comparison
    gates: dict[str, list[Gate]]  # by variant, since a user may register any of them
    champion: Champion | LostChampion | None
    duel: Duel | str | None  # the subject's
    footprint: Footprint
    benchmark: Benchmark | None

    @property
    def champion_version(self) -> int | None:
        return self.champion.version if self.champion else None

    @property
    def evaluation(self) -> Evaluation:
        return self.comparison.evaluation


def assess(
    evaluation: Evaluation, study: Study, champion: Champion | LostChampion | None, subject: str | None = None
) -> Assessment:
    comparison, split = compare(evaluation, study, subject), evaluation.split
    arena = Arena(champion, split.test) if champion else None
    duels, gates = {}, {}
    for result in comparison.ranked:
        name, model = result.variant.name, result.model
        duels[name] = arena.duel(model, times_odds(result.fit.test, model.record.odds_factor)) if arena else None
        gates[name] = [*own_gates(result, split, study.gates), champion_gate(duels[name], study.gates)]
    return Assessment(
        study,
        comparison,
        gates,
        champion,
        duels[comparison.subject.variant.name],
        Footprint.of(split.train.frame, split.data.roles),
        boosted_benchmark(comparison, study.split.seed) if study.benchmark else None,
    )
