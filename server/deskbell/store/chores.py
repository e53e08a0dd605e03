"""Work that must happen at least once, whatever becomes of the run or conversation that asked for it."""

import json
from collections.abc import Iterable

from deskbell.records import Json
from deskbell.records.run import Chore
from deskbell.store.database import Database, marks

CHORES_BELL = "chores"


class Chores:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, kind: str, details: Json, run_id: str = "", queue: str = "", is_due: bool = True) -> int:
        """One that is not due yet waits for `release`. With no queue, any consumer may do it."""
        with self._db.transaction():
            self._db.ring(CHORES_BELL)
            return int(
                self._db.value(
                    "INSERT INTO chores (kind, details, run_id, queue, due_at) "
                    f"VALUES (?, ?, ?, ?, {'0' if is_due else 'NULL'}) RETURNING id",
                    kind,
                    json.dumps(details),
                    run_id,
                    queue,
                )
            )

    def release(self, run_id: str) -> None:
        if self._db.execute("UPDATE chores SET due_at = 0 WHERE run_id = ? AND due_at IS NULL", run_id):
            self._db.ring(CHORES_BELL)

    def claim(self, queue: str, most: int, seconds: float) -> list[Chore]:
        """Chores that are due, held for so many seconds. A run's on a named queue come one after the other."""
        due = self._db.query(
            "SELECT id FROM chores WHERE due_at <= ? AND queue = ? AND NOT EXISTS "
            "(SELECT 1 FROM chores AS earlier WHERE earlier.run_id = chores.run_id AND earlier.queue = chores.queue "
            "AND chores.queue <> '' AND earlier.id < chores.id) ORDER BY due_at LIMIT ?",
            self._db.now(),
            queue,
            most,
        )
        if not (ids := [row["id"] for row in due]):
            return []
        with self._db.transaction():
            rows = self._db.query(
                "UPDATE chores SET due_at = clock() + ? WHERE id IN (SELECT id FROM chores "
                f"WHERE id IN ({marks(ids)}) AND due_at <= clock() ORDER BY id FOR UPDATE) RETURNING *",
                seconds,
                *ids,
            )
        return [Chore(r["id"], r["kind"], json.loads(r["details"]), r["run_id"], queue, r["failures"]) for r in rows]

    def renew(self, chores: Iterable[Chore], seconds: float) -> None:
        self._db.execute_many(
            "UPDATE chores SET due_at = clock() + ? WHERE id = ? AND failures = ?",
            sorted((seconds, chore.id, chore.failures) for chore in chores),
        )

    def postpone(self, chore_id: int, seconds: float) -> None:
        self._db.execute(
            "UPDATE chores SET failures = failures + 1, due_at = clock() + ? WHERE id = ?", seconds, chore_id
        )

    def remove(self, chore_id: int) -> None:
        self._db.execute("DELETE FROM chores WHERE id = ?", chore_id)

    def has_untried(self, run_id: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM chores WHERE run_id = ? AND failures = 0", run_id))
