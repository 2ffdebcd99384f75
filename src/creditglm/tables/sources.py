"""From a study's source to raw rows, a batch at a time."""

import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.dataset

from creditglm.errors import DataError, suggestion
from creditglm.study.data import Source
from creditglm.study.options import Reading
from creditglm.tables.delimited import read_delimited
from creditglm.tables.raw import MOST_COLUMNS, RawRows, refuse_above

_BATCH_ROWS = 262_144
_PARQUET = (".parquet", ".pq")
_FOLDER_CURE = "A folder must hold Parquet files only; for others use a glob, such as *.csv."
_NOT_READ = (".xls", ".ods", ".json", ".jsonl", ".sas7bdat", ".dta", ".sav", ".rds", ".pkl", ".pdf", ".yaml")


class FolderPart(Source):
    """One file of the Parquet folder at `path`, with the columns that the folder's names add to it."""

    part: str


@dataclass(frozen=True)
class DataFile:
    system: fsspec.AbstractFileSystem
    path: str
    is_folder: bool

    @property
    def name(self) -> str:
        """Without the rest of a URL, which can hold a token."""
        return PurePosixPath(self.path.partition("?")[0]).name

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
    if "://" in source.path:
        return _remote_files(source.path)
    given = Path(source.path).expanduser()
    path, start = folder / given, Path(given.anchor) if given.is_absolute() else folder
    matches = [path] if path.exists() else sorted(start.glob(str(given.relative_to(given.anchor))))
    matches = [match for match in matches if match == path or not match.name.startswith((".", "~$"))]
    if not matches:
        neighbours = [file.name for file in path.parent.glob("[!.]*")]
        hint = suggestion(path.name, neighbours) if neighbours else "Check the path."
        raise DataError(f"There is no file {path}. {hint}")
    return [DataFile(fsspec.filesystem("file"), str(match), match.is_dir()) for match in matches]


def refuse_overwriting(output: Path, sources: Iterable[Source], folder: Path) -> None:
    local = (source for source in sources if "://" not in (source.path or "://"))
    if output.exists() and any(output.samefile(file.path) for source in local for file in data_files(source, folder)):
        raise DataError(f"{output} is the data itself. Name another output file.")


def raw_rows(source: Source, folder: Path, reading: Reading) -> Iterator[RawRows]:
    if source.query is not None and source.url_env is not None:
        from creditglm.tables.database import read_query

        yield from read_query(source.query, source.url_env)
    for file in data_files(source, folder):
        try:
            yield from _read_file(file, source, reading)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException) as error:
            cause = getattr(error, "strerror", None) or "it is damaged, cut short, or not what its name says"
            cure = _FOLDER_CURE if file.is_folder else "Check the file, or export it again."
            raise DataError(f"{file.name} cannot be read: {cause}. {cure}") from None


def _remote_files(url: str) -> list[DataFile]:
    try:
        system, path = fsspec.url_to_fs(url, use_listings_cache=False)  # a sensor must see changes
        paths = [path] if system.exists(path) else sorted(system.glob(path))
        files = [
            DataFile(system, one, PurePosixPath(one).suffix in ("", *_PARQUET) and system.isdir(one)) for one in paths
        ]
        cause = "there is no file there, or no access to it"
    except ImportError as error:
        files, cause = [], str(error).rstrip(".")
    except (OSError, ValueError) as error:
        files, cause = [], f"it gave {type(error).__name__}"
    if not files:
        raise DataError(f"The {url.partition('://')[0]} URL of the data cannot be opened: {cause}. Check the URL.")
    return files


def _read_file(file: DataFile, source: Source, reading: Reading) -> Iterator[RawRows]:
    suffix = PurePosixPath(file.name).suffix.lower()
    if suffix in _NOT_READ:
        raise DataError(f"{file.name} is not a kind of file that can be read. Save it as CSV, xlsx or Parquet.")
    if file.is_folder or suffix in _PARQUET:
        yield from _read_parquet(file, source.part if isinstance(source, FolderPart) else None)
    elif suffix in (".xlsx", ".xlsm"):
        from creditglm.tables.spreadsheet import read_spreadsheet

        yield read_spreadsheet(file.system.cat_file(file.path), file.name, source.sheet)
    else:
        compression = fsspec.utils.infer_compression(file.name.lower())
        opened = fsspec.core.OpenFile(file.system, file.path, compression=compression)
        yield from read_delimited(lambda: opened, file.name, reading)


def parquet_parts(path: str) -> list[FolderPart]:
    [folder, *others] = data_files(Source(path=path), Path())
    if others or not folder.is_folder:
        raise DataError(f"{folder.name} is not a folder of Parquet files. Score it into one file.")
    return [FolderPart(path=path, part=part) for part in _dataset(folder).files]


def _dataset(file: DataFile) -> pyarrow.dataset.Dataset:
    system = None if isinstance(file.system, fsspec.implementations.local.LocalFileSystem) else file.system
    dataset = pyarrow.dataset.dataset(file.path, format="parquet", filesystem=system, partitioning="hive")
    if not dataset.files:
        raise DataError(f"The folder {file.name} has no files. {_FOLDER_CURE}")
    refuse_above(MOST_COLUMNS, len(dataset.schema), "columns", file.name)
    return dataset


def _read_parquet(file: DataFile, only: str | None) -> Iterator[RawRows]:
    dataset, count = _dataset(file), 0
    name = file.name if only is None else PurePosixPath(only).name
    yield RawRows(name, dataset.schema.empty_table(), np.arange(0))
    columns = set(next(dataset.get_fragments()).physical_schema.names)
    for fragment in (fragment for fragment in dataset.get_fragments() if only in (None, fragment.path)):
        if set(fragment.physical_schema.names) != columns:
            raise DataError(f"The files in {file.name} have different columns. Give them all the same ones.")
        for batch in fragment.to_batches(dataset.schema, batch_size=_BATCH_ROWS, batch_readahead=1):
            yield RawRows(name, pa.Table.from_batches([batch]), np.arange(len(batch)) + count + 1)
            count += len(batch)
