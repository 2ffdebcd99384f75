"""Write the guesses about a table as a study, with a comment on each."""

import json
import re
from collections.abc import Iterator

from creditglm.data.labels import BLANK, label_of
from creditglm.data.naming import sounds_like_a_place
from creditglm.data.tables.raw import ASSUMED_ENCODING
from creditglm.drafting.guesses import Guesses
from creditglm.errors import listing
from creditglm.formula.tree import backticked
from creditglm.names import r_name
from creditglm.study.data import Source
from creditglm.study.options import ReadOptions


def draft_study(guesses: Guesses, source: Source, name: str, reading: ReadOptions) -> str:
    parts = (
        _opening(guesses, source, name),
        _reading(guesses, reading),
        _target(guesses),
        _roles(guesses),
        _formulas(guesses),
        _rules(guesses),
    )
    return "".join(f"{line}\n" for part in parts for line in part)


def _opening(guesses: Guesses, source: Source, name: str) -> Iterator[str]:
    advice = "Sort the outcomes below, and" if guesses.unsorted else "It runs as it is, but"
    numbers = list(filter(guesses.is_quantity, guesses.predictors))
    yield f"# Drafted from {guesses.rows:,} rows. {advice} read each guess."
    yield f"#   numbers: {listing(numbers, 12) or 'none'}"
    yield f"#   categories: {listing((one for one in guesses.predictors if one not in numbers), 12) or 'none'}"
    yield f"name: {_yaml(name)}"
    sheet = f"{{path: {_yaml(source.path)}, sheet: {_yaml(source.sheet)}}}"
    yield f"data: {sheet if source.sheet else _yaml(source.path)}"


def _reading(guesses: Guesses, reading: ReadOptions) -> Iterator[str]:
    given = reading.model_dump(exclude_defaults=True)
    if given or guesses.encoding_is_assumed:
        yield "read:"
    yield from (f"  {key}: {json.dumps(value)}" for key, value in given.items())
    if guesses.encoding_is_assumed:
        yield f"  encoding: {ASSUMED_ENCODING}  # assumed; if letters are garbled, name its code page, such as cp1250"


def _target(guesses: Guesses) -> Iterator[str]:
    target = guesses.target
    yield "target:"
    yield f"  column: {_yaml(target.column)}"
    for key in ("event", "non_event", "exclude"):
        if labels := list(getattr(target, key)):
            remark = "  # rows with no outcome yet" if labels == [BLANK] else ""
            yield f"  {key}: {_yaml(labels[0] if len(labels) == 1 else labels)}{remark}"
    yield f"  event_is: {target.event_is}  # bad if the event is a default, good if it is repayment"
    if guesses.unsorted:
        yield f"  # Sort these into event, non_event and exclude: {listing(map(_yaml, guesses.unsorted), 12)}"


def _roles(guesses: Guesses) -> Iterator[str]:
    if guesses.id:
        yield f"id: {_yaml(guesses.id)}"
    if date := guesses.date:
        yield f"date: {_yaml(date)}  # to test on the latest loans, add split: {{date: {_yaml(date)}}}"
    if guesses.coded:
        yield f"categorical: {_yaml(guesses.coded)}  # numbers that look like codes"
    if rows := guesses.pool_below():
        yield f"pool_below: {rows}  # a level with fewer rows has too few of the rarer outcome to judge"
    if guesses.prohibited:
        yield f"prohibited: {_yaml(guesses.prohibited)}"
    yield "# Prohibited columns are guessed from their names alone. Check every column against your own law, age too."
    if places := list(filter(sounds_like_a_place, guesses.predictors)):
        yield f"# Places can stand in for them: {listing(places)}"


def _formulas(guesses: Guesses) -> Iterator[str]:
    def formula(terms: list[str]) -> str:
        return f"{_in_formula(guesses.target.column)} ~ {' + '.join(terms)}"

    def line(name: str, terms: list[str]) -> str:
        text = formula(terms)
        return f"  {name}: {text if re.fullmatch(r'[A-Za-z0-9_ .,~+()]+', text) else _yaml(text)}"

    yield "formulas:  # every column here must be known when the loan is decided"
    yield from (f"  # Left out: {name} ({why})" for name, why in guesses.left_out.items())
    if strongest := guesses.strongest():
        yield line("small", list(map(_in_formula, strongest)))
    plain = list(map(_in_formula, guesses.predictors))
    if guesses.needs_a_penalty:
        yield "  full:  # penalised, since there are too few of the rarer outcome for so many coefficients"
        yield from (f"  {line('formula', plain)}", "    penalty: l2", "    C: 0.05", "    standardize: true")
        return
    yield line("full", plain)
    shaped = [guesses.shape(name).format(_in_formula(name)) for name in guesses.predictors]
    if shaped != plain:
        yield line("shaped", shaped)


def _rules(guesses: Guesses) -> Iterator[str]:
    if rules := {name: rule for name in guesses.predictors if (rule := guesses.rule(name))}:
        yield "expect:  # on_fail is fail (the default), warn, drop or blank"
    for name, rule in rules.items():
        yield f"  {_yaml(name)}: {{{', '.join(f'{key}: {_yaml(value)}' for key, value in rule.items())}}}"


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, int | float):
        return label_of(value)
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", str(value)) and str(value).lower() not in ("true", "false", "null")
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def _in_formula(header: str) -> str:
    return header if r_name(header) == header else backticked(header)
