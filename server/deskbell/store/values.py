"""Single values that all of a site's processes share, such as generated secrets."""

from deskbell.store.database import Database


class Values:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, key: str) -> str | None:
        value: str | None = self._db.value("SELECT value FROM site_values WHERE key = ?", key)
        return value

    def set(self, key: str, value: str) -> None:
        self._db.execute(
            "INSERT INTO site_values VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            key,
            value,
        )

    def change(self, key: str, value: str) -> bool:
        """Set it, and say whether it was different. Of several writers, only the first hears yes."""
        return (
            self._db.execute(
                "INSERT INTO site_values VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value "
                "WHERE site_values.value <> excluded.value",
                key,
                value,
            )
            > 0
        )

    def set_default(self, key: str, value: str) -> str:
        """The stored value; the first writer wins."""
        self._db.execute("INSERT INTO site_values VALUES (?, ?) ON CONFLICT (key) DO NOTHING", key, value)
        return self.get(key) or value
