"""The leaderboard in a terminal."""

import re

import pandas as pd

from creditglm.report.cells import text_table

_IN_A_TERMINAL = ["oof_auc", "test_auc", "test_ks", "aic", "cutoff", "oof_impact_ratio"]


def short_leaderboard(leaderboard: pd.DataFrame) -> pd.DataFrame:
    shown = list(dict.fromkeys([leaderboard.columns[0], "effective_parameters", *_IN_A_TERMINAL]))
    return leaderboard.filter(shown).assign(standing=standings(leaderboard))


def leaderboard_text(leaderboard: pd.DataFrame) -> str:
    table = short_leaderboard(leaderboard)
    heading, *lines = text_table(table.drop(columns="standing")).split("\n")
    lines = [f"{line.ljust(len(heading))}  {note}" for line, note in zip(lines, table["standing"], strict=True)]
    footnote = "OOF is out of fold on the training rows, and alone decides. Test rows only report."
    return "\n".join([heading, *lines, footnote])


def standings(leaderboard: pd.DataFrame) -> list[str]:
    return [
        re.split(r"\n|\. ", note)[0] + (" (Firth)" if estimator == "firth" else "")
        for note, estimator in zip(leaderboard["note"], leaderboard["estimator"], strict=True)
    ]
