"""Hand a study to workers that cannot see this machine's files."""

from pathlib import Path

from creditglm.cluster.values import RunFolder
from creditglm.data.loading import file_signature
from creditglm.data.tables.locations import data_files
from creditglm.study.data import Source
from creditglm.study.schema import Staging, Study


def stage_study(study: Study, folder: RunFolder, storage: str) -> None:
    """Local files are copied to the run's folder. URLs and queries are left for the workers to read."""
    signature = file_signature(study)
    split = study.split.model_copy(update={"test_data": _staged(study.split.test_data, study, folder, "test")})
    staged = study.model_copy(update={"data": _staged(study.data, study, folder, "data"), "split": split})
    staged = staged.with_suite(study.suite_content())
    staged._staging = Staging(signature, f"{storage}/quarantine/{study.name}.csv")
    staged._file = Path(study.file.name)  # so a worker's locks go in its own folder
    folder.save("study", staged)


def _staged(source: Source | None, study: Study, folder: RunFolder, name: str) -> Source | None:
    if source is None or source.path is None or "://" in source.path:
        return source
    for place, file in enumerate(data_files(source, study.file.parent)):
        for path in map(Path, file.system.find(file.path)):
            target = f"{folder.path}/{name}/{place:06d}/{path.relative_to(Path(file.path).parent).as_posix()}"
            folder.system.makedirs(target.rpartition("/")[0], exist_ok=True)
            folder.system.put_file(str(path), target)
    return source.model_copy(update={"path": f"{folder.url}/{name}/*/*"})
