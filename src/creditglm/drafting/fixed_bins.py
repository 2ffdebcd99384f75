"""Write a model's terms and bins back into its study, where a modeller can adjust them or keep them fixed."""

import io
import os
from functools import reduce
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString

from creditglm.data.labels import BLANK, OTHER
from creditglm.features.layout import Part
from creditglm.features.terms.woe import WoeOfLevels, WoeOfNumbers
from creditglm.formula.tree import Call, Name, Node, in_formula, quoted_text
from creditglm.models.record import ModelRecord
from creditglm.study.options import Search
from creditglm.study.schema import Study

_PATHS = ("data", "target.history.data", "split.test_data", "monitoring.data", "monitoring.history", "suite")


def study_with_fixed_bins(study: Study, record: ModelRecord, formula_name: str, folder: Path) -> str:
    """The study as it stands, with this model's formula in place of all others, for a file in `folder`."""
    yaml, text = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 120
    content = yaml.load(study.file.read_text(encoding="utf-8-sig"))
    content.fa.set_block_style()
    formula: object = LiteralScalarString(fixed_formula(record) + "\n")
    if (spec := study.formulas.get(formula_name)) and spec.penalty:
        formula = CommentedMap(spec.model_dump(exclude_unset=True, exclude=set(Search.model_fields)), formula=formula)
    content["formulas"], content["links"] = CommentedMap({formula_name: formula}), CommentedSeq([record.link])
    content["links"].fa.set_flow_style()
    for *sections, key in (path.split(".") for path in _PATHS):
        section = reduce(lambda outer, name: outer.get(name) or {}, sections, content)
        _rebase(section, key, study.file.parent, folder)
    yaml.dump(content, text)
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def fixed_formula(record: ModelRecord) -> str:
    """A term a line. Each woe() has its bins written out, and nothing is left to select."""
    layout = record.layout
    terms = [":".join(_part_text(part, record) for part in term.parts) for term in layout.terms]
    terms = [*([] if layout.intercept else ["0"]), *terms, *(_text(part.node) for part in layout.offsets)]
    target = record.outcome.definition.target if record.outcome.definition else record.outcome
    return f"{in_formula(target.column)} ~ " + ("\n+ ".join(terms) or "1")


def _part_text(part: Part, record: ModelRecord) -> str:
    term, node = record.encoding.learned.get(part.expression), part.node
    if not (isinstance(node, Call) and isinstance(term, WoeOfLevels | WoeOfNumbers)):
        return _text(node)
    first = node.arguments[0]
    if isinstance(term, WoeOfNumbers):
        settings = [_numbers(term.edges) if term.edges else "max_bins = 1, monotone = TRUE"]
        settings += [f"special = {_numbers(term.special)}"] if term.special else []
    else:
        settings = _groups(term, first, record)
    return f"woe({', '.join([_text(first), *settings])})"


def _groups(term: WoeOfLevels, argument: Node, record: ModelRecord) -> list[str]:
    groups = [[level for level, own in term.groups.items() if own == place] for place in range(len(term.bins))]
    coding = record.encoding.columns[argument.column] if isinstance(argument, Name) else None
    if coding and coding.kind == "categorical" and coding.rare_labels and OTHER not in term.groups:
        groups[term.groups[coding.pooled_as]].append(OTHER)  # the rare labels count as that level today
    listed = [f"c({', '.join(map(quoted_text, group))})" for group in groups if group != [BLANK]]
    return [f"groups = list({', '.join(listed)})"] if listed else []


def _numbers(numbers: list[float]) -> str:
    return f"c({', '.join(repr(number).removesuffix('.0') for number in numbers)})"


def _text(node: Node) -> str:
    return node.text(lambda name: in_formula(name.column))


def _rebase(section: object, key: str, before: Path, now: Path) -> None:
    """A relative path is read from the study's folder."""
    value = section.get(key) if isinstance(section, dict) else None
    if isinstance(value, dict):
        _rebase(value, "path", before, now)
    elif isinstance(section, dict) and isinstance(value, str) and now.resolve() != before.resolve():
        is_relative = "://" not in value and not Path(value).expanduser().is_absolute()
        section[key] = os.path.relpath(before / value, now) if is_relative else value
