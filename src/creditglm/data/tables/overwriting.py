"""No command may write over what a study is made of, or over what it is reading."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from creditglm.data.tables.locations import data_files
from creditglm.errors import DataError
from creditglm.study.data import Source
from creditglm.study.schema import Study
from creditglm.workspace import Workspace


def refuse_overwriting(output: Path, studies: Iterable[Study], inputs: Iterable[Source] = ()) -> None:
    """`inputs` are what the command reads beside the studies' own data."""
    for study in studies:
        folder = study.file.parent
        _refuse(output, study.file, "the study file")
        _refuse(output, Workspace.beside(study.file).root, "the workspace")
        if study.suite:
            _refuse(output, folder / study.suite, "the study's suite")
        for source in study.sources:
            for path in _paths_of(source, folder):
                _refuse(output, path, "the data itself")
            if _would_match(output, source, folder):
                raise DataError(
                    f"{output} would become part of the study's data, {source.path}. Name another output file."
                )
    for source in inputs:
        for path in _paths_of(source, Path()):
            _refuse(output, path, "the data itself")


def _refuse(output: Path, kept: Path, what: str) -> None:
    """Links are followed, so no other name for the same file gets past."""
    if kept.is_dir() and kept.resolve() in (output.parent.resolve() / output.name).parents:
        raise DataError(f"{output} is inside {what.removesuffix(' itself')}, {kept}. Name another output file.")
    if output.exists() and kept.exists() and output.samefile(kept):
        raise DataError(f"{output} is {what}. Name another output file.")


def _local(source: Source) -> str | None:
    path = (source.path or "://").removeprefix("file://")
    return None if "://" in path else path


def _paths_of(source: Source, folder: Path) -> Iterator[Path]:
    if source.url_env and (url := os.environ.get(source.url_env)):
        from creditglm.data.tables.database import file_of

        yield from filter(None, [file_of(url)])
    elif path := _local(source):
        with suppress(DataError):  # data that is not there cannot be lost
            yield from (Path(file.path) for file in data_files(Source(path=path), folder))


def _would_match(output: Path, source: Source, folder: Path) -> bool:
    if (path := _local(source)) is None:
        return False
    pattern = (folder / Path(path).expanduser()).resolve()
    return (output.parent.resolve() / output.name).match(str(pattern))
