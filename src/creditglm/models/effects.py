"""What a column does to the probability: average marginal effects."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.data.labels import Factor
from creditglm.data.loans import Loans
from creditglm.errors import FitError
from creditglm.features.layout import Layout, Part
from creditglm.features.values import Value, as_factor
from creditglm.formula.tree import Name
from creditglm.metrics.normal import two_sided_p
from creditglm.models.model import Model
from creditglm.models.predictor import predict_rows
from creditglm.names import r_name
from creditglm.sampling import sampled_rows

MOST_ROWS_AVERAGED = 20_000
_RELATIVE_STEP = 1e-5


def marginal_effects(model: Model, loans: Loans, in_words: bool = False) -> pd.DataFrame:
    """Standard errors are by the delta method. Every term that uses a column moves with it.

    A level's row has R's name, or else one `in_words` that says which level it is held against.
    """
    if model.record.smooths:
        raise FitError("A smooth term has no single effect. See its table, from smooth_tables() or creditglm show.")
    loans = loans.take(sampled_rows(len(loans), MOST_ROWS_AVERAGED))
    averages = _Averages(model.changed(whole_points=None) if model.record.whole_points else model, loans)
    effects = dict([*averages.slopes(), *averages.level_changes(in_words)])
    table = pd.DataFrame({"effect": [effect[0] for effect in effects.values()]}, pd.Index(effects, name="term"))
    if model.bse.notna().any():
        table["std_error"] = [np.linalg.norm(effect[1:] @ model.covariance_root) for effect in effects.values()]
        table["z"] = table["effect"] / table["std_error"].where(table["std_error"] > 0)
        table["p_value"] = two_sided_p(table["z"])
        table = table.mask(table["std_error"] == 0)  # the effect of an aliased column is not known to be zero
    return table


def rise_across(model: Model, rows: pd.DataFrame, column: str) -> float:
    """The mean change in the linear predictor as a number goes from its lowest twentieth to its highest."""
    encoded = model.prediction(rows.iloc[sampled_rows(len(rows), MOST_ROWS_AVERAGED)], extrapolating=True).rows
    values = encoded.column(column).present
    values = values[np.isfinite(values)]
    ends = np.quantile(values, [0.05, 0.95], method="nearest")
    low, high = (
        model.prediction(encoded.frame.assign(**{column: end}), extrapolating=True).eta
        for end in (ends if ends[0] < ends[1] else (values.min(), values.max()))
    )
    return float(np.nan_to_num(high - low).mean())


class _Averages:
    """Each effect is a vector: the effect itself, then its gradient by the coefficients."""

    def __init__(self, model: Model, loans: Loans) -> None:
        self._model, self._layout = model, model.record.layout
        self._actual = model.prediction(loans.frame, extrapolating=True)
        self._rows = self._actual.rows
        weights = loans.row_weights
        self._shares = weights / weights.sum()
        nodes = {node.source: node for variable in self._layout.variables for node in variable.walk()}
        self._values = {source: self._rows.unbounded_value(node) for source, node in nodes.items()}
        self._names = [node for node in nodes.values() if isinstance(node, Name)]

    def slopes(self) -> Iterator[tuple[str, Floats]]:
        # Steps, as from cut(), woe() or a comparison, are held still: they have their own level changes.
        steps = {source: value for source, value in self._values.items() if as_factor(value) or self._steps(source)}
        sloped = (part.node for part in self._layout.parts if part.node.source not in steps)
        smooth = {column for node in sloped for column in node.columns()}
        for name in self._names:
            if name.column in smooth and name.source not in steps:
                x = self._values[name.source]
                sizes = np.abs(self._rows.value(name))
                step = _RELATIVE_STEP * np.maximum(sizes, 1e-3 * sizes.mean() or 1.0)
                moved = [steps | {name.source: x + move} for move in (step, -step)]
                up, down = self._totals(name.source, moved, self._shares / (2 * step))
                yield r_name(name.column), up - down

    def level_changes(self, in_words: bool) -> Iterator[tuple[str, Floats]]:
        for part in self._layout.parts:
            source, size = part.node.source, len(self._rows)
            settings = {level: self._at_level(source, code) for code, level in enumerate(part.levels or ())}
            settings |= {f" {label}": np.full(size, value) for label, value in self._steps(source).items()}
            totals = list(self._totals(source, [{source: value} for value in settings.values()], self._shares))
            for level, total in zip(list(settings)[1:], totals[1:], strict=True):
                wording = f"{part.label}: {level.strip()}, against {next(iter(settings)).strip()}"
                yield wording if in_words else part.label + level, total - totals[0]

    def _steps(self, source: str) -> dict[str, float]:
        term = self._model.record.encoding.learned.get(source)
        return term.steps() if term else {}

    def _at_level(self, source: str, code: int) -> Value:
        value = self._values[source]
        if isinstance(value, Factor):
            return Factor(np.broadcast_to(np.int32(code), len(self._rows)), value.levels)
        return np.full(len(self._rows), bool(code))

    def _totals(self, moved: str, suppositions: list[dict[str, Value]], shares: Floats) -> Iterator[Floats]:
        """Had some expressions other values. Only the terms that are made from the source `moved` are built again.

        NaN if the supposed rows leave what the model knows, as an unseen combination does.
        """
        layout, link = self._layout, self._model.link

        def moves(part: Part) -> bool:
            return any(node.source == moved for node in part.node.walk())

        terms = [(term, span) for term, span in layout.placed_terms if any(map(moves, term.parts))]
        some = Layout(
            intercept=False, terms=tuple(term for term, _ in terms), offsets=tuple(filter(moves, layout.offsets))
        )
        columns = [column for _, span in terms for column in range(span.start, span.stop)]
        beta = self._model.beta[columns]
        rest = self._actual.eta - predict_rows(some, beta, link, self._rows).eta
        for values in suppositions:
            supposed = predict_rows(some, beta, link, self._rows.supposing(values))
            amounts = shares * link.density(eta := rest + supposed.eta)
            gradient = self._actual.design.totals(amounts)
            gradient[columns] = supposed.design.totals(amounts)
            yield np.append(shares @ link.probability(eta), gradient)
