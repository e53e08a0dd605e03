"""A lean client for each peer."""

import base64
import json
import os
import struct
import uuid

from .. import workload
from ..client import Answer, Chat, Recording


class ProxyChat(Chat):
    async def ask(self):
        answer = Answer(lambda data: data["delta"])
        return answer.of(await self.connection.send("POST", "/chat", {"messages": self.items()}))


class ChatKitChat(Chat):
    async def open(self):
        self.thread = (await self.connection.send("POST", "/threads")).json()["id"]
        self.close()

    async def ask(self):
        answer, content = Answer(self.text_of), [{"type": "input_text", "text": workload.QUESTION}]
        message = {"content": content, "attachments": [], "inference_options": {}}
        body = {"type": "threads.add_user_message", "params": {"thread_id": self.thread, "input": message}}
        return answer.of(await self.connection.send("POST", "/chatkit", body))

    @staticmethod
    def text_of(data):
        return data.get("update", {}).get("delta")


class ChainlitChat(Chat):
    """Socket.IO over a WebSocket, without compression."""

    async def open(self):
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade["Sec-WebSocket-Key"] = base64.b64encode(os.urandom(16)).decode()
        request = self.connection.request("GET", "/ws/socket.io/?EIO=4&transport=websocket", None, upgrade)
        await self.connection.exchange(request, Frames(b'"sid"'))
        self.connection.replies[frame("2")] = frame("3", masked=True)  # Engine.IO's ping and pong
        await self.say("40", {"sessionId": str(uuid.uuid4()), "clientType": "webapp"}, Frames(b"40{"))
        await self.say("42", ["connection_successful"], Frames(b'"task_end"', times=2))  # the second: on_chat_start

    async def ask(self):
        answer = Answer(self.text_of)
        message = {"id": str(uuid.uuid4()), "name": "User", "type": "user_message", "output": workload.QUESTION}
        event = ["client_message", {"message": message | {"createdAt": None}, "fileReferences": []}]
        return answer.of(await self.say("42", event, Frames(b'"task_end"')))

    async def say(self, kind, data, reply):
        return await self.connection.exchange(frame(kind + json.dumps(data), masked=True), reply)

    @staticmethod
    def text_of(event):
        key = {"stream_start": "output", "stream_token": "token"}.get(event[0])
        return key and event[1][key]


class Frames(Recording):
    """WebSocket frames, until `mark` has come so many times."""

    def __init__(self, mark, times=1):
        super().__init__()
        self.mark, self.missing, self.searched = mark, times, 0

    def is_whole(self):
        self.missing -= self.data.count(self.mark, max(0, self.searched - len(self.mark) + 1))
        self.searched = len(self.data)
        return self.missing <= 0

    def events(self):
        end = 0
        while end + 2 <= len(self.data):
            size, start = self.data[end + 1], end + 2
            if width := {126: 2, 127: 8}.get(size):
                size, start = int.from_bytes(self.data[start : start + width]), start + width
            end = start + size
            if end <= len(self.data) and self.data.startswith(b"42", start, end):
                yield self.time_of(end), json.loads(self.data[start + 2 : end])


def frame(text, masked=False):
    """A client must mask its frames, and a key of zeros leaves the text as it is."""
    data, flag = text.encode(), 0x80 if masked else 0
    size = bytes([flag | len(data)]) if len(data) < 126 else struct.pack(">BH", flag | 126, len(data))
    return b"\x81" + size + (bytes(4) if masked else b"") + data
