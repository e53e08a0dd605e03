"""Rate limits that hold across processes."""

from deskbell.store.database import Database


class Rates:
    def __init__(self, database: Database) -> None:
        self._db = database

    def hit(self, key: str, limit: int, seconds: float) -> float:
        """Count one use of at most `limit` in `seconds`. Returns 0, or how long to wait if it is one too many.

        A leaky bucket in one number: each use pushes `clear_at`, when the bucket is empty, further out.
        """
        share = seconds / limit
        if self._db.execute(
            "INSERT INTO rates VALUES (?, clock() + ?) ON CONFLICT (key) DO UPDATE SET clear_at = "
            "CASE WHEN rates.clear_at > clock() THEN rates.clear_at + ? ELSE excluded.clear_at END "
            "WHERE rates.clear_at + ? <= clock() + ?",
            *(key, share, share, share, seconds + share / 1000),
        ):
            return 0
        backlog = self._db.value("SELECT clear_at - clock() FROM rates WHERE key = ?", key) or 0
        return max(float(backlog) + share - seconds, 0.001)

    def take_back(self, key: str, limit: int, seconds: float) -> None:
        self._db.execute("UPDATE rates SET clear_at = clear_at - ? WHERE key = ?", seconds / limit, key)

    def forget_cleared(self) -> None:
        self._db.execute(
            "DELETE FROM rates WHERE key IN (SELECT key FROM rates WHERE clear_at < clock() FOR UPDATE SKIP LOCKED)"
        )
