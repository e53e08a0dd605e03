"""Totals for monitoring. None of them reads finished runs, so they stay cheap however many there are."""

from collections.abc import Iterable

from deskbell.store.database import Database
from deskbell.store.statistics import Counts


class Metrics:
    def __init__(self, database: Database) -> None:
        self._db = database

    def by_theme(self, expected: Iterable[str]) -> dict[str, Counts]:
        """Sum the daily counts by theme. The expected themes start at zero, so that their first run shows as a rise."""
        # Summed in whole milliseconds: a sum of floats varies with its order, and any fall reads as a restart.
        rows = self._db.query(
            "SELECT theme, sum(conversations) AS conversations, sum(runs) AS runs, sum(failed) AS failed, "
            "sum(rated_up) AS rated_up, sum(rated_down) AS rated_down, sum(timed) AS timed, "
            "sum(round(first_text_seconds * 1000)) / 1000 AS first_text_seconds FROM daily_counts GROUP BY theme"
        )
        return dict.fromkeys(expected, Counts()) | {row.pop("theme"): Counts(**row) for row in rows}

    def count_unanswered(self) -> int:
        return int(self._db.value("SELECT count(*) FROM unanswered"))

    def count_failing_tasks(self) -> int:
        return int(self._db.value("SELECT count(*) FROM outbox WHERE failures > 0"))
