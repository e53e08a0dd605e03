"""What a visitor gets at the cap in place of an answer: links to the public pages that match their question."""

from deskbell.records import Json
from deskbell.runs.grounding.sources import question_of
from deskbell.runs.job import Job
from deskbell.runs.retrieval.searching import search_by_words

MOST_LINKS = 3
SEARCHES_PER_MINUTE = 30  # for one address


def matching_pages(job: Job) -> list[Json]:
    site, payer = job.site, job.run.payer
    if not payer or not site.has_sources(job.theme) or site.store.rates.hit(f"links:{payer}", SEARCHES_PER_MINUTE, 60):
        return []
    question = question_of(site.store.conversations.messages(job.conversation.id), job.run.id)
    titles = {hit.url: hit.title for hit in search_by_words(site, job.theme, question) if hit.is_good and hit.url}
    return [{"title": title, "url": url} for url, title in titles.items()][:MOST_LINKS]
