"""What editors have drafted and published for each theme."""

import json
from dataclasses import dataclass, field

from deskbell.records import Json
from deskbell.store.database import Database, Row


@dataclass(frozen=True)
class Published:
    version: int = 0
    edits: Json = field(default_factory=dict)  # conf.json keys, and "switches" for the tools
    is_offline: bool = False


@dataclass(frozen=True)
class Draft:
    revision: int = 0  # rises with every change to the draft or to what is published
    edits: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Version:
    """Number 0 is the file alone."""

    number: int = 0
    edits: Json = field(default_factory=dict)
    note: str = ""
    restores: int | None = None
    created_at: float | None = None
    author: str = ""


class Versions:
    def __init__(self, database: Database) -> None:
        self._db = database

    def published(self, theme: str) -> Published:
        row = self._db.one("SELECT version, edits, is_offline FROM published WHERE theme = ?", theme)
        return Published(row["version"], json.loads(row["edits"]), bool(row["is_offline"])) if row else Published()

    def draft(self, theme: str) -> Draft:
        """Return the draft, which equals what is published until an editor changes it."""
        row = self._db.one("SELECT revision, draft FROM published WHERE theme = ?", theme)
        return Draft(row["revision"], json.loads(row["draft"])) if row else Draft()

    def lock(self, theme: str) -> Draft:
        """Hold the theme against other editors until the transaction ends. Every write below needs this first."""
        self._db.execute("INSERT INTO published (theme) VALUES (?) ON CONFLICT (theme) DO NOTHING", theme)
        self._db.query("SELECT theme FROM published WHERE theme = ? FOR UPDATE", theme)
        return self.draft(theme)

    def set_draft(self, theme: str, edits: Json) -> None:
        sql = "UPDATE published SET draft = ?, revision = revision + 1 WHERE theme = ?"
        self._db.execute(sql, json.dumps(edits), theme)

    def publish(self, theme: str, edits: Json, note: str = "", restores: int | None = None, author: str = "") -> int:
        sql = "UPDATE published SET edits = ?, version = version + 1 WHERE theme = ? RETURNING version"
        number = int(self._db.value(sql, json.dumps(edits), theme))
        self._db.execute(
            "INSERT INTO versions (theme, number, edits, note, restores, author, created_at) "
            "VALUES (?, ?, ?, ?, ?, ?, clock())",
            *(theme, number, json.dumps(edits), note, restores, author),
        )
        return number

    def set_offline(self, theme: str, is_offline: bool) -> None:
        self._db.execute("UPDATE published SET is_offline = ? WHERE theme = ?", int(is_offline), theme)

    def get(self, theme: str, number: int) -> Version | None:
        return next((version for version in self.history(theme, number, 1) if version.number == number), None)

    def history(self, theme: str, newest: int, most: int) -> list[Version]:
        """List the versions, newest first."""
        sql = "SELECT * FROM versions WHERE theme = ? AND number <= ? ORDER BY number DESC LIMIT ?"
        return [*map(_version, self._db.query(sql, theme, newest, most)), Version()][:most]

    def visitors_runs(self, theme: str) -> list[str]:
        """List the visitors' runs that are under way. The subquery makes the database start from the few open runs."""
        rows = self._db.query(
            "SELECT id FROM runs WHERE ended_at IS NULL AND "
            "(SELECT theme FROM conversations WHERE id = runs.conversation_id AND source = 'visitor') = ?",
            theme,
        )
        return [row["id"] for row in rows]


def _version(row: Row) -> Version:
    return Version(
        row["number"], json.loads(row["edits"]), row["note"], row["restores"], row["created_at"], row["author"]
    )
