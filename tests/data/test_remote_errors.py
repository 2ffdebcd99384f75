import fsspec
from fsspec.implementations.memory import MemoryFileSystem

from support import cli


class NoCredentialsError(Exception):
    """As botocore's is, it is no OSError."""


class Locked(MemoryFileSystem):
    protocol = "locked"

    def exists(self, path, **_):
        raise NoCredentialsError(path)


def test_an_error_of_a_storage_library_gives_its_kind_and_a_cure(tmp_path):
    fsspec.register_implementation("locked", Locked, clobber=True)
    url = "locked://bucket/loans.csv?token=secret"
    refusal = cli("init", url, "--target", "default", "--event", 1, "-o", tmp_path / "study.yaml", code=1)
    assert "it gave NoCredentialsError. Check the URL, the credentials" in refusal
    assert "secret" not in refusal
