"""Judge a figure against its threshold. It fails only if its miss is both material and beyond chance."""

from collections.abc import Iterable
from typing import Literal

Result = Literal["passed", "failed", "not assessed"]
LEAST_OF_EACH_OUTCOME = 10  # with fewer bad or good loans, even a figure that is on target shows nothing


def judged(is_material: bool, is_beyond_chance: bool) -> Result:
    """Return the result of one check. A material miss that chance could explain is no evidence either way."""
    if not is_material:
        return "passed"
    return "failed" if is_beyond_chance else "not assessed"


def worst_of(results: Iterable[Result]) -> Result:
    """Return the result of several checks together. It passes only if there are some, and all of them pass."""
    found = set(results)
    return "failed" if "failed" in found else "passed" if found == {"passed"} else "not assessed"
