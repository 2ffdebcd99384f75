"""A variant in a terminal, a section at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pandas as pd

from creditglm.errors import CreditGLMError, listing
from creditglm.models.fitted import FittedModel
from creditglm.models.model import Model
from creditglm.report.cells import text_table


def stored_sections(model: Model) -> Iterator[str]:
    """What the model's file alone can tell."""
    yield model.summary()
    if model.record.selection:
        yield "\nSelection:\n" + text_table(model.selection_table(), words=["why_not"])
    for name, bins in model.woe_tables().items():
        yield section(f"Bins of {name}, information value {bins['iv'].sum():.3f}", bins.copy)
    for label, effects in model.smooth_tables().items():
        yield section(f"Effect of {label}", effects.round(3).copy)
    if model.record.whole_points:
        yield section("Points", lambda: model.points_table().set_index("term")[["bin", "points"]])
    if not model.record.smooths:
        yield section("Variance inflation", model.vif)


def row_sections(
    model: FittedModel, tabulated: Sequence[str], test_rows: pd.DataFrame, group: Sequence[str]
) -> Iterator[str]:
    """Without `tabulated`, every category gets a cross-table."""
    if group:
        yield section(f"Standard errors clustered by {listing(group)}", partial(model.clustered_table, group))
    if not model.record.smooths:
        yield section("Likelihood-ratio test of each term", model.term_tests)
        yield section("Average marginal effects", model.marginal_effects)
    categories = [name for name, coding in model.record.encoding.columns.items() if coding.kind == "categorical"]
    for column in tabulated or categories:
        yield section(f"Outcomes by {column}", partial(model.cross_table, column))
    if len(test_rows) and not model.record.smooths:
        numbered = test_rows.rename(index=lambda place: place + 1).rename_axis("data row")
        yield section("Test rows with 95% intervals", partial(model.predict_interval, numbered))


def section(title: str, make: Callable[[], pd.DataFrame]) -> str:
    try:
        return f"\n{title}:\n{text_table(make())}"
    except CreditGLMError as error:
        return f"\n{title}:\n{error}"
