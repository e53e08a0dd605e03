"""A theme's search index, as its readers see it: one SQLite file, which can always be made again."""

import fcntl
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from deskbell.errors import DeskbellError
from deskbell.knowledge import analysis, ranking
from deskbell.knowledge.ranking import PROMINENT, Analysed
from deskbell.records import Json
from deskbell.records.knowledge import Entry, Hit, IndexStatus

FORMAT = 1
LONGEST_QUERY = 1000
MOST_HITS = 10
HITS_PER_DOCUMENT = 2
# The rarest terms pick the candidates, which are then scored in full. So a large site takes no longer than a small one.
POSTINGS_READ = 12_000
CANDIDATES = 60
GOOD_PART_OF_BEST = 0.5
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class NotIndexed(DeskbellError):
    """The index is missing or damaged. The next indexer makes a new one."""


class Index:
    def __init__(self, directory: Path) -> None:
        self.file = directory / "index.db"
        self._lock_file = directory / "lock"
        self._damage_note = directory / "damaged"

    def search(self, query: str) -> list[Hit]:
        """Best first. Any text is a valid query."""
        with self._reading() as db:
            facts = read_facts(db)
            words = analysis.key_words(query[:LONGEST_QUERY], facts["language"])
            terms = ranking.query_terms(words) | {PROMINENT + word.stem: 0.5 for word in words}
            sql = "SELECT term, passages FROM terms WHERE term IN (SELECT value FROM json_each(?)) AND passages > 0"
            counts = dict(db.execute(sql, [json.dumps(list(terms), ensure_ascii=False)]).fetchall())
            weights = {term: terms[term] * ranking.rarity(count, facts["passages"]) for term, count in counts.items()}
            rows = _candidates(db, weights, counts)
        weights = {term: weight for term, weight in weights.items() if term[0] != PROMINENT}
        usual_length = facts["letters"] / (facts["passages"] or 1)
        scored = [(ranking.score(Analysed(*row[:2]), weights, usual_length), row) for row in rows]
        scored.sort(key=lambda pair: -pair[0])
        hits, taken = list[Hit](), Counter[str]()
        for score, (stems, letters, source, title, heading, text, url) in scored:
            if taken[source] < HITS_PER_DOCUMENT and (share := Analysed(stems, letters).share_of(words)):
                taken[source] += 1
                is_good = share >= ranking.GOOD_SHARE and score >= GOOD_PART_OF_BEST * scored[0][0]
                hits.append(Hit(source, title, heading, text, url, is_good))
                if len(hits) == MOST_HITS:
                    break
        return hits

    def facts(self) -> Json:
        """What the indexer has noted. Empty if there is no usable index."""
        with suppress(NotIndexed), self._reading() as db:
            return read_facts(db)
        return {}

    def status(self) -> IndexStatus:
        facts, documents, failures = self.facts(), 0, 0
        with suppress(NotIndexed), self._reading() as db:
            sql = "SELECT count(indexed_at), count(nullif(problem, '')) FROM documents"
            documents, failures = db.execute(sql).fetchone()
        problems = tuple(filter(None, (facts.get("folder_problem"), facts.get("crawl_problem"))))
        return IndexStatus(documents, failures, facts.get("finished_at"), problems, self.is_locked())

    def entries(self, most: int, skip: int = 0, failed_only: bool = False) -> list[Entry]:
        with suppress(NotIndexed), self._reading() as db:
            rows = db.execute(
                "SELECT source, title, url, (SELECT count(*) FROM passages WHERE document = documents.id), indexed_at, "
                "problem FROM documents WHERE problem <> '' OR NOT ? ORDER BY source LIMIT ? OFFSET ?",
                [failed_only, most, skip],
            )
            return [Entry(*row) for row in rows]
        return []

    def is_locked(self) -> bool:
        try:
            with self._lock_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as error:
            return isinstance(error, BlockingIOError)
        return False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait to be the only indexer. The lock ends with the process, however that ends."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self._lock_file.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.file}{suffix}").unlink(missing_ok=True)
        self._damage_note.unlink(missing_ok=True)

    @contextmanager
    def connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        """Whoever meets damage leaves a note, since it may lie where the indexer would never look."""
        try:
            with closing(sqlite3.connect(f"{self.file.as_uri()}?mode={mode}", uri=True, isolation_level=None)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            # Text that is no longer UTF-8 is reported without a code.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGE:
                raise DeskbellError(f"Cannot use {self.file}: {error}. Check the disk and the file's owner.") from None
            self._damage_note.touch()
            raise NotIndexed(f"The search index {self.file} is damaged ({error}).") from None

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if self.file.exists() and not self._damage_note.exists():
            with self.connected("rw") as db:
                db.execute("BEGIN")
                if db.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
                    yield db
                    return
        raise NotIndexed("The site has not been indexed yet.")


def read_facts(db: sqlite3.Connection) -> Json:
    return dict(db.execute("SELECT name, value FROM facts").fetchall())


def _candidates(db: sqlite3.Connection, weights: Mapping[str, float], counts: Mapping[str, int]) -> list[sqlite3.Row]:
    chosen, postings = dict[str, float](), 0
    for term in sorted(weights, key=lambda term: (-weights[term] / counts[term] ** 0.5, term)):
        if not chosen or postings + counts[term] <= POSTINGS_READ:
            chosen[f'"{term}"'] = weights[term]  # a term never holds a quote
            postings += counts[term]
    return db.execute(
        "SELECT stems, letters, source, title, heading, text, url FROM ("
        "  SELECT postings.rowid AS id FROM json_each(?) AS term CROSS JOIN postings WHERE postings MATCH term.key"
        "  GROUP BY postings.rowid ORDER BY sum(term.value) DESC LIMIT ?"
        ") JOIN passages USING (id) JOIN documents ON documents.id = document ORDER BY source, passages.id",
        [json.dumps(chosen, ensure_ascii=False), CANDIDATES],
    ).fetchall()
