"""Conversations in which a person is wanted, or has taken over."""

from deskbell.records.handover import Handover, HandoverState
from deskbell.store.database import Database

MOST_COUNTED = 100

_LAST_ROLE = (
    "coalesce((SELECT role FROM messages WHERE conversation_id = h.conversation_id ORDER BY id DESC LIMIT 1), '')"
)
_SELECT = (
    f"SELECT conversation_id, state, reason, contact, created_at, {_LAST_ROLE} AS last_role, "
    "(SELECT theme FROM conversations WHERE id = h.conversation_id) AS theme FROM handovers AS h"
)


class Handovers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, conversation_id: str) -> Handover | None:
        row = self._db.one(f"{_SELECT} WHERE conversation_id = ?", conversation_id)
        return Handover(**row) if row else None

    def state(self, conversation_id: str) -> HandoverState | None:
        state: HandoverState | None = self._db.value(
            "SELECT state FROM handovers WHERE conversation_id = ?", conversation_id
        )
        return state

    def request(self, conversation_id: str, reason: str, contact: str) -> bool:
        """Whether this opens a request. One that is open keeps its place, and a contact stays until replaced."""
        with self._db.transaction():
            is_new = self._open(conversation_id, "waiting")
            self._db.execute(
                "UPDATE handovers SET reason = ?, contact = coalesce(nullif(?, ''), contact) WHERE conversation_id = ?",
                reason,
                contact,
                conversation_id,
            )
            return is_new

    def hold(self, conversation_id: str) -> None:
        with self._db.transaction():
            self._open(conversation_id, "held")
            self._db.execute("UPDATE handovers SET state = 'held' WHERE conversation_id = ?", conversation_id)

    def close(self, conversation_id: str) -> None:
        self._db.execute("UPDATE handovers SET state = 'closed' WHERE conversation_id = ?", conversation_id)

    def page(self, state: HandoverState, after: tuple[float, str], most: int) -> list[Handover]:
        """Oldest first."""
        rows = self._db.query(
            f"{_SELECT} WHERE state = ? AND (created_at, conversation_id) > (?, ?) "
            "ORDER BY created_at, conversation_id LIMIT ?",
            state,
            *after,
            most,
        )
        return [Handover(**row) for row in rows]

    def replies(self, conversation_id: str) -> list[str]:
        sql = "SELECT text FROM messages WHERE conversation_id = ? AND role = 'staff' ORDER BY id"
        return [row["text"] for row in self._db.query(sql, conversation_id)]

    def count_waiting(self) -> int:
        """Visitors who wait for an editor's word, whether or not one has taken over. Stops at MOST_COUNTED."""
        latest = "(SELECT conversation_id FROM handovers WHERE state = ? ORDER BY created_at DESC LIMIT ?) AS h"
        waiting = self._db.value(f"SELECT count(*) FROM {latest}", "waiting", MOST_COUNTED)
        held = self._db.value(f"SELECT count(*) FROM {latest} WHERE {_LAST_ROLE} <> 'staff'", "held", MOST_COUNTED)
        return min(int(waiting + held), MOST_COUNTED)

    def _open(self, conversation_id: str, state: HandoverState) -> bool:
        changed = self._db.execute(
            "INSERT INTO handovers (conversation_id, state, reason, contact, created_at) "
            "VALUES (?, ?, '', '', clock()) ON CONFLICT (conversation_id) DO UPDATE "
            "SET state = excluded.state, created_at = excluded.created_at WHERE handovers.state = 'closed'",
            conversation_id,
            state,
        )
        return changed > 0
