"""What a search of the site finds, and what editors add to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    source: str  # the path below knowledge/, the page's address, or a correction's id
    title: str  # of the document; a correction's question
    heading: str
    text: str
    url: str | None
    is_good: bool  # has enough of the query to be given to the model
    is_correction: bool = False

    @property
    def place(self) -> str:
        return titled(self.title, self.heading)


@dataclass(frozen=True)
class Correction:
    id: str
    question: str
    answer: str
    updated_at: float


@dataclass(frozen=True)
class Unanswered:
    """A visitor's question for which the search had no good match."""

    question: str
    times: int
    last_at: float
    conversation_id: str  # the newest in which it was asked


@dataclass(frozen=True)
class Entry:
    """A file or page, as the index knows it. One with both a problem and passages serves its last good reading."""

    source: str
    title: str
    url: str | None
    passages: int
    indexed_at: float | None
    problem: str


@dataclass(frozen=True)
class IndexStatus:
    """Of this machine's index."""

    documents: int
    failures: int
    finished_at: float | None
    problems: tuple[str, ...]  # why the folder or the sitemaps could not be listed
    is_indexing: bool


def titled(title: str, heading: str) -> str:
    """A passage's path of headings, from its document's title on."""
    return heading if heading.startswith(title) else " › ".join(filter(None, (title, heading)))
