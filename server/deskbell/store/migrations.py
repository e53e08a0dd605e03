"""The tables: a numbered folder of SQL files for each format version. A released one never changes: add another."""

import re
from pathlib import Path

from deskbell.errors import DeskbellError
from deskbell.store.database import Database

SCHEMA = Path(__file__).with_name("schema")
FORMAT_VERSION = 1


def migrate(database: Database) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
    with database.transaction():
        version = database.value("SELECT max(version) FROM migrations") or 0
        if version > FORMAT_VERSION:
            raise DeskbellError(
                f"The database has format {version}, but this deskbell knows only {FORMAT_VERSION}. Upgrade deskbell."
            )
        for number in range(version + 1, FORMAT_VERSION + 1):
            for statement in _statements(number):
                database.execute(statement.replace("SERIAL_KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"))
            database.execute("INSERT INTO migrations VALUES (?)", number)


def _statements(version: int) -> list[str]:
    script = "".join(file.read_text("utf-8") for file in sorted((SCHEMA / str(version)).glob("*.sql")))
    return [statement for statement in re.sub("--.*", "", script).split(";") if statement.strip()]
