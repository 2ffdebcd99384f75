"""The groups of levels that a user gives to woe()."""

from creditglm.data.labels import BLANK, OTHER, Factor, label_of, match_levels
from creditglm.errors import FormulaError, suggestion
from creditglm.features.terms.base import Training
from creditglm.features.values import Value


def given_groups(groups: Value, x: Factor, training: Training) -> list[list[str]]:
    """A group that lists OTHER takes every level that none names. One with too few rows to be shown is left out."""
    if not (isinstance(groups, list) and all(isinstance(group, list) for group in groups)):
        raise FormulaError('groups must be a list, as in groups = list(c("car", "van"), c("house")).')
    known, group_of = [*x.levels, BLANK, OTHER], dict[str, int]()
    for place, group in enumerate(groups):
        typed = list(map(label_of, group))
        for label, level in zip(typed, match_levels(typed, known), strict=True):
            if level is None and label not in training.options.never_pooled:  # a fold may lack it
                raise FormulaError(f'A group names "{label}", which no training row has. {suggestion(label, x.levels)}')
            if group_of.setdefault(level or label, place) != place:
                raise FormulaError(f'"{label}" is in two groups. Keep it in one.')
    places = [group_of.get(level, None if level == BLANK else group_of.get(OTHER)) for level in x.levels]
    found = (
        [level for level, own in zip(x.levels, places, strict=True) if own == place] for place in range(len(groups))
    )
    rows = dict(zip(x.levels, training.evidence.borrowers_by_bin(x.codes, len(x.levels)), strict=True))
    return [group for group in found if sum(map(rows.__getitem__, group)) >= max(training.options.smallest_group, 1)]
