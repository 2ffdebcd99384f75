"""From a study's source to raw rows, a batch at a time."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

import fsspec
import pyarrow as pa
from fsspec.implementations.tar import TarFileSystem
from fsspec.implementations.zip import ZipFileSystem

from creditglm.data.tables import parquet
from creditglm.data.tables.delimited import read_delimited
from creditglm.data.tables.locations import PARQUET, DataFile, data_files
from creditglm.data.tables.raw import RawRows
from creditglm.errors import DataError
from creditglm.study.data import Source
from creditglm.study.options import ReadOptions

_NOT_READ = ".ods .json .jsonl .sas7bdat .dta .sav .rds .pkl .pdf .yaml .7z .rar".split()  # noqa: SIM905
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowException)


class FolderPart(Source):
    """One file of the Parquet folder at `path`, with the columns that the folder's names add to it."""

    part: str


def raw_rows(source: Source, folder: Path, reading: ReadOptions) -> Iterator[RawRows]:
    if source.query is not None and source.url_env is not None:
        from creditglm.data.tables.database import read_query

        yield from read_query(source.query, source.url_env)
    files = _files_of(source, folder)
    if partitioned := parquet.partitions_among(files):
        with explaining_damage(partitioned[0]):
            yield from parquet.read_folder(partitioned[0], None, partitioned[1])
        return
    for file in files:
        with explaining_damage(file):
            yield from _read_archive(file, source, reading) if _is_an_archive(file) else _read(file, source, reading)


def parquet_files(source: Source, folder: Path) -> list[parquet.ParquetFile]:
    """Those with rows, and measured; but none unless the source is all Parquet, and in no archive."""
    files, found = _files_of(source, folder), []
    if not all(file.is_folder or file.suffix in PARQUET for file in files):
        return []
    partitioned = parquet.partitions_among(files)
    for file, paths in [partitioned] if partitioned else zip(files, repeat(None)):
        with explaining_damage(file):
            within = parquet.files_in(file, paths) if file.is_folder else [parquet.ParquetFile(file)]
            found += [one.measured() for one in within]
    return [one for one in found if sum(one.row_groups)]


def read_parquet_file(file: parquet.ParquetFile, rows: range) -> Iterator[RawRows]:
    with explaining_damage(file.file):
        yield from file.read(rows)


def _files_of(source: Source, folder: Path) -> list[DataFile]:
    files = data_files(source, folder)
    parquet.refuse_table_formats([file for file in files if file.is_folder or (file.suffix in PARQUET and files[1:])])
    return files


def parquet_parts(path: str) -> list[FolderPart]:
    [folder, *others] = data_files(Source(path=path), Path())
    if others or not folder.is_folder:
        raise DataError(f"{folder.name} is not a folder of Parquet files. Score it into one file.")
    parquet.refuse_table_formats([folder])
    return [FolderPart(path=path, part=part.path) for part in parquet.parts_of(folder)]


@contextmanager
def explaining_damage(file: DataFile) -> Iterator[None]:
    """Turn the errors of reading a damaged file into a `DataError` that names it."""
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or "it is damaged, cut short, or not what its name says"
        cure = parquet.FOLDER_CURE if file.is_folder else "Check the file, or export it again."
        raise DataError(f"{file.name} cannot be read: {cause}. {cure}") from None


def _read(file: DataFile, source: Source, reading: ReadOptions) -> Iterator[RawRows]:
    if file.is_folder:
        yield from parquet.read_folder(file, source.part if isinstance(source, FolderPart) else None)
    elif file.suffix in _NOT_READ or _is_an_archive(file):
        raise DataError(f"{file.name} is not a kind of file that can be read. Save it as CSV, xlsx or Parquet.")
    elif file.suffix in PARQUET:
        yield from parquet.ParquetFile(file).read()
    elif file.suffix in (".xlsx", ".xlsm", ".xls"):
        from creditglm.data.tables.spreadsheet import read_spreadsheet

        yield read_spreadsheet(file.system.cat_file(file.path), file.name, source.sheet)
    else:
        opened = fsspec.core.OpenFile(file.system, file.path, compression=_compression(file))
        yield from read_delimited(lambda: opened, file.name, reading)


def _compression(file: DataFile) -> str | None:
    return "gzip" if file.suffix == ".tgz" else fsspec.utils.infer_compression(file.base_name.lower())


def _is_an_archive(file: DataFile) -> bool:
    return not file.is_folder and file.base_name.lower().endswith(_ARCHIVES)


def _read_archive(file: DataFile, source: Source, reading: ReadOptions) -> Iterator[RawRows]:
    """Every member, as if the archive were a folder and a glob had matched them all."""
    with file.system.open(file.path) as content:
        system: fsspec.AbstractFileSystem
        if file.suffix == ".zip":
            system = ZipFileSystem(content)
            listed = [member for member in system.zip.infolist() if not member.is_dir()]
            if any(member.flag_bits & 1 for member in listed):
                raise DataError(f"{file.name} has a password. Unpack it, and name the files.")
            names = [member.filename for member in listed]
        else:
            system = TarFileSystem(content, compression=_compression(file))
            names = [member.name for member in system.tar.getmembers() if member.isfile()]
        paths = sorted(name for name in names if not parquet.holds_no_rows(name))
        if not paths or len(set(paths)) < len(paths):
            cause = "has two files of the same name" if paths else "has no files"
            raise DataError(f"{file.name} {cause}. Unpack it, and name the files.")
        if all(path.lower().endswith(PARQUET) for path in paths):
            yield from parquet.read_folder(DataFile(system, "", True, file.name), None, names)
            return
        for path in paths:
            member = DataFile(system, path, False, f"{file.name}/{path}" if paths[1:] else file.name)
            with explaining_damage(member):
                yield from _read(member, source, reading)
