"""The example study, with its data."""

from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from creditglm.errors import StoreError
from creditglm.files import written_whole

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_FOLDER = Path("creditglm-demo")
_STUDY = "study.yaml"
_GERMAN = {name: name for name in (_STUDY, "south_german_credit.csv", "CREDIT.md")}


def german_credit() -> pd.DataFrame:
    """The 1,000 loans of South German Credit, whose target `credit_risk` is good or bad. See CREDIT.md."""
    import pandas as pd

    with (resources.files(__name__) / "south_german_credit.csv").open("rb") as file:
        return pd.read_csv(file)


def write_example(folder: Path = DEFAULT_FOLDER, files: dict[str, str] = _GERMAN) -> Path:
    """Copy packaged files, unless they are there already, and return the study file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"The folder {folder} cannot be made: {error.strerror}. Name another.") from None
    for name, packaged in files.items():
        if not (folder / name).exists():
            with written_whole(folder / name) as draft:
                draft.write_bytes((resources.files(__name__) / packaged).read_bytes())
    return folder / _STUDY
