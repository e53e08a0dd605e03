"""Changes an index. Readers see each document either as it was or as it is, whenever the writer is stopped."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deskbell.knowledge import analysis
from deskbell.knowledge.documents import Document, Failure, Finding, Section, Unchanged
from deskbell.knowledge.index import FORMAT, Index, read_facts
from deskbell.knowledge.passages import LONGEST_HEADING, passages
from deskbell.knowledge.ranking import Analysed, passage_terms
from deskbell.records.knowledge import titled


@contextmanager
def writing(index: Index, language: str) -> Iterator["Writer"]:
    """For the holder of the index's lock. What is not committed is lost."""
    facts = index.facts()
    if not facts:
        index.discard()
    with index.connected("rwc") as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA cache_size = -32000")
        schema = "" if facts else Path(__file__).with_name("index.sql").read_text("utf-8")
        db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT};")
        writer = Writer(db, language)
        if facts.get("analysis") != analysis.signature(language):
            writer.analyse_again()
        writer.commit()
        yield writer


class Writer:
    def __init__(self, db: sqlite3.Connection, language: str) -> None:
        self._db = db
        self._language = language
        self._terms = Counter[str]()  # both are changes since the last commit
        self._totals = Counter[str]()

    def check(self) -> None:
        """Read the whole file, so that damage shows."""
        if (verdict := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)

    def stamps(self, kind: str) -> dict[str, str | None]:
        return dict(self._db.execute("SELECT source, stamp FROM documents WHERE kind = ?", [kind]).fetchall())

    def fact(self, name: str) -> object:
        return read_facts(self._db).get(name)

    def note(self, **facts: object) -> None:
        self._db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())

    def record(self, kind: str, finding: Finding) -> None:
        match finding:
            case Unchanged(source, stamp):
                self._db.execute("UPDATE documents SET stamp = ?, problem = '' WHERE source = ?", [stamp, source])
            case Failure(source, problem, is_temporary, stamp):
                if not is_temporary:
                    self.remove(source)
                self._db.execute(
                    "INSERT INTO documents (kind, source, problem, stamp) VALUES (?, ?, ?, ?) ON CONFLICT (source) "
                    "DO UPDATE SET problem = excluded.problem, stamp = coalesce(excluded.stamp, stamp)",
                    [kind, source, problem, stamp],
                )
            case Document(source, title, url, stamp):
                self.remove(source)
                title = title[:LONGEST_HEADING]
                document = self._db.execute(
                    "INSERT INTO documents (kind, source, title, url, stamp, indexed_at) VALUES (?, ?, ?, ?, ?, ?)",
                    [kind, source, title, url, stamp, time.time()],
                ).lastrowid
                for passage in passages(finding):
                    self._add(None, document, title, passage)

    def remove(self, source: str) -> None:
        for document, title in self._db.execute(
            "SELECT id, title FROM documents WHERE source = ?", [source]
        ).fetchall():
            sql = "SELECT id, heading, text FROM passages WHERE document = ?"
            for number, heading, text in self._db.execute(sql, [document]).fetchall():
                analysed, terms = self._analyse(title, Section(heading, text))
                sql = "INSERT INTO postings (postings, rowid, terms) VALUES ('delete', ?, ?)"
                self._db.execute(sql, [number, " ".join(terms)])
                self._terms.subtract(terms)
                self._totals.subtract({"passages": 1, "letters": len(analysed.letters)})
            self._db.execute("DELETE FROM passages WHERE document = ?", [document])
            self._db.execute("DELETE FROM documents WHERE id = ?", [document])

    def analyse_again(self) -> None:
        """From the stored text, so that a change of language needs no crawl."""
        self._db.execute("INSERT INTO postings (postings) VALUES ('delete-all')")
        self._db.execute("DELETE FROM terms")
        self.note(language=self._language, analysis=analysis.signature(self._language), passages=0, letters=0)
        for document, title in self._db.execute("SELECT id, title FROM documents").fetchall():
            sql = "SELECT id, heading, text FROM passages WHERE document = ?"
            for number, heading, text in self._db.execute(sql, [document]).fetchall():
                self._add(number, document, title, Section(heading, text))

    def commit(self) -> None:
        self._db.executemany(
            "INSERT INTO terms VALUES (?, ?) ON CONFLICT (term) DO UPDATE SET passages = passages + excluded.passages",
            sorted(item for item in self._terms.items() if item[1]),
        )
        for name, change in self._totals.items():
            self._db.execute("UPDATE facts SET value = value + ? WHERE name = ?", [change, name])
        self._terms.clear()
        self._totals.clear()
        self._db.execute("COMMIT")
        self._db.execute("BEGIN")

    def _add(self, number: int | None, document: int | None, title: str, passage: Section) -> None:
        analysed, terms = self._analyse(title, passage)
        row = [number, document, passage.heading, passage.text, *analysed]
        number = self._db.execute("INSERT OR REPLACE INTO passages VALUES (?, ?, ?, ?, ?, ?)", row).lastrowid
        self._db.execute("INSERT INTO postings (rowid, terms) VALUES (?, ?)", [number, " ".join(terms)])
        self._terms.update(terms)
        self._totals.update(passages=1, letters=len(analysed.letters))

    def _analyse(self, title: str, passage: Section) -> tuple[Analysed, set[str]]:
        above = titled(title, passage.heading)
        heading, body = (analysis.words(text, self._language) for text in (above, passage.text))
        return Analysed.of(heading + body), passage_terms(heading, body)
