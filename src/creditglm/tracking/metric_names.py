"""Names for coefficients that MLflow accepts as metric keys."""

import hashlib
import re

from creditglm.encoding.contrasts import INTERCEPT

_WORDS = {"<=": " le ", ">=": " ge ", "<": " lt ", ">": " gt ", "+": " plus ", "&": " and ", ":": " by "}
_SAFE = re.compile(r"\w[\w .-]{0,179}", re.ASCII)


def coefficient_key(term: str) -> str:
    """A name that had to change ends in a hash of the true one: no two collide, in any run."""
    if term == INTERCEPT:
        return "coef/Intercept"
    if _SAFE.fullmatch(term) and term != "Intercept" and not re.search(r" [0-9a-f]{6}$", term):
        return f"coef/{term}"
    worded = re.sub("|".join(map(re.escape, _WORDS)), lambda symbol: _WORDS[symbol[0]], term)
    readable = " ".join(re.sub(r"\.{2,}|[^\w.-]", " ", worded).split()).lstrip(".")[:170]
    return f"coef/{readable} {hashlib.sha256(term.encode()).hexdigest()[:6]}"
