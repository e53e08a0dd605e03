"""What editors have published for each theme."""

import json
from dataclasses import dataclass, field

from deskbell.records import Json
from deskbell.store.database import Database


@dataclass(frozen=True)
class Published:
    version: int = 0
    edits: Json = field(default_factory=dict)  # conf.json keys, and "switches" for the tools
    is_offline: bool = False


class Versions:
    def __init__(self, database: Database) -> None:
        self._db = database

    def published(self, theme: str) -> Published:
        row = self._db.one("SELECT version, edits, is_offline FROM published WHERE theme = ?", theme)
        return Published(row["version"], json.loads(row["edits"]), bool(row["is_offline"])) if row else Published()
