"""Conversations and their messages."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator

from deskbell.records import Json
from deskbell.records.conversation import Call, Conversation, Message
from deskbell.records.files import File
from deskbell.store.archive import UNSETTLED, WANTS_A_PERSON
from deskbell.store.calls import Calls
from deskbell.store.database import Database, Row


class Conversations:
    def __init__(self, database: Database, calls: Calls) -> None:
        self._db = database
        self._calls = calls

    def create(self, conversation: Conversation, token: str | None = None) -> None:
        self._db.execute(
            "INSERT INTO conversations (id, theme, source, token_hash, visitor, visitor_id, created_at, updated_at) "
            "VALUES (?, ?, ?, ?, ?, ?, clock(), clock())",
            conversation.id,
            conversation.theme,
            conversation.source,
            token and _hashed(token),
            conversation.visitor and json.dumps(conversation.visitor),
            (conversation.visitor or {}).get("sub"),
        )

    def get(self, conversation_id: str) -> Conversation | None:
        row = self._db.one("SELECT * FROM conversations WHERE id = ?", conversation_id)
        return _conversation(row) if row else None

    def owned(self, conversation_id: str, token: str) -> Conversation | None:
        row = self._db.one(
            "SELECT * FROM conversations WHERE id = ? AND token_hash = ?", conversation_id, _hashed(token)
        )
        return _conversation(row) if row else None

    def touch(self, conversation_id: str) -> bool:
        """Note activity and hold the conversation until the commit. False if it has been erased."""
        return self._db.execute("UPDATE conversations SET updated_at = clock() WHERE id = ?", conversation_id) > 0

    def delete(self, conversation_id: str) -> None:
        with self._db.transaction():
            # Runs first: whoever holds one may still add a row that refers to the conversation.
            self._db.query("SELECT id FROM runs WHERE conversation_id = ? ORDER BY id FOR UPDATE", conversation_id)
            self._db.execute("DELETE FROM conversations WHERE id = ?", conversation_id)

    def identify(self, conversation_id: str, claims: Json) -> None:
        self._db.execute("UPDATE conversations SET visitor = ? WHERE id = ?", json.dumps(claims), conversation_id)

    def themes(self) -> Iterator[str]:
        """Hopping through the index, where DISTINCT would read all of it."""
        name = self._db.value("SELECT min(theme) FROM conversations")
        while name is not None:
            yield name
            name = self._db.value("SELECT min(theme) FROM conversations WHERE theme > ?", name)

    def idle_for(self, theme: str, seconds: float, seconds_if_open: float, most: int) -> list[str]:
        """A conversation is open while it has an unsettled call, or a handover that waits or is held."""
        now = self._db.now()
        rows = self._db.query(
            "SELECT id FROM conversations WHERE theme = ? AND updated_at < ? AND (updated_at < ? OR ("
            f"NOT EXISTS (SELECT 1 FROM {UNSETTLED} AND conversation_id = conversations.id) AND "
            f"NOT EXISTS (SELECT 1 FROM {WANTS_A_PERSON} AND conversation_id = conversations.id))) LIMIT ?",
            *(theme, now - seconds, now - seconds_if_open, most),
        )
        return [row["id"] for row in rows]

    def of_visitor(self, visitor_id: str) -> list[str]:
        return [row["id"] for row in self._db.query("SELECT id FROM conversations WHERE visitor_id = ?", visitor_id)]

    def count_files(self, conversation_id: str) -> int:
        return int(self._db.value("SELECT count(file_type) FROM messages WHERE conversation_id = ?", conversation_id))

    def add_message(self, conversation_id: str, message: Message) -> None:
        file = message.file
        with self._db.transaction():
            message_id = self._db.value(
                "INSERT INTO messages "
                "(conversation_id, run_id, role, text, native, file_name, file_type, file_data, created_at) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, clock()) RETURNING id",
                conversation_id,
                message.run_id,
                message.role,
                message.text,
                message.native and json.dumps(message.native),
                *((file.name, file.media_type, file.data) if file else (None, None, None)),
            )
            if message.calls:
                self._calls.add(conversation_id, message_id, message.calls)

    def messages(self, conversation_id: str, file_data: bool = False) -> list[Message]:
        """Oldest first. Files come with their names alone unless `file_data` is set."""
        rows = self._db.query(
            "SELECT id, run_id, role, text, native, file_name, file_type, created_at, "
            f"{'file_data' if file_data else 'NULL'} AS data FROM messages WHERE conversation_id = ? ORDER BY id",
            conversation_id,
        )
        calls: defaultdict[int, list[Call]] = defaultdict(list)
        if any(row["role"] == "bot" for row in rows):
            for message_id, call in self._calls.in_conversation(conversation_id):
                calls[message_id].append(call)
        return [
            Message(
                role=row["role"],
                text=row["text"],
                run_id=row["run_id"],
                calls=tuple(calls[row["id"]]),
                file=File(row["file_name"], row["file_type"], row["data"] or b"") if row["file_type"] else None,
                native=row["native"] and json.loads(row["native"]),
                created_at=row["created_at"],
            )
            for row in rows
        ]


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _conversation(row: Row) -> Conversation:
    return Conversation(row["id"], row["theme"], row["source"], row["visitor"] and json.loads(row["visitor"]))
