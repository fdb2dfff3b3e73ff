"""One category under several spellings: Oslo, OSLO and "Oslo."."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pufast._cli.tables.cells import ArrowColumn, TextCells
from pufast._cli.tables.messages import notify, quoted

_FEW = 200


def _gist(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def list_categories(name: str, columns: Sequence[ArrowColumn], *, exact: bool) -> list[str] | None:
    """Each category in its commonest spelling, or None if there are many."""
    cells = TextCells.stacked(columns)
    levels = cells.categories()
    if len(levels.dictionary) > _FEW:
        return None
    counts = np.bincount(np.array(levels.indices.fill_null(-1)) + 1, cells.counts)[1:]
    kept: dict[str, str] = {}
    merged = ""
    for _, level in sorted(zip(-counts, levels.dictionary.to_pylist(), strict=True)):
        # In a code as short as Aa, the case may well carry meaning.
        usual = kept.setdefault(level if exact or len(level) < 3 else _gist(level), level)
        if usual != level and not merged:
            merged = f"{quoted(level)} is read as {quoted(usual)}"
    if merged:
        notify(
            f"Column {quoted(name)} spells some categories in several ways: {merged}. To keep "
            "them apart, give it to --categorical."
        )
    return sorted(kept.values())


def respelled(levels: pd.Categorical, known: Sequence[str]) -> pd.Categorical:
    """With each value that can only be one of the known categories spelled as that is."""
    by_gist: dict[str, list[str]] = {}
    for level in known:
        by_gist.setdefault(_gist(level), []).append(level)

    def usual(level: str) -> str:
        like = by_gist.get(_gist(level), [])
        return like[0] if len(like) == 1 else level

    codes, names = pd.factorize(np.array([*map(usual, levels.categories)], object))
    return pd.Categorical.from_codes(np.append(codes, -1)[levels.codes], pd.Index(names, object))
