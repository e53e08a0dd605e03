"""Changes an index. Readers see each document either as it was or as it is, whenever the writer is stopped."""

import json
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from deskbell.knowledge import analysis
from deskbell.knowledge.documents import Document, Failure, Finding, Section, Unchanged
from deskbell.knowledge.index import FORMAT, Index, read_facts
from deskbell.knowledge.passages import LONGEST_HEADING, passages
from deskbell.knowledge.ranking import Analysed, passage_terms
from deskbell.records import Json
from deskbell.records.knowledge import passage_digest, titled

if TYPE_CHECKING:
    from sqlite_utils import Database


@contextmanager
def writing(index: Index, language: str) -> Iterator["Writer"]:
    """Open the index, or make it, for the holder of its lock. What is not committed is lost."""
    facts = index.facts()
    if not facts:
        index.discard()
    with index.connected("rwc") as db:
        db.enable_wal()
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA cache_size = -32000")
        db.begin()
        if not facts:
            _create_tables(db)
        writer = Writer(db, language)
        if facts.get("analysis") != analysis.signature(language):
            writer.analyse_again()
        writer.commit()
        yield writer


def _create_tables(db: "Database") -> None:
    db.table("facts").create({"name": str, "value": str}, pk="name")
    columns = {"id": int, "kind": str, "source": str, "title": str, "url": str, "stamp": str, "indexed_at": float}
    documents = db.table("documents").create(columns | {"problem": str}, pk="id", defaults={"title": "", "problem": ""})
    documents.create_index(["source"], unique=True)
    columns = {"id": int, "document": int, "heading": str, "text": str, "stems": str, "letters": str, "terms": str}
    db.table("passages").create({"digest": str} | columns, pk="id").create_index(["document"]).create_index(["digest"])
    # The terms come ready analysed, so the tokenizer only splits at spaces.
    db.table("passages").enable_fts(["terms"], create_triggers=True, tokenize="ascii tokenchars '_#!.'")
    # FTS5 would have to walk a term's postings to count them.
    db.table("terms").create({"term": str, "passages": int}, pk="term")
    db.execute(f"PRAGMA user_version = {FORMAT}")


class Writer:
    def __init__(self, db: "Database", language: str) -> None:
        self._db = db
        self._language = language
        self._documents, self._passages = db.table("documents"), db.table("passages")
        facts = read_facts(db)
        self._totals = Counter({name: facts.get(name, 0) for name in ("passages", "letters", "last_id")})
        self._terms = Counter[str]()  # changes since the last commit

    def check(self) -> None:
        """Read the whole file, so that damage shows."""
        if (verdict := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)

    def stamps(self, kind: str) -> dict[str, str | None]:
        rows = self._documents.rows_where("kind = ?", [kind], select="source, stamp")
        return {row["source"]: row["stamp"] for row in rows}

    def fact(self, name: str) -> object:
        return read_facts(self._db).get(name)

    def note(self, **facts: object) -> None:
        rows = ({"name": name, "value": json.dumps(value)} for name, value in facts.items())
        self._db.table("facts").upsert_all(rows, pk="name")

    def record(self, kind: str, finding: Finding) -> None:
        match finding:
            case Unchanged(source, stamp):
                self._db.execute("UPDATE documents SET stamp = ?, problem = '' WHERE source = ?", [stamp, source])
            case Failure(source, problem, is_temporary, stamp):
                if not is_temporary:
                    self.remove(source)
                row = {"kind": kind, "source": source, "problem": problem} | ({"stamp": stamp} if stamp else {})
                self._documents.upsert(row, pk="source")
            case Document(source, title, url, stamp):
                self.remove(source)
                title = title[:LONGEST_HEADING]
                new = {"kind": kind, "source": source, "title": title, "url": url, "stamp": stamp}
                number = self._documents.insert(new | {"indexed_at": time.time()}).last_rowid
                self._add_passages({"id": number, "title": title}, passages(finding))

    def remove(self, source: str) -> None:
        for document in list(self._documents.rows_where("source = ?", [source], select="id")):
            self._remove_passages(document)
            self._documents.delete_where("id = ?", [document["id"]])

    def analyse_again(self) -> None:
        """Analyse the stored text, so that a change of language needs no crawl."""
        self.note(language=self._language, analysis=analysis.signature(self._language))
        for document in list(self._documents.rows_where(select="id, title")):
            self._add_passages(document, self._remove_passages(document))

    def commit(self) -> None:
        self._db.conn.executemany(
            "INSERT INTO terms VALUES (?, ?) ON CONFLICT (term) DO UPDATE SET passages = passages + excluded.passages",
            sorted(item for item in self._terms.items() if item[1]),
        )
        if self._terms:
            self.note(revision=secrets.token_hex(8))
        self.note(**self._totals)
        self._terms.clear()
        self._db.commit()
        self._db.begin()

    def _add_passages(self, document: Json, sections: Iterable[Section]) -> None:
        self._passages.insert_all(self._new_passage(document, section) for section in sections)

    def _new_passage(self, document: Json, section: Section) -> Json:
        above = titled(document["title"], section.heading)
        heading, body = (analysis.words(text, self._language) for text in (above, section.text))
        analysed, terms = Analysed.of(heading + body), passage_terms(heading, body)
        self._terms.update(terms)
        self._totals.update(passages=1, letters=len(analysed.letters), last_id=1)
        place = {"id": self._totals["last_id"], "document": document["id"], "heading": section.heading}
        digest = passage_digest(document["title"], section.heading, section.text)
        return {**place, "text": section.text, "digest": digest, **analysed._asdict(), "terms": " ".join(terms)}

    def _remove_passages(self, document: Json) -> list[Section]:
        rows = list(self._passages.rows_where("document = ?", [document["id"]], order_by="id"))
        for row in rows:
            self._terms.subtract(row["terms"].split())
            self._totals.subtract({"passages": 1, "letters": len(row["letters"])})
        self._passages.delete_where("document = ?", [document["id"]])
        return [Section(row["heading"], row["text"]) for row in rows]
