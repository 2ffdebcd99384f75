"""What a cluster costs: whole runs, embedded and on the tests' two workers, which share this machine's cores."""

import json
import tempfile
import time
from pathlib import Path

import sqlalchemy

from benchmarks.book import FORMULAS, loan_book
from benchmarks.timing import timed_command
from benchmarks.whole_runs import CREDITGLM
from team import Team, team_servers

_FIT_SECONDS = """
select sum(extract(epoch from timestamp) * case dagster_event_type when 'STEP_SUCCESS' then 1 else -1 end)
from event_logs where step_key like :steps and dagster_event_type in ('STEP_START', 'STEP_SUCCESS')
"""


def compare(team: Team, rows: int, copies: int) -> str:
    (folder := team.folder / (name := f"book{rows}x{copies}")).mkdir()
    loan_book(rows).to_parquet(folder / "book.parquet")
    formulas = {f"{key}{copy}": formula for key, formula in FORMULAS.items() for copy in range(copies)}
    study = {"name": name, "data": "book.parquet", "target": {"column": "default", "event": 1}, "formulas": formulas}
    (folder / "study.yaml").write_text(json.dumps(study))

    embedded = timed_command([*CREDITGLM, "run", "study.yaml", "--json"], folder)
    started = time.perf_counter()
    output, _ = team.command(folder, "run", "study.yaml", "--json").communicate()
    seconds = time.perf_counter() - started
    if json.loads(output)["winner"] != json.loads(embedded.result)["winner"]:
        raise AssertionError("The two runs disagree.")
    with sqlalchemy.create_engine(f"{team.database}/dagster").connect() as connection:
        fits = connection.scalar(sqlalchemy.text(_FIT_SECONDS), {"steps": f"{name}__fit%"})
    return f"| {rows:,} | {3 * len(formulas)} | {embedded.seconds:.0f} s | {seconds:.0f} s | {fits:.0f} s |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, team_servers(Path(scratch)) as servers:
        compare(servers, 2_000, 1)  # the workers' imports
        print("| rows | variants | embedded | cluster | worker time in fit steps |\n|---|---|---|---|---|")
        for size in ((100_000, 1), (1_000_000, 1), (1_000_000, 5)):
            print(compare(servers, *size), flush=True)
