"""Puts editors' corrections among the pages that a search has found."""

from collections.abc import Sequence
from functools import lru_cache

from deskbell.knowledge import analysis
from deskbell.knowledge.analysis import Word
from deskbell.knowledge.index import LONGEST_QUERY
from deskbell.knowledge.ranking import Analysed
from deskbell.records.knowledge import Correction, Hit

MOST = 2
BARELY = 0.1  # less than any likeness


def with_corrections(
    pages: Sequence[Hit], corrections: Sequence[Correction], wordings: Sequence[str], language: str
) -> list[Hit]:
    """Those to the same question come first. One that only touches on it follows the best page.

    The pages were found by the first of the wordings.
    """
    wordings = [wording[:LONGEST_QUERY] for wording in wordings]
    queries = [analysis.key_words(wording, language) for wording in wordings]
    asked_for = {kind for wording in wordings for kind in analysis.asks_for(wording, language)}
    ahead = 1 if pages and pages[0].is_good else 0
    page = Analysed.of(analysis.words(f"{pages[0].place}\n{pages[0].text}" if ahead else "", language))
    found_by = [word for word in queries[0] if page.has(word)]
    rated = [(_rating(each, queries, asked_for, found_by, language), each) for each in corrections]
    best = sorted((pair for pair in rated if any(pair[0])), key=lambda pair: pair[0], reverse=True)[:MOST]
    same = [_hit(correction) for (is_same, _), correction in best if is_same]
    if same:
        return [*same, *pages]
    return [*pages[:ahead], *(_hit(correction) for _, correction in best), *pages[ahead:]]


def _rating(
    correction: Correction, queries: Sequence[Sequence[Word]], asked_for: set[str], found_by: list[Word], language: str
) -> tuple[bool, float]:
    is_same, closeness = max(_likeness(correction, query, language) for query in queries)
    if is_same and asked_for and (answers := analysis.asks_for(correction.question, language)):
        return bool(asked_for & answers), closeness
    # The best page may be the very one that it corrects, if it has all the words by which that page was found.
    if not closeness and found_by and Analysed.of(_analysed(correction, language)[0]).share_of(found_by) == 1:
        return False, BARELY
    return is_same, closeness


def _likeness(correction: Correction, query: Sequence[Word], language: str) -> tuple[bool, float]:
    """Whether the query is the correction's question, and how close it comes; 0 if it asks for something else."""
    question, whole = _analysed(correction, language)
    repeated = Analysed.of(query).share_of(question)
    answered = whole.share_of(query) if repeated else 0
    # A word too many is a detail. A word in place of another ("for students", "for children") is another question.
    if answered < (0.6 if repeated == 1 else 0.8):
        return False, 0
    is_repeated = repeated > 0.5 or (repeated == 0.5 and len(query) > 1)
    return is_repeated and 1 in (repeated, answered), repeated + answered


@lru_cache(maxsize=4096)
def _analysed(correction: Correction, language: str) -> tuple[list[Word], Analysed]:
    whole = analysis.words(f"{correction.question}\n{correction.answer}", language)
    return analysis.key_words(correction.question, language), Analysed.of(whole)


def _hit(correction: Correction) -> Hit:
    return Hit(correction.id, correction.question, "", correction.answer, None, is_good=True, is_correction=True)
