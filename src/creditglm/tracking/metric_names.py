"""Names for coefficients and columns that MLflow accepts as metric keys."""

import hashlib
import re

from creditglm.features.contrasts import INTERCEPT

_WORDS = {"<=": " le ", ">=": " ge ", "<": " lt ", ">": " gt ", "+": " plus ", "&": " and ", ":": " by "}
_SAFE = re.compile(r"\w[\w .-]{0,179}", re.ASCII)


def coefficient_key(term: str) -> str:
    return "coef/Intercept" if term == INTERCEPT else metric_key("coef", term)


def metric_key(folder: str, name: str) -> str:
    """A name that had to change ends in a hash of the true one: no two collide, in any run."""
    if _SAFE.fullmatch(name) and name != "Intercept" and not re.search(r" [0-9a-f]{6}$", name):
        return f"{folder}/{name}"
    worded = re.sub("|".join(map(re.escape, _WORDS)), lambda symbol: _WORDS[symbol[0]], name)
    readable = " ".join(re.sub(r"\.{2,}|[^\w.-]", " ", worded).split()).lstrip(".")[:170]
    return f"{folder}/{readable} {hashlib.sha256(name.encode()).hexdigest()[:6]}"
