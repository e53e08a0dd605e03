"""Tells which passages an answer used, from the answer alone. The model need not cite, and is not believed if it does.

Each statement counts for the passage that bears it out best, if that is well enough: by its words and values, or by
its meaning, which crosses languages.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from deskbell.knowledge import analysis
from deskbell.knowledge.analysis import Word
from deskbell.knowledge.passages import without_link_targets
from deskbell.knowledge.ranking import Analysed
from deskbell.languages.guessing import guess_language
from deskbell.records.knowledge import Hit
from deskbell.runs.grounding import facts
from deskbell.runs.grounding.statements import Statement, without_yes_or_no, yes_or_no

# Support is a cosine, with a bonus for shared words and values.
WORDS_BONUS, VALUE_BONUS = 0.1, 0.04
ENOUGH_COSINE = 0.82
ENOUGH_SUPPORT = 0.845
ENOUGH_WORDS = 0.6  # the share of a statement's key words that does without a cosine
NEARLY_AS_GOOD = 0.02
# A statement that is nearer to this than to a passage rests on none, in whatever words and language.
NOT_KNOWING = "Sorry, I have no information about that."
PLACEHOLDER = "xxxxx"  # a key word, without which all words would count as such

Cosines = Mapping[tuple[str, str], float]  # by a statement in full, and by a passage's digest or NOT_KNOWING


class Rating(NamedTuple):
    hit: Hit
    support: float
    is_enough: bool
    shared_words: frozenset[Word]


def used_passages(
    claims: Sequence[Statement], found: Sequence[Hit], question: str, language: str, cosines: Cosines
) -> list[Hit]:
    """List them in the order in which the answer uses them. `cosines` is empty without the embedding model."""
    used: list[Hit] = []
    for claim in claims:
        if claim.question and used:
            continue  # the question is only brought in for an answer that shows nothing by itself
        ratings = [_rate(claim, hit, question, language, cosines) for hit in found]
        good = [rating for rating in ratings if rating.is_enough]
        pages = [rating for rating in good if not rating.hit.is_correction]
        good = [r for r in good if not (pages and r.hit.is_correction) or r.hit == found[0] or _adds(r, claim, pages)]
        if good:
            # Pages repeat each other. One that is already a source, or a correction, is the likelier.
            used.append(
                max(good, key=lambda r: r.support + NEARLY_AS_GOOD * (r.hit in used or r.hit.is_correction)).hit
            )
    return list(dict.fromkeys(used))


def _adds(correction: Rating, claim: Statement, pages: Sequence[Rating]) -> bool:
    """Tell whether a correction to another question explains more of a statement than the pages do.

    Its question is near any answer on the topic, so only its own answer counts: its yes or no, or words of its own.
    """
    hit, language = correction.hit, guess_language(claim.text, "en")
    if verdict := yes_or_no(claim.text):
        if verdict == yes_or_no(hit.text):
            return True
        if yes_or_no(hit.text):
            return False
    own = correction.shared_words.difference(*(page.shared_words for page in pages))
    is_much_better = correction.support > max(page.support for page in pages) + 4 * NEARLY_AS_GOOD
    return is_much_better or any(not _analysed(hit.title, language).has(word) for word in own)


def _rate(claim: Statement, hit: Hit, question: str, site_language: str, cosines: Cosines) -> Rating:
    text = f"{hit.place}\n{hit.text}"
    passage_language = guess_language(hit.text, site_language)
    language = guess_language(claim.in_full, passage_language)
    passage = _analysed(text, language)
    values = list(dict.fromkeys(fact.text for fact in facts.facts_in(claim.text)))
    shared_values = len(values) - len(facts.unsupported(claim.text, [text]))
    plain = functools.reduce(lambda rest, value: rest.replace(value, " "), values, without_yes_or_no(claim.text))
    words = _key_words(f"{claim.question} {plain}", language)
    shared = frozenset(filter(passage.has, words))
    share = (passage.share_of(words) * len(words) + shared_values) / (len(words) + len(values) or 1)
    is_by_words = share >= ENOUGH_WORDS and (len(shared) + shared_values > 1 or share == 1)
    # With a price or time from nowhere, being on the passage's topic is not enough.
    may_be_reworded = shared_values > 0 or not facts.unsupported(claim.text, [question])
    if (cosine := cosines.get((claim.in_full, hit.digest))) is None:
        # Words cannot follow a translation. But a search by words gives only close matches, so trust its order.
        return Rating(hit, share, is_by_words or (may_be_reworded and language != passage_language), shared)
    support = cosine + WORDS_BONUS * share + VALUE_BONUS * bool(shared_values)
    is_near = (cosine >= ENOUGH_COSINE or support >= ENOUGH_SUPPORT) and support > cosines[claim.in_full, NOT_KNOWING]
    return Rating(hit, support, is_by_words or (may_be_reworded and is_near), shared)


def _key_words(text: str, language: str) -> list[Word]:
    """Give none for a text of function words alone."""
    return [word for word in analysis.key_words(f"{text} {PLACEHOLDER}", language) if PLACEHOLDER not in word.letters]


@functools.lru_cache(maxsize=64)
def _analysed(text: str, language: str) -> Analysed:
    return Analysed.of(analysis.words(without_link_targets(text), language))
