"""Read a study file."""

import math
from itertools import chain
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from creditglm.errors import StudyError
from creditglm.study.schema import FORMAT_VERSION, Study
from creditglm.study.validation import validated

MOST_BYTES = 1_000_000
MOST_VALUES = 500_000  # as many as that many bytes can hold without aliases


def load_study(path: str | Path) -> Study:
    path = Path(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise StudyError(f"{path} is too large to be a study. Give the study's YAML file, not the data.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        cure = "Check the path, or draft a study with creditglm init."
        raise StudyError(f"{path} cannot be read: {error.strerror}. {cure}") from None
    except UnicodeDecodeError:
        raise StudyError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return study_from_text(text, path)


def study_from_text(text: str, path: Path) -> Study:
    """`path` is the file that it stands for."""
    content = _parsed(text, path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StudyError(
            f"{path} has study format {version}, and this creditglm reads up to {FORMAT_VERSION}. Upgrade creditglm."
        )
    study = validated(Study, content, str(path))
    study._file, study._text = path.absolute(), text
    return study


def _parsed(text: str, path: Path) -> object:
    try:
        if _values_in(YAML(typ="safe", pure=True).compose(text), {}) > MOST_VALUES:
            raise StudyError(
                f"{path} has more than {MOST_VALUES:,} values once its aliases are written out, which is the limit. "
                "Use fewer aliases within aliases."
            )
        return YAML(typ="safe", pure=True).load(text)
    except StudyError:
        raise
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = (
            f"is not valid YAML at line {mark.line + 1}: {error.problem}. Indent with spaces, give each key "
            'once, and put quotes around a value that has ": " in it or starts with a symbol.'
        )
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        cause = f"is not valid YAML: {str(error).splitlines()[0]}. Correct it."
    raise StudyError(f"{path} {cause}")


def _values_in(node: Node | None, counted: dict[int, float]) -> float:
    """Each node is visited once, however often it is referred to. One that contains itself never ends."""
    if not isinstance(node, MappingNode | SequenceNode):
        return 1 + len(getattr(node, "value", "")) // 10  # long text weighs more
    if id(node) not in counted:
        counted[id(node)] = math.inf
        children = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
        counted[id(node)] = 1 + sum(_values_in(child, counted) for child in children)
    return counted[id(node)]
