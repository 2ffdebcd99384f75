import pytest

from creditglm import workers
from creditglm.data import repeats, sides
from creditglm.data.tables import parted


@pytest.fixture
def in_parts(monkeypatch):
    """Make any table of over 100 rows a large one, of which most parts wait on disk."""

    def set_sizes(rows, sample=10**6):
        monkeypatch.setattr(parted, "MOST_ROWS_OF_ONE_PART", 100)
        monkeypatch.setattr(parted, "PART_ROWS", rows)
        monkeypatch.setattr(sides, "SAMPLE_ROWS", sample)
        monkeypatch.setattr(repeats, "ROWS_AT_A_TIME", 3 * rows)
        monkeypatch.setattr(workers, "MOST_BYTES_IN_MEMORY", 100_000)

    return set_sizes
