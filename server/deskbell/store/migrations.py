"""The tables: a numbered SQL file for each format version. A released one never changes: add another."""

import re
from pathlib import Path

from deskbell.errors import DeskbellError
from deskbell.store.database import Database

SCHEMA = Path(__file__).with_name("schema")
FORMAT_VERSION = 2


def migrate(database: Database) -> None:
    with database.transaction():
        database.lock_schema()
        database.execute("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
        version = database.value("SELECT max(version) FROM migrations") or 0
        if version > FORMAT_VERSION:
            raise DeskbellError(
                f"The database has format {version}, but this deskbell knows only {FORMAT_VERSION}. Upgrade deskbell."
            )
        for number in range(version + 1, FORMAT_VERSION + 1):
            for statement in _statements(number):
                database.execute(statement)
            database.execute("INSERT INTO migrations VALUES (?)", number)


def _statements(version: int) -> list[str]:
    script = (SCHEMA / f"{version}.sql").read_text("utf-8")
    return [statement for statement in re.sub("--.*", "", script).split(";") if statement.strip()]
