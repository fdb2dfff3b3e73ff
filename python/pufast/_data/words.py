"""Free text: how it is told from categories, split into words, and weighted as in TF-IDF."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from pufast._data.cells import TEXT, Cells
from pufast._utils.typing import Csr, Floats

MOST_WORDS = 50_000
_FEWEST_ROWS = 2  # a word of one row can tell nothing of another
_PROSE_WORDS, _PROSE_RARE, _COMMON, _LOOKED_AT = 3, 0.2, 5, 500
_SENTENCES, _SENTENCE_WORDS = 100, 8  # so many values of this length are prose, even if they recur

# Model files hold the words, so a change to how they are split needs a new field there.
# Thai and Lao, Tibetan, Burmese, Khmer, kana and Chinese characters are written without spaces.
_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# The vowel signs and accents that belong to a word, though they are no letters.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(f"[\\w{_MARKS}]+|[!?%$£¥€\u2600-\u27bf\U0001f300-\U0001faff]")
_LETTER = re.compile(r"[^\W\d_]")


def split(text: str) -> list[str]:
    """The words, in lower case. Without spaces, each character and each pair of them is one."""
    if text.isascii():
        return _WORD.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold()
    words = _WORD.findall(_RUN.sub(" ", text))
    for run in _RUN.findall(text):
        words += [*run, *map(str.__add__, run, run[1:])]
    return words


def _word_count(text: str) -> float:
    spaced = sum(_LETTER.search(part) is not None for part in _RUN.sub(" ", text).split())
    return spaced + sum(map(len, _RUN.findall(text))) / 2


def _rows_of_each(cells: Cells, repeats: Floats | None) -> Floats:
    return np.bincount(cells.values + 1, repeats, len(cells.distinct or ()) + 1)[1:].astype(float)


def is_prose(cells: Cells, repeats: Floats | None) -> bool:
    """Whether many cells are too rare to be categories, and those hold several words."""
    if cells.kind is not None or not cells.distinct:
        return False
    rows = _rows_of_each(cells, repeats)
    rare, least = np.flatnonzero(rows < max(_COMMON, rows.sum() / 5000)), _PROSE_WORDS
    if rows[rare].sum() < _PROSE_RARE * rows.sum():
        rare, least = np.flatnonzero(rows), _SENTENCE_WORDS
        if len(rare) < _SENTENCES:
            return False
    some = (cells.distinct[at] for at in rare[:: 1 + len(rare) // _LOOKED_AT])
    return bool(np.mean([_word_count(_as_text(value)) for value in some]) >= least)


def _as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def documents_of(cells: Cells) -> list[str]:
    """Each distinct one, and last an empty one, at the position -1 of a missing cell."""
    return [*map(_as_text, cells.distinct or ()), ""]


@dataclass(frozen=True)
class Words:
    """The vocabulary of one column."""

    names: tuple[str, ...]
    rarity: Floats
    """Each word's inverse document frequency."""

    @classmethod
    def learn(cls, cells: Cells, repeats: Floats | None) -> "tuple[Words, Cells] | None":
        """And the column as `read` gives it. None if no word recurs."""
        documents, vectorizer = documents_of(cells), CountVectorizer(analyzer=split, dtype=float)
        if not any(map(split, documents)):
            return None
        counts, rows = vectorizer.fit_transform(documents), _rows_of_each(cells, repeats)
        having = counts.sign().T @ np.append(rows, 0.0)
        commonest = np.argsort(-having, kind="stable")[:MOST_WORDS]
        kept = np.sort(commonest[having[commonest] >= _FEWEST_ROWS * (1 - 1e-9)])
        if not len(kept):
            return None
        names = tuple(vectorizer.get_feature_names_out()[kept])
        total = len(cells.values) if repeats is None else repeats.sum()
        words = cls(names, 1 + np.log((1 + total) / (1 + having[kept])))
        return words, words._weighted(cells, documents, counts[:, kept])

    def read(self, cells: Cells) -> Cells:
        documents = documents_of(cells)
        vectorizer = CountVectorizer(analyzer=split, vocabulary=self.names, dtype=float)
        return self._weighted(cells, documents, vectorizer.transform(documents))

    def _weighted(self, cells: Cells, documents: Sequence[str], counts: Csr) -> Cells:
        counts.sort_indices()
        counts.data = (1 + np.log(counts.data)) * self.rarity[counts.indices]
        lengths = np.array([*map(len, documents)], float)[cells.values]
        return Cells(TEXT, lengths, words=normalize(counts, copy=False)[cells.values])
