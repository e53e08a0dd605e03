"""A run's event log as server-sent events, with its markdown rendered on the way."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing

from flask import Response, request

from deskbell.errors import Refused, StoreUnavailable
from deskbell.records import Json
from deskbell.records.run import Event
from deskbell.runs.tailer import Tailer
from deskbell.web.markdown import MarkdownStream, render

log = logging.getLogger(__name__)
HEARTBEAT = ":\n\n"


def event_stream(tailer: Tailer, run_id: str, heartbeat_seconds: float) -> Response:
    last_id = request.headers.get("Last-Event-ID") or "0"
    if not (last_id.isascii() and last_id.isdecimal() and len(last_id) < 19):
        raise Refused("bad_request", "Last-Event-ID must be the id of an event.")
    chunks = _chunks(tailer, run_id, int(last_id), heartbeat_seconds)
    return Response(chunks, content_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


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
