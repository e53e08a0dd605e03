"""Tells which passages an answer used, from the answer alone. The model need not cite, and is not believed if it does.

The answer is cut into statements. Those that admit to not knowing are dropped. Each of the rest counts for the passage
that bears it out best, if that is well enough: by its words and values, or by its meaning, which crosses languages.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import regex

from deskbell import languages
from deskbell.knowledge import analysis
from deskbell.knowledge.analysis import Word
from deskbell.knowledge.passages import without_link_targets
from deskbell.knowledge.ranking import Analysed
from deskbell.languages.guessing import guess_language
from deskbell.records.knowledge import Hit
from deskbell.runs.grounding import facts

LONGEST_ANSWER = 6000
CLAUSE_WORDS = 4
MOST_STATEMENTS = 16
# Support is a cosine, with a bonus for shared words and values. In one language, words are expected to be shared.
WORDS_BONUS, VALUE_BONUS = 0.1, 0.04
ENOUGH, ENOUGH_ACROSS_LANGUAGES = 0.855, 0.825
ENOUGH_WORDS = 0.6  # the share of a statement's key words that does without a cosine
NEARLY_AS_GOOD = 0.02
# For languages with no list of such phrases: the embedding model knows many more.
NOT_KNOWING = "Sorry, I have no information about that."
SENTENCE_END = r"(?<=[.!?])(?<!\b\p{L}\.)\s+|(?<=[。！？；;])|\n"  # not the dot of "e.g."
PLACEHOLDER = "xxxxx"  # a key word, without which all words would count as such

Cosines = Mapping[tuple[str, str], float]  # by statement and by a passage's digest, or NOT_KNOWING


def statements(answer: str, question: str, names: Sequence[str]) -> list[str]:
    """Cut an answer into what it claims. A bare "Yes." claims the question.

    `names` are the site's own, which any answer may hold without having used the page that has them.
    """
    text = regex.sub(r"[*_`#>]", "", without_link_targets(answer[:LONGEST_ANSWER]))
    for name in filter(None, names):
        text = regex.sub(rf"(?i)\b{regex.escape(name)}\b", "", text)
    breaks = rf"{SENTENCE_END}|[,，] ?(?=(?:{_phrases('contrast')}))"
    pieces = [piece for piece in map(str.strip, regex.split(breaks, text)) if any(map(str.isalnum, piece))]
    claims = [piece for piece in pieces if not regex.search(_phrases("not_knowing"), piece, regex.IGNORECASE)]
    is_bare = [bool(regex.fullmatch(rf"(?i)\W*(?:{_phrases('yes_or_no')})\W*", claim)) for claim in claims]
    if claims == pieces and claims and all(is_bare):
        return [question]
    kept = (claim for claim, bare in zip(claims, is_bare, strict=True) if not bare and not claim.endswith(("?", "？")))
    return list(dict.fromkeys(part for claim in kept for part in (claim, *_halves(claim))))[:MOST_STATEMENTS]


def _halves(claim: str) -> list[str]:
    """Cut it at an "and" between two clauses, which may each come from another passage."""
    words = claim.split()
    cuts = [at for at in range(CLAUSE_WORDS, len(words) - CLAUSE_WORDS) if regex.fullmatch(_phrases("and"), words[at])]
    return [" ".join(words[: cuts[0]]), " ".join(words[cuts[0] + 1 :])] if cuts else []


def used_passages(claims: Sequence[str], found: Sequence[Hit], language: str, cosines: Cosines) -> list[Hit]:
    """List them in the order in which the answer uses them. `cosines` is empty without the embedding model."""
    used: list[Hit] = []
    for claim in claims:
        ratings = [_rate(claim, hit, language, cosines) for hit in found]
        if not (good := [rating for rating in ratings if rating.is_enough]):
            continue
        # Pages repeat each other. One that is already a source, or a correction, is the likelier.
        best = max(good, key=lambda r: r.support + NEARLY_AS_GOOD * (r.hit in used or r.hit.is_correction))
        used.append(best.hit)
    return list(dict.fromkeys(used))


@dataclass(frozen=True)
class Rating:
    hit: Hit
    support: float
    is_enough: bool


def _rate(claim: str, hit: Hit, site_language: str, cosines: Cosines) -> Rating:
    text = f"{hit.place}\n{hit.text}"
    passage_language = guess_language(hit.text, site_language)
    language = guess_language(claim, passage_language)
    passage = _analysed(text, language)
    values = list(dict.fromkeys(fact.text for fact in facts.facts_in(claim)))
    shared_values = len(values) - len(facts.unsupported(claim, [text]))
    plain = functools.reduce(lambda rest, value: rest.replace(value, " "), values, claim)
    words = _key_words(plain, language)
    shared = sum(map(passage.has, words)) + shared_values
    share = (passage.share_of(words) * len(words) + shared_values) / (len(words) + len(values) or 1)
    is_by_words = share >= ENOUGH_WORDS and (shared > 1 or share == 1)
    if (cosine := cosines.get((claim, hit.digest))) is None:
        # Words cannot follow a translation. But a search by words gives only close matches, so trust its order.
        return Rating(hit, share, is_by_words or language != passage_language)
    support = cosine + WORDS_BONUS * share + VALUE_BONUS * bool(shared_values)
    is_by_meaning = support >= (ENOUGH if language == passage_language else ENOUGH_ACROSS_LANGUAGES)
    return Rating(hit, support, is_by_words or (is_by_meaning and support > cosines[claim, NOT_KNOWING]))


def _key_words(text: str, language: str) -> list[Word]:
    """Leave out a leading yes or no, and give none for a text of function words alone."""
    text = regex.sub(rf"(?i)^\W*(?:{_phrases('yes_or_no')})\b", "", text)
    return [word for word in analysis.key_words(f"{text} {PLACEHOLDER}", language) if PLACEHOLDER not in word.letters]


@functools.lru_cache(maxsize=64)
def _analysed(text: str, language: str) -> Analysed:
    return Analysed.of(analysis.words(without_link_targets(text), language))


@functools.cache
def _phrases(key: str) -> str:
    """Join those of all languages, since a visitor may write in any."""
    return "|".join(phrase for code in languages.having("answers") for phrase in languages.texts(code, "answers")[key])
