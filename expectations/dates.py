"""Named expectations on a column of dates. Great Expectations users write some for dates, and some for their text."""

import re
from typing import Any

import pandas as pd

from creditglm.names import squeezed

_ON_ORDER = re.compile("values?tobebetween|mintobe|maxtobe|meantobe|mediantobe|increasing|decreasing")
_ON_TEXT = re.compile("regex|length|strftime|dateutil|like|unique|set$")


def on_dates(
    kind: str, kwargs: dict[str, Any], dates: pd.Series, written: pd.Categorical | None
) -> tuple[dict[str, Any], pd.Series | None]:
    """The kwargs in the column's terms, and the column as its file spells it if the expectation is about that."""
    if _ON_ORDER.search(squeezed(kind)):
        bounds = {key: _moment(kwargs[key]) for key in {"min_value", "max_value"} & set(kwargs)}
        return kwargs | {key: moment.to_pydatetime() for key, moment in bounds.items() if pd.notna(moment)}, None
    if not _ON_TEXT.search(squeezed(kind)):
        return kwargs, None
    if written is None:
        text = dates.dt.strftime("%Y-%m-%d")
    else:
        text = pd.Series(written.take(dates.index.to_numpy()), dates.index).astype("str").where(dates.notna())
    if isinstance(values := kwargs.get("value_set"), list):
        spellings = pd.Series(dates.to_numpy(), text.to_numpy()).dropna()
        spellings = spellings[~spellings.index.duplicated()]
        kwargs = kwargs | {"value_set": [text for value in values for text in _spelled(value, spellings)]}
    return dict(kwargs), text


def _moment(value: object) -> pd.Timestamp:
    return pd.to_datetime(str(value), format="ISO8601", errors="coerce")


def _spelled(value: object, dates_by_spelling: pd.Series) -> list[str]:
    """A value stands for itself if the file has it so, and otherwise for each way that the file writes that day."""
    if str(value) in dates_by_spelling.index:
        return [str(value)]
    return dates_by_spelling.index[dates_by_spelling == _moment(value)].tolist() or [str(value)]
