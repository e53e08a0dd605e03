"""A run's event log as server-sent events, with its markdown rendered on the way."""

import json
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from flask import Response, request

from deskbell.errors import Refused, StoreUnavailable
from deskbell.records import Json
from deskbell.records.run import Event
from deskbell.runs.tailer import Tailer
from deskbell.service.chat import limits
from deskbell.site import Site
from deskbell.web.markdown import MarkdownStream, render

log = logging.getLogger(__name__)
HEARTBEAT = ":\n\n"
OPEN_STREAMS = 4000
STREAMS_PER_ADDRESS = 40


class Streams:
    """The streams that are open in this process."""

    def __init__(self, site: Site) -> None:
        self._tailer = Tailer(site.store)
        self._heartbeat_seconds = site.settings.heartbeat_seconds
        self._open = Counter[str]()  # by address
        self._lock = threading.Lock()

    def open(self, run_id: str, address: str, messages_per_minute: int) -> Response:
        last_id = request.headers.get("Last-Event-ID") or "0"
        if not (last_id.isascii() and last_id.isdecimal() and len(last_id) < 19):
            raise Refused("bad_request", "Last-Event-ID must be the id of an event.")
        with self._lock:
            if self._open.total() >= OPEN_STREAMS:
                raise limits.busy()
            if self._open[address] >= max(STREAMS_PER_ADDRESS, 2 * messages_per_minute):
                raise Refused("rate_limited", "Too many answers are open at once.", self._heartbeat_seconds)
            self._open[address] += 1
        chunks = _chunks(self._tailer, run_id, int(last_id), self._heartbeat_seconds)
        response = Response(chunks, content_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
        response.call_on_close(lambda: self._close(address))
        return response

    def _close(self, address: str) -> None:
        with self._lock:
            self._open[address] -= 1
            if not self._open[address]:
                del self._open[address]


def _chunks(tailer: Tailer, run_id: str, last_id: int, heartbeat_seconds: float) -> Iterator[str]:
    yield HEARTBEAT
    markdown = MarkdownStream()
    try:
        with closing(tailer.follow(run_id, heartbeat_seconds)) as batches:
            for batch in batches:
                # Events the reader has had are rendered too, so that later patches fit what it shows.
                rendered = [(event, _rendered(event, markdown)) for event in batch]
                yield (
                    "".join(
                        f"id: {event.id}\nevent: {event.kind}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n"
                        for event, data in rendered
                        if event.id > last_id
                    )
                    or HEARTBEAT
                )
    except StoreUnavailable as error:
        log.error("%s", error)  # the stream just ends, and its reader comes back


def _rendered(event: Event, markdown: MarkdownStream) -> Json:
    match event.kind:
        case "text":
            return event.data | {"patch": markdown.feed(event.data["delta"])}
        case "reset":
            return event.data | {"patch": markdown.reset(event.data["text"])}
        case "done":
            return event.data | {"blocks": render(event.data["text"])}
    return event.data
