"""The part of a site's knowledge that holds on every machine: corrections, open questions and requests to index."""

from deskbell.records.conversation import new_id
from deskbell.records.knowledge import Correction, Unanswered
from deskbell.store.database import Database
from deskbell.store.versions import Versions


class Knowledge:
    def __init__(self, database: Database) -> None:
        self._db = database

    def corrections(self, theme: str) -> list[Correction]:
        """Newest first."""
        sql = "SELECT id, question, answer, updated_at FROM corrections WHERE theme = ? ORDER BY updated_at DESC, id"
        return [Correction(**row) for row in self._db.query(sql, theme)]

    def has_corrections(self, theme: str) -> bool:
        return bool(self._db.one("SELECT id FROM corrections WHERE theme = ? LIMIT 1", theme))

    def save_correction(self, theme: str, question: str, answer: str, correction_id: str | None = None) -> str:
        """Takes the place of the one with this id, and of any other to the same question."""
        correction_id = correction_id or new_id("correction")
        with self._db.transaction():
            Versions(self._db).lock(theme)  # a correction that is new has no row to hold
            self._db.execute(
                "DELETE FROM corrections WHERE theme = ? AND (id = ? OR question = ?)", theme, correction_id, question
            )
            self._db.execute(
                "INSERT INTO corrections VALUES (?, ?, ?, ?, clock())", correction_id, theme, question, answer
            )
        return correction_id

    def delete_correction(self, theme: str, correction_id: str) -> None:
        self._db.execute("DELETE FROM corrections WHERE theme = ? AND id = ?", theme, correction_id)

    def add_unanswered(self, conversation_id: str, run_id: str, question: str) -> None:
        self._db.execute(
            "INSERT INTO unanswered SELECT ?, id, theme, ?, clock() FROM conversations WHERE id = ? FOR UPDATE "
            "ON CONFLICT (run_id) DO NOTHING",
            run_id,
            question,
            conversation_id,
        )

    def unanswered(self, theme: str, most: int, skip: int = 0) -> list[Unanswered]:
        """The most asked first, then the newest. Only the latest 10,000 askings count."""
        rows = self._db.query(
            "SELECT question, count(*) AS times, max(created_at) AS last_at, max(conversation_id) AS conversation_id "
            "FROM (SELECT * FROM unanswered WHERE theme = ? ORDER BY created_at DESC LIMIT 10000) AS latest "
            "GROUP BY question ORDER BY times DESC, last_at DESC LIMIT ? OFFSET ?",
            theme,
            most,
            skip,
        )
        return [Unanswered(**row) for row in rows]

    def dismiss(self, theme: str, question: str) -> None:
        self._db.execute("DELETE FROM unanswered WHERE theme = ? AND question = ?", theme, question)

    def request_index(self, theme: str, unless_within: float | None = None) -> None:
        """Have every machine read the theme's sources again, unless that was asked for in the last so many seconds."""
        self._db.execute(
            "INSERT INTO index_requests VALUES (?, 1, clock()) ON CONFLICT (theme) DO UPDATE "
            "SET number = index_requests.number + 1, requested_at = excluded.requested_at "
            "WHERE index_requests.requested_at < excluded.requested_at - ?",
            theme,
            float("-inf") if unless_within is None else unless_within,
        )

    def index_request(self, theme: str) -> int:
        return int(self._db.value("SELECT number FROM index_requests WHERE theme = ?", theme) or 0)
