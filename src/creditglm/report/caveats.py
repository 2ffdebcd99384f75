"""What the gates let through, and a validator should still weigh."""

from collections.abc import Iterator

import numpy as np

from creditglm.data.labels import OTHER, match_levels
from creditglm.data.splitting import Split
from creditglm.errors import counted, listing, plural
from creditglm.metrics import fairness
from creditglm.models.directions import opposed_columns, strongest_columns
from creditglm.models.record import ModelRecord
from creditglm.registry.assessment import Assessment
from creditglm.registry.champion import Champion
from creditglm.scoring.scorecard import reversed_woe_terms
from creditglm.training.analysis import Analysis
from creditglm.training.preparation import thin_support
from creditglm.training.ranking import IMPACT

_FEW_OUTCOMES = 100
_SIGNIFICANT = 0.05
_AUC_OF_A_LEAK = 0.97
_MOST_INFLATION = 10**0.5  # of a standard error; a variance inflation of ten
_LEAST_SHARE_OF_ROWS = 0.8
_MATERIALLY_FAIRER = 0.02


def caveats(assessment: Assessment, analysis: Analysis) -> Iterator[str]:
    subject, split = assessment.comparison.subject, assessment.evaluation.split
    record, bad = subject.model.record, subject.test.bad
    rarer, kind = min((subject.test.count(bad), "bad loan"), (subject.test.count(~bad), "good loan"))
    if rarer < _FEW_OUTCOMES:
        yield f"The test rows have only {counted(rarer, kind)}. Intervals are wide, and so the gates are easy to pass."
    if record.estimator in ("ml", "firth") and (thin := thin_support(subject.model.params.count(), split.train)):
        yield f"It has {thin}."
    if record.separated:
        yield f"{listing(record.separated.terms)} can predict some training rows without error, so the fit is Firth's."
    if terms := reversed_woe_terms(record):
        yield f"In {listing(terms)}, safer bins raise the PD. Points and decline reasons follow that."
    for name, bins in subject.model.woe_tables().items():
        if np.count_nonzero(bins["rows"]) == 1:
            yield f"woe({name}) has one bin, so it gives every applicant the same value and has no effect."
        elif "(-Inf, Inf]" in bins.index:
            yield f"woe({name}) has one bin for all its numbers, so only a blank or a special code has any effect."
    if analysis.inflation is not None:
        inflation = analysis.inflation["std_error_inflation"]
        if repeating := inflation.index[inflation > _MOST_INFLATION].tolist():
            yield f"Other terms nearly repeat {listing(repeating)}, so signs and decline reasons are unreliable there."
    if free := [one.label for one in record.smooths if one.direction == "none"]:
        yield (
            f'With monotone = "none", {listing(free)} may turn any number of times. '
            "Applicants who are nearly alike can then get very different PDs."
        )
    if both := _borrowers_on_both_sides(split):  # as a split by date or a test file allows
        yield f"{counted(both, 'test row')} are of borrowers seen in training, which can flatter the test AUC."
    if opposed := opposed_columns(subject.model, assessment.evaluation.prepared.final.sample):
        yield f"Beside the other columns, {listing(opposed)} moves the PD against its own default rates."
    gain = assessment.benchmark.auc_gain if assessment.benchmark else None
    if gain and gain.value > 0 and gain.p_value < _SIGNIFICANT:
        yield f"Gradient boosting on the same columns is significantly better, by {gain.value:.3f} in AUC."
    if (area := subject.metrics["test_auc"]) > _AUC_OF_A_LEAK:
        carriers = listing(strongest_columns(subject.model, split.test.frame)[:3])
        yield f"A test AUC of {area:.3f} is rare without a leak. Check when these are known: {carriers}."
    p_values = analysis.grades["jeffreys_p"].dropna()
    if low := p_values.index[p_values < _SIGNIFICANT / len(p_values)].tolist():
        yield f"More loans defaulted than chance allows in {plural('grade', len(low))} {listing(low, 10)}."
    for finding in split.data.findings:
        if finding.suspect in subject.model.columns and not finding.leak:  # a leak fails its gate
            yield finding.problem
    yield from _about_groups(assessment, analysis)
    if isinstance(assessment.champion, Champion):
        yield from _against_champion(record, assessment.champion.model.record)


def _borrowers_on_both_sides(split: Split) -> int:
    if split.train.borrowers is None or split.test.borrowers is None:
        return 0
    return int(np.isin(split.test.borrowers, split.train.borrowers).sum())


def _about_groups(assessment: Assessment, analysis: Analysis) -> Iterator[str]:
    subject, board = assessment.comparison.subject, assessment.comparison.leaderboard
    if low := fairness.groups_below(subject.by_group, fairness.FOUR_FIFTHS):
        yield f"The adverse impact ratio is under {fairness.FOUR_FIFTHS:g} for {'; '.join(low)}."
    for prohibited, table in analysis.proxies.items():
        yield from fairness.proxy_sentences(prohibited, table)
    if IMPACT in board and subject is assessment.comparison.winner:
        own, ratios = subject.metrics[IMPACT], board[IMPACT][board["p_against_winner"] >= _SIGNIFICANT].dropna()
        if len(ratios) and ratios.max() > own + _MATERIALLY_FAIRER:
            yield (
                f"{ratios.idxmax()} is within noise of the winner, and its lowest adverse impact ratio is "
                f"{ratios.max():.2f} against {own:.2f}, out of fold. creditglm register makes it a version."
            )


def _against_champion(ours: ModelRecord, theirs: ModelRecord) -> Iterator[str]:
    """Signs that the extract has changed, and not the book."""
    if ours.statistics.rows < _LEAST_SHARE_OF_ROWS * theirs.statistics.rows:
        yield f"It was trained on {ours.statistics.rows:,} rows, and the champion on {theirs.statistics.rows:,}."
    for name, now in ours.encoding.columns.items():
        before = theirs.encoding.columns.get(name)
        if now.kind == "categorical" and before and before.kind == "categorical":
            known = match_levels(now.levels, [*before.places, OTHER])
            if new := [f'"{level}"' for level, match in zip(now.levels, known, strict=True) if match is None]:
                yield f"{name} has levels that the champion never saw: {listing(new)}."
