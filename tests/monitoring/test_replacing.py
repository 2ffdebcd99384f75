"""A month's record does not give way to less, unless that is asked for."""

import re

import pandas as pd

import creditglm
from support import book, cli, write_study


def test_stray_rows_and_a_look_without_outcomes_leave_a_month_alone(tmp_path):
    loans = book(6000).assign(made_on=pd.date_range("2020-01-01", periods=6000, freq="3h"))
    creditglm.run(study := write_study(tmp_path, loans[:4000], date="made_on"))
    august, september = loans[4000:5000].assign(made_on="2024-08-15"), loans[5000:].assign(made_on="2024-09-15")

    def look(rows, *options):
        rows.to_csv(tmp_path / "new.csv", index=False)
        said = cli("monitor", study, tmp_path / "new.csv", "--version", 1, "--report", tmp_path / "b.html", *options)
        return said, (tmp_path / "b.html").read_text()

    _, before = look(pd.concat([august, september]))
    totals = re.search(r"with 2,000 rows, of which [\d,]+ have outcomes", before)[0]
    for rows in (pd.concat([august[:2], september]), august.drop(columns="default")):
        said, page = look(rows)
        assert re.search(r"2024-08 had 1,000 rows on record, [\d,]+ with outcomes, and keeps them", said)
        assert totals in page
    said, page = look(august[:300], "--period", "2024-08")
    assert "They are replaced by these 300" in said
    assert "with 1,300 rows" in page
