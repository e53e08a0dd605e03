"""Puts editors' corrections among the pages that a search has found."""

from collections.abc import Sequence
from functools import lru_cache

from deskbell.knowledge import analysis
from deskbell.knowledge.analysis import Word
from deskbell.knowledge.index import LONGEST_QUERY
from deskbell.knowledge.ranking import Analysed
from deskbell.records.knowledge import Correction, Hit

MOST = 2


def with_corrections(
    pages: Sequence[Hit], corrections: Sequence[Correction], wordings: Sequence[str], language: str
) -> list[Hit]:
    """Those to the same question come first. One that only touches on it follows the best page."""
    queries = [analysis.key_words(wording[:LONGEST_QUERY], language) for wording in wordings]
    rated = [
        (max(_likeness(correction, query, language) for query in queries), correction) for correction in corrections
    ]
    best = sorted((pair for pair in rated if any(pair[0])), key=lambda pair: pair[0], reverse=True)[:MOST]
    same = [_hit(correction) for (is_same, _), correction in best if is_same]
    if same:
        return [*same, *pages]
    ahead = 1 if pages and pages[0].is_good else 0
    return [*pages[:ahead], *(_hit(correction) for _, correction in best), *pages[ahead:]]


def _likeness(correction: Correction, query: Sequence[Word], language: str) -> tuple[bool, float]:
    """Whether the query is the correction's question, and how close it comes; 0 if it asks for something else."""
    question, whole = _analysed(correction, language)
    repeated = Analysed.of(query).share_of(question)
    answered = whole.share_of(query) if repeated else 0
    # A word too many is a detail. A word in place of another ("for students", "for children") is another question.
    if answered < (0.6 if repeated == 1 else 0.8):
        return False, 0
    return repeated > 0.5 or (repeated == 0.5 and len(query) > 1), repeated + answered


@lru_cache(maxsize=4096)
def _analysed(correction: Correction, language: str) -> tuple[list[Word], Analysed]:
    whole = analysis.words(f"{correction.question}\n{correction.answer}", language)
    return analysis.key_words(correction.question, language), Analysed.of(whole)


def _hit(correction: Correction) -> Hit:
    return Hit(correction.id, correction.question, "", correction.answer, None, is_good=True, is_correction=True)
