"""Everything that a run concludes, gathered for MLflow and the report."""

from dataclasses import dataclass

from creditglm.registry.champion import Champion, ChampionComparison, ChampionScores, LostChampion, against_incumbent
from creditglm.registry.footprint import Footprint
from creditglm.registry.gates import AgainstChampion, own_gates
from creditglm.registry.history import GateResult
from creditglm.study.schema import Study
from creditglm.threads import for_each
from creditglm.training.boosting import Benchmark, boosted_benchmark
from creditglm.training.evaluation import Evaluation
from creditglm.training.held_out import HeldOut
from creditglm.training.ranking import Comparison, compare


@dataclass(frozen=True)
class Assessment:
    study: Study
    comparison: Comparison
    gates: dict[str, list[GateResult]]  # by variant, since a user may register any of them
    champion: Champion | LostChampion | None
    against_champion: ChampionComparison | str | None  # the subject's
    against_incumbent: ChampionComparison | str | None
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
    champions = ChampionScores(champion, split.test) if champion else None
    held_out, incumbent = HeldOut(evaluation.prepared), evaluation.prepared.incumbent
    own = for_each(lambda result: own_gates(result, held_out, study.gates), comparison.ranked, len(split.test))
    against, outside, gates = {}, {}, {}
    for result, its_gates in zip(comparison.ranked, own, strict=True):
        name = result.variant.name
        against[name] = champions.compare(result.model, result.test_probability) if champions else None
        if incumbent:
            outside[name] = against_incumbent(result.model.record, result.test_probability, split.test, incumbent.test)
        last = AgainstChampion(against[name] or outside.get(name), study.gates.champion_p)
        gates[name] = [gate.result() for gate in (*its_gates, last)]
    return Assessment(
        study,
        comparison,
        gates,
        champion,
        against[comparison.subject.variant.name],
        outside.get(comparison.subject.variant.name),
        Footprint.of(split),
        boosted_benchmark(comparison, study.split.seed) if study.benchmark else None,
    )
