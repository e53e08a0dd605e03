"""A theme's sources and its index: what is out of date, and bringing it up to date."""

import hashlib
import json
import os
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from deskbell.errors import DeskbellError
from deskbell.knowledge import analysis
from deskbell.knowledge.documents import Document, Failure, Source
from deskbell.knowledge.folder import Folder
from deskbell.knowledge.index import Index, NotIndexed
from deskbell.knowledge.writer import Writer, writing
from deskbell.records.theme import Theme

Kind = Literal["folder", "crawl"]
KINDS: tuple[Kind, ...] = ("folder", "crawl")
Progress = Callable[[Kind, int, int], None]  # done, of how many
COMMIT_SECONDS = 2
WORK_PER_COMMIT = 10  # commits slow down as the index grows, and must stay a small part of the time
RETRY_SECONDS = 900


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)  # read, unchanged, removed
    failures: list[Failure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # of sources that could not be listed


class Library:
    def __init__(self, theme: Theme, folder: Path, index_dir: Path, request: int, store: object = None) -> None:
        """`request` numbers the latest request to read everything again."""
        self.index = Index(index_dir)
        self._theme = theme
        self._folder = folder
        self._request = request

    def due(self) -> set[Kind]:
        facts = self.index.facts()
        if not facts:
            return set(KINDS) if has_sources(self._theme) else set()
        due = {
            kind
            for kind in KINDS
            if facts.get(kind) != self._state(kind) or (facts.get(f"{kind}_retry_at") or float("inf")) < time.time()
        }
        return due if facts["analysis"] == analysis.signature(self._theme.language) else due | {"folder"}

    def worth_waiting_for(self) -> set[Kind]:
        """What a lone search does first: changed files, and a crawl only if there has never been one."""
        return self.due() - ({"crawl"} if self.index.facts().get("crawl") else set())

    def can_answer(self) -> bool:
        """False while the first indexing has nothing to show yet."""
        facts = self.index.facts()
        return bool(facts.get("passages") or facts.get("crawl"))

    def update(self, kinds: Collection[Kind] | None, progress: Progress = lambda *_: None) -> Report:
        """Read what has changed in these sources; with None, in those that are due. Waits for another indexer."""
        with self.index.locked():
            try:
                return self._update(self.due() if kinds is None else kinds, progress)
            except NotIndexed:
                return self._update(KINDS, progress)

    def _update(self, kinds: Collection[Kind], progress: Progress) -> Report:
        report = Report()
        with writing(self.index, self._theme.language) as writer:
            if "crawl" in kinds:
                writer.check()
            for kind in KINDS:
                if kind in kinds:
                    self._pass(writer, kind, report, progress)
        return report

    def _pass(self, writer: Writer, kind: Kind, report: Report, progress: Progress) -> None:
        state, problem, earlier = self._state(kind), "", len(report.failures)  # first, so that no edit is missed
        if source := self._source(kind):
            with closing(source):
                try:
                    names = source.list()
                except DeskbellError as error:
                    report.problems.append(problem := str(error))
                else:
                    self._read(writer, kind, source, names, report, progress)
                    _remove_others(writer, kind, names, report)
        else:
            _remove_others(writer, kind, (), report)
        # A few pages that are down can wait for the daily pass.
        is_down = problem or sum(f.is_temporary for f in report.failures[earlier:]) * 2 > len(writer.stamps(kind))
        retry_at = time.time() + RETRY_SECONDS if is_down else None
        writer.note(**{kind: state, f"{kind}_problem": problem, f"{kind}_retry_at": retry_at}, finished_at=time.time())
        writer.commit()

    def _read(
        self, writer: Writer, kind: Kind, source: Source, names: Collection[str], report: Report, progress: Progress
    ) -> None:
        stamps, commit_at = writer.stamps(kind), time.monotonic() + COMMIT_SECONDS
        for done, name in enumerate(names, 1):
            finding = source.read(name, stamps.get(name))
            writer.record(kind, finding)
            if isinstance(finding, Failure):
                report.failures.append(finding)
            else:
                report.counts["read" if isinstance(finding, Document) else "unchanged"] += 1
            progress(kind, done, len(names))
            if (start := time.monotonic()) > commit_at:
                writer.commit()
                if kind == "crawl" and writer.fact("folder") != self._state("folder"):  # a crawl can take an hour
                    self._pass(writer, "folder", Report(), progress)
                commit_at = time.monotonic() + max(COMMIT_SECONDS, WORK_PER_COMMIT * (time.monotonic() - start))

    def _source(self, kind: Kind) -> Source | None:
        if kind == "folder":
            return Folder(self._folder)
        if not self._theme.knowledge.get("sitemaps"):
            return None
        from deskbell.knowledge.crawl import Crawl  # heavy, and only the indexer needs it

        return Crawl(self._theme.knowledge)

    def _state(self, kind: Kind) -> str:
        basis = Folder(self._folder).fingerprint() if kind == "folder" else self._theme.knowledge
        return hashlib.sha256(json.dumps([self._request, basis], sort_keys=True).encode()).hexdigest()


def has_sources(theme: Theme) -> bool:
    """Asked for every answer, so it does not list the whole folder."""
    if theme.folder and not theme.knowledge.get("sitemaps"):
        with suppress(OSError), os.scandir(theme.folder / "knowledge") as entries:
            return any(not entry.name.startswith(".") for entry in entries)
    return bool(theme.knowledge.get("sitemaps"))


def _remove_others(writer: Writer, kind: Kind, names: Collection[str], report: Report) -> None:
    for name in writer.stamps(kind).keys() - set(names):
        writer.remove(name)
        report.counts["removed"] += 1
