"""The example study, with its data."""

from importlib import resources
from pathlib import Path

from creditglm.errors import StoreError
from creditglm.workspace import written_whole

DEFAULT_FOLDER = Path("creditglm-demo")
_STUDY = "study.yaml"
_FILES = (_STUDY, "south_german_credit.csv", "CREDIT.md")


def write_example(folder: Path = DEFAULT_FOLDER) -> Path:
    """Returns the study file. Files that are there already are left as they are."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"The folder {folder} cannot be made: {error.strerror}. Name another.") from None
    for name in _FILES:
        if not (folder / name).exists():
            with written_whole(folder / name) as draft:
                draft.write_bytes((resources.files(__name__) / name).read_bytes())
    return folder / _STUDY
