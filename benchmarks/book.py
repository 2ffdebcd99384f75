"""A synthetic loan book whose defaults follow a known logit model: 16 predictors, 132 design columns."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

_CACHE = Path(".bench_cache").absolute()
NUMERIC = ["income", "amount", "rate", "dti", "utilisation", "age", "inquiries", "bureau_score"]
LEVELS = {"term": 3, "home": 4, "channel": 6, "grade": 7, "employment": 12, "purpose": 14, "industry": 35, "state": 50}
GRID = {
    "numeric": NUMERIC,
    "categorical": list(LEVELS),
    "small": ["rate", "dti", "bureau_score", "grade", "purpose"],
    "full": [*NUMERIC, *LEVELS],
}
FORMULAS = {name: "default ~ " + " + ".join(columns) for name, columns in GRID.items()}


def loan_book(rows: int, seed: int = 0, part: int | None = None) -> pd.DataFrame:
    """About a tenth default. Another seed gives other rows, level frequencies and effects; a `part`, other rows."""
    rng = model = np.random.default_rng(seed)
    if part is not None:
        rng = np.random.default_rng([seed, part, 1])
    book = _borrowers(rng, rows)
    risk = sum(model.normal(0, 0.3) * (x - x.mean()) / x.std() for x in book.values())
    for name, count in LEVELS.items():
        codes = rng.choice(count, rows, p=model.dirichlet([4.0] * count))
        shifts = model.normal(0, 0.25, count).take(codes)
        risk += shifts - shifts.mean()
        book[name] = pd.Categorical.from_codes(codes, [f"{name}_{code:02d}" for code in range(count)])
    made = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 1460, rows), unit="D")
    defaulted = rng.random(rows) < 1 / (1 + np.exp(2.6 - risk))
    return pd.DataFrame(
        {
            "loan_id": np.arange(rows) + rows * (part or 0),
            "originated": made.as_unit("s"),
            **book,
            "default": defaulted.astype(np.int8),
        }
    )


def book_in_files(millions: int) -> Path:
    """A folder of Parquet files of a million rows each. They are kept, and folders of several sizes share them."""
    (folder := _CACHE / f"book-{millions}m").mkdir(parents=True, exist_ok=True)

    def provide(part: int) -> None:
        if not (kept := _CACHE / f"part-{part:03d}.parquet").exists():
            loan_book(1_000_000, part=part).to_parquet(draft := kept.with_suffix(".draft"), index=False)
            draft.rename(kept)
        if not (folder / kept.name).exists():
            (folder / kept.name).hardlink_to(kept)

    with ThreadPoolExecutor() as pool:
        list(pool.map(provide, range(millions)))
    return folder


def _borrowers(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    def noise(size: float) -> np.ndarray:
        return size * rng.normal(size=rows)

    standing = noise(1)  # unobserved, and what makes the predictors move together
    columns = [
        np.round(np.exp(11 + 0.2 * standing + noise(0.5))),
        np.round(np.exp(9.2 + noise(0.6)), -1),
        np.round(np.clip(12 - 2 * standing + noise(2), 3, 35), 2),
        np.round(np.clip(rng.gamma(4, 4.5, rows) - 2 * standing, 0, 80), 2),
        np.round(rng.beta(2, 2, rows), 3),
        rng.integers(18, 76, rows),
        rng.poisson(np.exp(-0.3 * standing)),
        np.round(690 + 40 * standing + noise(25)),
    ]
    return dict(zip(NUMERIC, columns, strict=True))


def wide_book(rows: int, columns: int, seed: int = 0) -> pd.DataFrame:
    """An extract of amounts, counts and categories. They overlap, some have blanks, and one in five matters."""
    rng = np.random.default_rng(seed)
    themes, book, risk = rng.normal(size=(8, rows)), {}, np.zeros(rows)
    for place in range(columns):
        latent = 0.6 * themes[place % len(themes)] + 0.8 * rng.normal(size=rows)
        if place % 5 == 0:
            risk += rng.normal(0, 1.5 / np.sqrt(columns / 5)) * (np.tanh(latent) if place % 2 else latent)
        if place % 4 == 2:
            book[f"count_{place}"] = rng.poisson(np.exp(0.6 * latent))
        elif place % 4 == 3:
            book[f"class_{place}"] = np.array(list("DAFBEC")).take(np.digitize(latent, [-1.2, -0.5, 0, 0.5, 1.2]))
        else:
            is_blank = rng.random(rows) < (0.1 if place % 3 == 0 else 0)
            book[f"amount_{place}"] = np.where(is_blank, np.nan, np.round(np.exp(8 + 0.7 * latent)))
    return pd.DataFrame(book).assign(bad=(rng.random(rows) < 1 / (1 + np.exp(2.3 - risk))).astype(int))
