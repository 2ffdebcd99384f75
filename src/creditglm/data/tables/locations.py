"""From a study's source to the files that it names."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import fsspec

from creditglm.errors import DataError, suggestion
from creditglm.study.data import Source

PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class DataFile:
    system: fsspec.AbstractFileSystem
    path: str
    is_folder: bool
    label: str = ""  # for messages, where the last part of the path would not tell it from the others

    @property
    def base_name(self) -> str:
        """Without the rest of a URL, which can hold a token."""
        return PurePosixPath(self.path.partition("?")[0]).name

    @property
    def name(self) -> str:
        return self.label or self.base_name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.base_name).suffix.lower()

    def states(self) -> list[tuple[str, int, str]]:
        """The name, size and version of each file in it."""
        paths = self.system.find(self.path) if self.is_folder else [self.path]
        stamps = ("mtime", "LastModified", "ETag", "updated", "last_modified", "created")
        infos = [self.system.info(path) for path in sorted(paths)]
        return [
            (PurePosixPath(info["name"]).name, info["size"] or 0, str(next(filter(None, map(info.get, stamps)), "")))
            for info in infos
        ]


def data_files(source: Source, folder: Path) -> list[DataFile]:
    """A query has none."""
    if source.path is None:
        return []
    files = _remote_files(source.path) if "://" in source.path else _local_files(source.path, folder)
    if max(Counter(file.name for file in files).values()) == 1:
        return files
    parts = [PurePosixPath(file.path.partition("?")[0]).parts for file in files]
    shared = next(place for place, steps in enumerate(zip(*parts, strict=False)) if len(set(steps)) > 1)
    return [replace(file, label="/".join(own[shared:])) for file, own in zip(files, parts, strict=True)]


def states_of(source: Source, folder: Path) -> list[object]:
    """They change when a file does, and cost no reading."""
    return [file.states() for file in data_files(source, folder)]


def _local_files(pattern: str, folder: Path) -> list[DataFile]:
    given = Path(pattern).expanduser()
    path, start = folder / given, Path(given.anchor) if given.is_absolute() else folder
    if path.exists():
        return [DataFile(fsspec.filesystem("file"), path.as_posix(), path.is_dir())]
    found = sorted(start.glob(str(given.relative_to(given.anchor))))
    hidden = {step for step in path.parts if step.startswith(".")}  # which the pattern itself goes through
    matches = [match for match in found if not any(step.startswith((".", "~$")) for step in set(match.parts) - hidden)]
    if not matches:
        neighbours = [file.name for file in path.parent.glob("[!.]*")]
        hint = suggestion(path.name, neighbours) if neighbours else "Check the path."
        raise DataError(f"There is no file {path}. {hint}")
    return [DataFile(fsspec.filesystem("file"), match.as_posix(), match.is_dir()) for match in matches]


def _remote_files(url: str) -> list[DataFile]:
    try:
        system, path = fsspec.url_to_fs(url, use_listings_cache=False)  # a sensor must see changes
        paths = [path] if system.exists(path) else sorted(system.glob(path))
        files = [
            DataFile(system, one, PurePosixPath(one).suffix in ("", *PARQUET) and system.isdir(one)) for one in paths
        ]
        cause = "there is no file there, or no access to it"
    except ImportError as error:
        files, cause = [], str(error).rstrip(".")
    except Exception as error:  # each storage library has errors of its own, and their texts can hold the URL
        files, cause = [], f"it gave {type(error).__name__}"
    if not files:
        raise DataError(
            f"The {url.partition('://')[0]} URL of the data cannot be opened: {cause}. "
            "Check the URL, the credentials in the environment, and that the service is running."
        )
    return files
