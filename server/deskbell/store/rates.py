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
        with self._db.transaction():
            backlog = self._db.value(
                "INSERT INTO rates VALUES (?, 0) ON CONFLICT (key) DO UPDATE SET key = excluded.key "
                "RETURNING clear_at - clock()",
                key,
            )
            backlog = max(float(backlog), 0) + share
            if backlog > seconds + share / 1000:
                return backlog - seconds
            self._db.execute("UPDATE rates SET clear_at = clock() + ? WHERE key = ?", backlog, key)
            return 0

    def forget_cleared(self) -> None:
        self._db.execute(
            "DELETE FROM rates WHERE key IN (SELECT key FROM rates WHERE clear_at < clock() FOR UPDATE SKIP LOCKED)"
        )
