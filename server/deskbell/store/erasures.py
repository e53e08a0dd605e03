"""The ids of what was erased on request."""

from collections.abc import Iterable

from deskbell.store.database import Database


class Erasures:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, ids: Iterable[str]) -> None:
        self._db.execute_many("INSERT INTO erasures VALUES (?) ON CONFLICT (id) DO NOTHING", [(each,) for each in ids])

    def has(self, erased_id: str) -> bool:
        return bool(self._db.one("SELECT id FROM erasures WHERE id = ?", erased_id))

    def all(self) -> set[str]:
        return {row["id"] for row in self._db.query("SELECT id FROM erasures")}

    def present(self, table: str) -> list[str]:
        """List the erased ids that are in this table again, as happens after a restore."""
        return [row["id"] for row in self._db.query(f"SELECT id FROM {table} WHERE id IN (SELECT id FROM erasures)")]
