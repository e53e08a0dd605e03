"""What a source of knowledge hands to the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

HEADING_SEPARATOR = " › "


@dataclass(frozen=True)
class Section:
    heading: str  # the path of headings above the text; empty before the first
    text: str


@dataclass(frozen=True)
class Document:
    source: str  # the path below knowledge/, or the page's address
    title: str
    url: str | None  # where visitors can read it
    stamp: str  # opaque; changes when the document does
    sections: tuple[Section, ...]


@dataclass(frozen=True)
class Unchanged:
    source: str
    stamp: str  # may differ from the known one, and replaces it


@dataclass(frozen=True)
class Failure:
    source: str
    problem: str
    is_temporary: bool  # if so, the index keeps what it has of this source; if not, it drops it
    stamp: str | None = None  # if given, it replaces the known one


Finding = Document | Unchanged | Failure


class Source(Protocol):
    def list(self) -> Sequence[str]:
        """Name all its sources, or raise DeskbellError if the list might not be whole."""

    def read(self, source: str, known_stamp: str | None) -> Finding:
        """Read one of the sources just listed."""

    def close(self) -> None:
        """End the processes and connections that reading has opened."""
