"""What a column does to the probability: average marginal effects, and the plain cross-table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Floats, evenly_spaced
from creditglm.encoding.layout import Layout, Part, as_factor
from creditglm.encoding.sample import Loans, Sample
from creditglm.errors import FormulaError
from creditglm.formula.terms import expand
from creditglm.formula.tree import Name, backticked
from creditglm.formula.values import Learned, Value
from creditglm.labels import Factor, to_factor
from creditglm.models.model import Model
from creditglm.models.predictor import linear_predictor
from creditglm.names import Headers, r_name

MOST_ROWS_AVERAGED = 20_000
_RELATIVE_STEP = 1e-5
_MOST_LEVELS_TABULATED = 200


def marginal_effects(model: Model, loans: Loans) -> pd.DataFrame:
    """Standard errors are by the delta method. Every term that uses a column moves with it."""
    loans = loans.take(evenly_spaced(len(loans), MOST_ROWS_AVERAGED))
    averages = _Averages(model, loans)
    effects = dict([*averages.slopes(), *averages.level_changes()])
    table = pd.DataFrame({"effect": [effect[0] for effect in effects.values()]}, pd.Index(effects, name="term"))
    if model.bse.notna().any():
        table["std_error"] = [np.linalg.norm(effect[1:] @ model.covariance_root) for effect in effects.values()]
        table["z"] = table["effect"] / table["std_error"].where(table["std_error"] > 0)
        table["p_value"] = 2 * special.ndtr(-table["z"].abs())
    return table


class _Averages:
    """Each effect is a vector: the effect itself, then its gradient by the coefficients."""

    def __init__(self, model: Model, loans: Loans) -> None:
        self._model, self._layout = model, model.record.layout
        self._rows = model.encode(loans.frame)
        self._actual = model.predictor(self._rows)
        weights = loans.row_weights
        self._shares = weights / weights.sum()
        nodes = {node.source: node for variable in self._layout.variables for node in variable.walk()}
        self._values = {source: self._rows.value(node) for source, node in nodes.items()}
        self._names = [node for node in nodes.values() if isinstance(node, Name)]

    def slopes(self) -> Iterator[tuple[str, Floats]]:
        # Steps, as from cut(), woe() or a comparison, are held still: they have their own level changes.
        steps = {source: value for source, value in self._values.items() if as_factor(value) or self._bins(source)}
        sloped = (part.node for part in self._layout.parts if part.node.source not in steps)
        smooth = {column for node in sloped for column in node.columns()}
        for name in self._names:
            if name.column in smooth and name.source not in steps:
                x = self._values[name.source]
                step = _RELATIVE_STEP * np.maximum(np.abs(x), 1e-3 * np.abs(x).mean() or 1.0)
                shares = self._shares / (2 * step)
                up, down = (
                    self._total(steps | {name.source: x + move}, {name.source}, shares) for move in (step, -step)
                )
                yield r_name(name.column), up - down

    def level_changes(self) -> Iterator[tuple[str, Floats]]:
        for part in self._layout.parts:
            source, size = part.node.source, len(self._rows)
            settings = {level: self._at_level(source, code) for code, level in enumerate(part.levels or ())}
            settings |= {f" {one['label']}": np.full(size, one["woe"]) for one in self._bins(source) if one["rows"]}
            totals = [self._total({source: value}, {source}, self._shares) for value in settings.values()]
            for level, total in zip(list(settings)[1:], totals[1:], strict=True):
                yield part.label + level, total - totals[0]

    def _bins(self, source: str) -> list[Learned]:
        return self._model.record.encoding.learned.get(source, {}).get("bins", [])

    def _at_level(self, source: str, code: int) -> Value:
        value = self._values[source]
        if isinstance(value, Factor):
            return Factor(np.broadcast_to(np.int32(code), len(self._rows)), value.levels)
        return np.full(len(self._rows), bool(code))

    def _total(self, values: dict[str, Value], moved: set[str], shares: Floats) -> Floats:
        """Had some expressions these values. Only the terms that are made from those in `moved` are built again.

        NaN if the supposed rows leave what the model knows, as an unseen combination does.
        """
        layout, beta, link = self._layout, self._model.beta, self._model.link

        def moves(part: Part) -> bool:
            return any(node.source in moved for node in part.node.walk())

        terms = [
            (term, span) for term, span in zip(layout.terms, layout.spans, strict=True) if any(map(moves, term.parts))
        ]
        some = Layout(
            intercept=False, terms=tuple(term for term, _ in terms), offsets=tuple(filter(moves, layout.offsets))
        )
        columns = [column for _, span in terms for column in range(span.start, span.stop)]
        before, after = (
            linear_predictor(some, beta[columns], rows) for rows in (self._rows, self._rows.supposing(values))
        )
        eta = self._actual.eta - before.eta + after.eta
        amounts = shares * link.density(eta)
        gradient = self._actual.design.totals(amounts)
        gradient[columns] = after.design.totals(amounts)
        return np.append(shares @ link.probability(eta), gradient)


def cross_table(sample: Sample, expression: str) -> pd.DataFrame:
    loans = sample.loans
    headers = list(loans.frame.columns)
    header = None if "(" in expression and expression not in headers else Headers(headers).require(expression)
    text = f"{backticked(loans.outcome.column)} ~ {expression if header is None else backticked(header)}"
    variable = expand(text, headers).variables()[0]
    value = sample.rows.value(variable) if header is None else to_factor(loans.frame[header])
    factor = as_factor(value)
    if factor is None or len(factor.levels) > _MOST_LEVELS_TABULATED:
        raise FormulaError(f"{expression} has too many values for a cross-table. Band it with cut().")

    weights = loans.row_weights
    events, others = (
        np.bincount(factor.codes, weights * side, len(factor.levels)) for side in (loans.event, ~loans.event)
    )
    table = pd.DataFrame({"events": events, "non_events": others}, pd.Index(factor.levels, name=header or expression))
    with np.errstate(all="ignore"):
        table["event_rate"] = events / (events + others)
        table["log_odds"] = np.log(events) - np.log(others)
        table["odds_ratio"] = np.exp(table["log_odds"] - table["log_odds"].iloc[0])
    return table.astype({"events": int, "non_events": int}) if loans.weights is None else table
