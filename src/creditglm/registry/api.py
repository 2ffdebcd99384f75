"""The champion, from Python."""

from pathlib import Path

from creditglm.registry.registry import RegisteredModel, Registry
from creditglm.store.client import Store, store_errors
from creditglm.study.loading import load_study


def load(study: str | Path, version: int | None = None) -> RegisteredModel:
    """Open a study's champion, checked against the approval record.

    Parameters
    ----------
    study : str or Path
        The study file.
    version : int, optional
        Open this version instead, approved or not.

    Returns
    -------
    Model
        Its `version` is its number.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import write_example
    >>> result = creditglm.run(study := write_example())
    >>> creditglm.load(study, version=result.registered_version).version
    1
    """
    with store_errors():
        return Registry(Store(load_study(study))).load(version)
