"""The child process that holds the embedding model, and answers the site's other processes on loopback."""

import json
import os
import secrets
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deskbell.errors import DeskbellError
from deskbell.hosting.process import run_server
from deskbell.hosting.state import Address
from deskbell.knowledge.meaning import files, similarity
from deskbell.knowledge.meaning.encoder import Encoder

BACKGROUND_NICENESS = 10


class EmbeddingServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.encoder = encoder
        self.api_key = secrets.token_urlsafe(32)
        # Each path has its own thread, so that a visitor's question never waits behind a site's passages.
        self.workers = {
            "/now": ThreadPoolExecutor(1),
            "/background": ThreadPoolExecutor(1, initializer=_lower_priority),
        }


class Handler(BaseHTTPRequestHandler):
    server: EmbeddingServer

    def do_POST(self) -> None:
        """Answer a JSON list of texts with their vectors, one after the other."""
        if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), self.server.api_key.encode()):
            return self.send_error(HTTPStatus.UNAUTHORIZED)
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # Texts that are still waiting at the caller's time-out are dropped, so that a burst leaves no backlog.
        vectors = self.server.workers[self.path].map(self._embed, texts, timeout=float(self.headers["Timeout"]))
        try:
            body = b"".join(vectors)
        except TimeoutError:
            return self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def _embed(self, text: str) -> bytes:
        return similarity.packed(self.server.encoder.encode(text))

    def log_message(self, *_: object) -> None:
        """Keep the log for errors."""


def start(choice: str) -> tuple[object, Address]:
    folder = files.prepare(choice, lambda line: print(line, flush=True))
    try:
        encoder = Encoder(folder)
        encoder.encode("Hello")
    except (OSError, ValueError, LookupError) as error:
        raise DeskbellError(
            f"The files in {folder} are damaged ({error}). Delete them, and fetch them again."
        ) from None
    server = EmbeddingServer(encoder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server, Address(f"127.0.0.1:{server.server_port}", server.api_key, files.fingerprint(folder))


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere, this would slow the whole process
        os.nice(BACKGROUND_NICENESS)


if __name__ == "__main__":
    run_server(start)
