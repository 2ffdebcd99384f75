"""Write the guesses about a table as a study, with a comment on each."""

import io
import os
import re
import textwrap
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from creditglm.data.labels import BLANK
from creditglm.data.naming import sounds_like_a_place, sounds_open
from creditglm.data.tables.raw import ASSUMED_ENCODING
from creditglm.drafting.guesses import Guesses
from creditglm.drafting.outcomes import DraftedOutcomes
from creditglm.errors import listing
from creditglm.formula.tree import in_formula
from creditglm.study.data import AtLeast, Source
from creditglm.study.options import ReadOptions

_PAIRS, _COLUMNS_OF_A_CARD = 10, 12
_NO_OUTCOME = "rows with no outcome yet"
_START_OF_THE_WINDOW = "assumed: the day on which the loan was made, and its window starts"
_SPLIT_BY_DATE = "to test on the latest loans, name it under split.date"


def draft_study(
    guesses: Guesses, source: Source, folder: Path, reading: ReadOptions, padded: list[str], only_a_card: bool
) -> str:
    """Return the text of a study file that is to be saved in `folder`."""
    assert source.path is not None
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(source.path).name.partition(".")[0]).strip("-").lower()[:60] or "loans"
    path = _seen_from(folder, source.path)
    study = CommentedMap(name=name, data={"path": path, "sheet": source.sheet} if source.sheet else path)
    numbers = list(filter(guesses.is_quantity, guesses.predictors))
    study.yaml_set_start_comment(
        f"Drafted from a look at {guesses.rows:,} rows. "
        f"{'Sort the outcomes below, and' if guesses.outcomes.unsorted else 'It runs as it is, but'} read each guess.\n"
        f"  numbers: {listing(numbers, 12) or 'none'}\n"
        f"  categories: {listing((one for one in guesses.predictors if one not in numbers), 12) or 'none'}"
    )
    _put(study, "read", _reading(guesses, reading))
    _put(study, "target", _target(guesses.outcomes, folder))
    _put(study, "id", None if guesses.target.is_behavioural else guesses.id)
    _put(study, "date", guesses.date, _START_OF_THE_WINDOW if guesses.target.is_worked_out else _SPLIT_BY_DATE)
    _put(study, "weights", guesses.weights, "it looks like a weight")
    _put(study, "weights_are", guesses.weights_are, "sampling undoes a draw from the book; counts are observed loans")
    _put(study, "split", _split(guesses))
    _put(study, "numeric", padded, "amounts with zeros in front")
    _put(study, "categorical", guesses.coded, "numbers that look like codes")
    _put(study, "pool_below", guesses.pool_below(), "a level with fewer rows has too few of the rarer outcome to judge")
    _put(study, "prohibited", guesses.prohibited)
    _put(study, "predictors", guesses.predictors)
    study.yaml_set_comment_before_after_key("predictors", before=_notes(guesses))
    _put(study, "formulas", _formulas(guesses, only_a_card))
    _put(study, "links", ["logit"], "or add probit, cloglog and cauchit")
    _put(study, "points", {"whole": True}, "a card's bins get whole points")
    _put(study, "reason_groups", _reason_groups(guesses), "these overlap, so each set gives one decline reason")
    rules = {name: rule for name in guesses.predictors if (rule := guesses.rule(name))}
    _put(study, "expect", rules, "on_fail is fail (the default), warn, drop or blank")

    writer, text = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = None, 120  # a list or a rule is written along its line
    writer.dump(study, text)
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def _seen_from(folder: Path, path: str) -> str:
    return path if "://" in path or Path(path).is_absolute() else os.path.relpath(path, folder)


def _put(section: CommentedMap, key: str, value: object, comment: str = "") -> None:
    if value:
        section[key] = value
        if isinstance(value, CommentedMap):
            value.fa.set_block_style()
        if comment:
            section.yaml_add_eol_comment(comment, key, column=0)


def _reading(guesses: Guesses, reading: ReadOptions) -> CommentedMap:
    section = CommentedMap(reading.model_dump(mode="json", exclude_defaults=True))
    if guesses.encoding_is_assumed:
        _put(
            section, "encoding", ASSUMED_ENCODING, "assumed; if letters are garbled, name its code page, such as cp1250"
        )
    return section


def _target(outcomes: DraftedOutcomes, folder: Path) -> CommentedMap:
    target, comments = outcomes.target, outcomes.assumptions
    section = CommentedMap(column=target.column)
    for key in ("event", "non_event", "open", "exclude"):
        value = getattr(target, key)
        if isinstance(value, AtLeast):
            _put(section, key, {"at_least": int(value.at_least) if value.at_least.is_integer() else value.at_least})
        else:
            _put(section, key, value[0] if len(value) == 1 else list(value), _NO_OUTCOME * (value == (BLANK,)))
    if not target.is_worked_out:
        _put(section, "event_is", target.event_is, "bad if the event is a default, good if it is repayment")
    _put(section, "ended_on", target.ended_on)
    _put(section, "ended_on_is", target.ended_on_is != "end" and target.ended_on_is)
    if history := target.history:
        data = {"data": _seen_from(folder, history.data.path)} if history.data and history.data.path else {}
        _put(section, "history", data | history.model_dump(exclude={"data"}, exclude_unset=True))
    _put(section, "window", target.window and target.window.model_dump(exclude_defaults=True))
    if outcomes.unsorted:
        groups = "event, non_event and open" if target.ended_on else "event, non_event and exclude"
        advice = f"Sort these into {groups}: {listing(outcomes.unsorted, 12)}"
        if not target.ended_on and any(map(sounds_open, outcomes.unsorted)):
            advice += ". Open loans fit none of these. For them, add ended_on or history, with a window."
        comments = comments | {list(section)[-1]: advice}
    for key, comment in comments.items():
        section.yaml_set_comment_before_after_key(key, before=textwrap.fill(comment, 116), indent=2)
    return section


def _split(guesses: Guesses) -> CommentedMap:
    section = CommentedMap()
    if len(guesses.group) == 1:
        _put(section, "group", guesses.group[0], "it repeats, so its rows count as one borrower's and stay together")
    else:
        _put(section, "group", list(guesses.group), "rows that agree in all of these seem to be one person's")
    return section


def _reason_groups(guesses: Guesses) -> CommentedMap:
    return CommentedMap({f"{names[0]} group": names for names in guesses.reason_groups()})


def _notes(guesses: Guesses) -> str:
    lines = [
        "Prohibited columns are guessed from their names and labels. Check every column against your own law, age too."
    ]
    if places := list(filter(sounds_like_a_place, guesses.predictors)):
        lines.append(f"Places can stand in for protected characteristics: {listing(places)}")
    lines += [f"Left out: {name} ({why})" for name, why in guesses.left_out.items()]
    return "\n".join([*lines, "In a formula, . stands for these. Each must be known when the loan is decided."])


def _formulas(guesses: Guesses, only_a_card: bool) -> CommentedMap:
    section, left = CommentedMap(), in_formula(guesses.target.column)
    plain = f"{left} ~ ."
    if not only_a_card:
        section["smooth"] = f"{left} ~ s(.)"
        if len(guesses.predictors) > 1:
            pairs = CommentedMap(formula=section["smooth"], pairs=_PAIRS)
            _put(section, "pairs", pairs, "with the pairs of columns that act together")
    card = CommentedMap(formula=f"{left} ~ woe(.)", select=_COLUMNS_OF_A_CARD)
    _put(section, "card", card, "a scorecard of the best columns; keep forces some in")
    if not only_a_card and guesses.needs_a_penalty:
        full = CommentedMap(formula=plain, penalty="l2", C=0.05, standardize=True)
        _put(section, "full", full, "penalised, since there are too few of the rarer outcome for so many coefficients")
    elif not only_a_card:
        section["full"] = plain
    return section
