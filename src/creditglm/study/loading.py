"""Read a study file."""

from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from creditglm.errors import StudyError
from creditglm.study.schema import FORMAT_VERSION, Study
from creditglm.study.validation import validated

MOST_BYTES = 1_000_000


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
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = (
            f"is not valid YAML at line {mark.line + 1}: {error.problem}. Indent with spaces, give each key "
            'once, and put quotes around a value that has ": " in it or starts with a symbol.'
        )
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        cause = f"is not valid YAML: {str(error).splitlines()[0]}. Correct it."
    raise StudyError(f"{path} {cause}")
