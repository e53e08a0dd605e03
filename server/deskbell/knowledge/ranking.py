"""Scores a passage for a query: by BM25 over stems and grams, and by the share of the query's words that it has."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from deskbell.knowledge.analysis import GRAM_LETTERS, Word

K1, B = 1.2, 0.75  # BM25's usual constants
GRAMS_WEIGHT = 1.0  # of all a word's grams together, where its stem has 1
GRAMS_FOR_A_MATCH = 0.6
GOOD_SHARE = 0.4
REPEATS_FOR_PROMINENCE = 3
GRAM, PROMINENT = "#", "!"  # marks that keep these terms apart from stems


class Analysed(NamedTuple):
    """A text in a form in which terms can be counted without analysing it again."""

    stems: str  # each with a space before and after it
    letters: str

    @classmethod
    def of(cls, words: Sequence[Word]) -> "Analysed":
        return cls("".join(f" {word.stem} " for word in words), "".join(word.letters for word in words))

    def count(self, term: str) -> int:
        return self.letters.count(term[1:]) if term[0] == GRAM else self.stems.count(f" {term} ")

    def has(self, word: Word) -> bool:
        """Tell whether the text has the word in any form, as part of a compound, or split into parts."""
        if f" {word.stem} " in self.stems:
            return True
        if word.is_pair:
            return word.stem in self.letters
        if len(word.stem) < GRAM_LETTERS or not word.stem.isalpha():
            return False
        found = sum(gram in self.letters for gram in word.grams)
        return word.stem in self.letters or found >= GRAMS_FOR_A_MATCH * len(word.grams)

    def share_of(self, words: Sequence[Word]) -> float:
        """Return the share of these words that the text has."""
        found = [self.has(word) for word in words]
        # Half of all pairs straddle two words, and their absence means nothing.
        missed = sum(0.5 if word.is_pair else 1 for word, is_found in zip(words, found, strict=True) if not is_found)
        return sum(found) / (sum(found) + missed) if words else 0


def passage_terms(heading: Sequence[Word], body: Sequence[Word]) -> set[str]:
    """List the terms that a passage is indexed under.

    A stem that is in the heading or is often repeated is also listed as prominent. That tells a passage that is about a
    word from one that only mentions it.
    """
    repeats = Counter(word.stem for word in body)
    prominent = {word.stem for word in heading} | {s for s, n in repeats.items() if n >= REPEATS_FOR_PROMINENCE}
    distinct = {*heading, *body}
    grams = {gram for word in distinct for gram in word.grams}
    return {word.stem for word in distinct} | {GRAM + gram for gram in grams} | {PROMINENT + s for s in prominent}


def query_terms(words: Sequence[Word]) -> dict[str, float]:
    """List the terms to search for, each with its weight."""
    terms = {GRAM + gram: GRAMS_WEIGHT / len(word.grams) for word in words for gram in word.grams}
    return terms | {word.stem: 1 for word in words}


def rarity(passages_with_term: int, passages: int) -> float:
    """Compute BM25's inverse document frequency."""
    return math.log(1 + (passages - passages_with_term + 0.5) / (passages_with_term + 0.5))


def score(passage: Analysed, weights: Mapping[str, float], usual_length: float) -> float:
    damping = K1 * (1 - B + B * len(passage.letters) / usual_length)
    return sum(weight * n / (n + damping) for term, weight in weights.items() if (n := passage.count(term)))
