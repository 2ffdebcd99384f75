"""The last step of a training run, and what the run hands back."""

import math
from dataclasses import dataclass

import pandas as pd

from creditglm.errors import counted
from creditglm.models.model import Model
from creditglm.models.summary import Summary
from creditglm.notices import notify
from creditglm.registry.evidence import Evidence
from creditglm.registry.history import GateResult
from creditglm.registry.registry import Registry
from creditglm.report.leaderboard import leaderboard_text
from creditglm.report.wording import whole_points_note
from creditglm.store.client import store_errors
from creditglm.tracking.runs import failing_with
from creditglm.tracking.training import LoggedRun, finish_training
from creditglm.training.boosting import Benchmark
from creditglm.training.evaluation import VariantResult
from creditglm.training.fits import FailedFit


@dataclass(frozen=True)
class RunResult:
    """What `run` found and registered. The examples of its methods go on from this one.

    Attributes
    ----------
    winner : str
        The simplest variant whose result out of fold is within one standard error of the best.
    why_it_won : str
        That choice in words, with its figures.
    registered_version : int
        Its version. If `is_new_version` is false, an earlier run had already registered the same model.
    standing : str
        Such as "awaiting approval".
    gates : list of GateResult
        Each with `name`, `passed`, `figure` and `threshold`.
    caveats : list of str
        The points to weigh, which fail no gate.
    leaderboard : DataFrame
    models : dict of str to Model
        By variant.
    counts : dict of str to int
        Of the rows that were read, left out, trained on and tested on.
    incumbent : dict of str to float
        The metrics of the study's `incumbent`, if it has one.
    notes : list of str
        Settings that do not apply to the winner, and what a large table's sample was used for.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import write_example
    >>> result = creditglm.run(write_example())
    >>> len(result.models), result.counts["test_rows"]
    (9, 300)
    """

    name: str
    winner: str
    why_it_won: str
    registered_version: int
    is_new_version: bool
    standing: str
    gates: list[GateResult]
    caveats: list[str]
    leaderboard: pd.DataFrame
    models: dict[str, Model]  # by variant
    counts: dict[str, int]
    mlflow_run_id: str
    variants: list[dict[str, object]]
    benchmark: Benchmark | None
    incumbent: dict[str, float]
    notes: list[str]

    @property
    def failed_gates(self) -> list[str]:
        """The names of the gates that the winner failed."""
        return [gate.name for gate in self.gates if not gate.passed]

    def to_dict(self) -> dict[str, object]:
        """What ``creditglm run --json`` prints.

        Returns
        -------
        dict

        Examples
        --------
        >>> result.to_dict()["failed_gates"]
        []
        """
        plain = ("registered_version", "is_new_version", "standing", "failed_gates", "caveats", "winner", "why_it_won")
        about = {
            name: getattr(self, name) for name in (*plain, "mlflow_run_id", "counts", "variants", "incumbent", "notes")
        }
        return about | {"gates": [gate.model_dump() for gate in self.gates]}

    def summary(self) -> Summary:
        """What ``creditglm run`` prints.

        Returns
        -------
        str

        Examples
        --------
        >>> "The winner is" in result.summary()
        True
        """
        number, sections = self.registered_version, [leaderboard_text(self.leaderboard)]
        sections += [self.why_it_won, self.models[self.winner].summary(), *self.notes]
        if benchmark := self.benchmark:
            gain = f"{benchmark.auc_gain.value:+.4f} against the winner (p = {benchmark.auc_gain.p_value:.3g})"
            sections.append(f"Gradient boosting has a test AUC of {benchmark.auc:.4f}, {gain}.")
        for heading, lines in {"Gates": [gate.line for gate in self.gates], "To weigh": self.caveats}.items():
            sections += ["\n  ".join([heading, *lines])] if lines else []
        if self.is_new_version:
            sections.append(f"Registered {self.name} version {number} as the challenger.")
        else:
            same = f"version {number} ({self.standing})"
            sections.append(f"The data and the study are those of {same}, so no version was added.")
        return Summary("\n\n".join(sections))

    def __repr__(self) -> str:
        return f"<run: {self.winner} won, and is version {self.registered_version} ({self.standing})>"

    def _repr_html_(self) -> str:
        return self.leaderboard.to_html()


def register_winner(registry: Registry, logged: LoggedRun) -> RunResult:
    comparison, evaluation = logged.assessment.comparison, logged.assessment.evaluation
    store, winner = registry.store, comparison.winner.variant.name
    with store_errors(), failing_with(store, logged.run_id):
        training, variant = map(store.client.get_run, (logged.run_id, logged.variant_run_ids[winner]))
        version = registry.register(Evidence(store, training), variant, training.data.tags["mlflow.user"])
        is_new, standing = version.origin.training_run_id == logged.run_id, registry.history().standing(version.number)
        finish_training(store, logged, version.number)
    if is_new:
        to_weigh = f" Its report has {counted(len(logged.caveats), 'point')} to weigh." if logged.caveats else ""
        text = f"Version {version.number} ({winner}) awaits approval. {version.gates_in_words}{to_weigh}"
        notify(store.study, "challenger_waiting", text)
    points_note = whole_points_note(store.study, comparison.winner.model.record)
    return RunResult(
        name=store.study.name,
        winner=winner,
        why_it_won=comparison.why_it_won,
        registered_version=version.number,
        is_new_version=is_new,
        standing=standing,
        gates=list(version.gates.values()),
        caveats=logged.caveats,
        leaderboard=comparison.leaderboard,
        models={result.variant.name: result.model for result in comparison.ranked},
        counts=evaluation.counts,
        mlflow_run_id=logged.run_id,
        variants=[_described(one, logged) for one in comparison.ranked + evaluation.failed],
        benchmark=logged.assessment.benchmark,
        incumbent=evaluation.incumbent_metrics(),
        notes=[note for note in (points_note, evaluation.split.sampling_note) if note],
    )


def _described(result: VariantResult | FailedFit, logged: LoggedRun) -> dict[str, object]:
    variant = result.variant
    run_id = logged.variant_run_ids[variant.name]
    about = {"name": variant.name, "formula": variant.formula, "link": variant.link, "mlflow_run_id": run_id}
    if isinstance(result, FailedFit):
        return {**about, "status": "failed", "reason": result.reason, "coefficients": [], "metrics": {}}
    coefficients = [
        {"term": term} | {key: value if math.isfinite(value) else None for key, value in figures.items()}
        for term, figures in result.model.coefficient_table().to_dict("index").items()
    ]
    fitted = {"status": "fitted", "estimator": result.model.record.estimator, "cannot_win": result.ineligible}
    return {**about, **fitted, "coefficients": coefficients, "metrics": result.metrics}
