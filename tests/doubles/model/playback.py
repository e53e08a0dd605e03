"""Plays a reply in time: its delays, its hold and its fault."""

import asyncio

from . import http
from .rules import Refusal
from .script import FAILURE, HIDDEN_TOKEN_SECONDS, STREAM_FAULTS, Piece

PAGE = b"<!doctype html><html><title>Sign in</title><body>Sign in to use this network.</body></html>"


async def released(hold):
    while hold and not hold.is_set():  # a threading.Event cannot be awaited
        await asyncio.sleep(0.005)


async def paced(step, events):
    """Yield `events` when they are due, billing each piece as it goes."""
    reply = step.reply
    hold_after = min(reply.hold_after, reply.output_tokens)
    for event in events:
        # With no piece to wait for, the delay and the hold come before the last event.
        is_piece = isinstance(event, Piece)
        is_first = step.billed_output == 0 and (is_piece or event is events[-1])
        if is_first and hold_after == 0:
            await released(reply.hold)
        if pause := reply.first_delay if is_first else reply.delay * is_piece:
            await asyncio.sleep(pause)
        while is_first and step.billed_hidden < reply.hidden:
            await asyncio.sleep(HIDDEN_TOKEN_SECONDS)
            step.billed_hidden += 1
        step.billed_output += is_piece
        yield event
        if is_piece and step.billed_output == hold_after:
            await released(reply.hold)


async def think(step):
    """Take the time that streaming the reply would take."""
    async for _ in paced(step, [*(Piece() for _ in range(step.reply.output_tokens)), {}]):
        pass


async def answered_outright(step, transport):
    """Send what a reply puts in place of any API's answer, if anything. Otherwise the bill starts."""
    reply = step.reply
    instead = reply.status or reply.fault in ("html", "drop")
    step.billed_input = 0 if instead else step.input_tokens
    if instead or reply.hold_after < 0:
        await released(reply.hold)
    if instead:
        await asyncio.sleep(reply.first_delay)
    if reply.status:
        text = f"Scripted error {reply.status}: {reply.error_code or http.REASONS.get(reply.status)}."
        error = Refusal(text, code=reply.error_code, status=reply.status)
        headers = {} if reply.retry_after is None else {"Retry-After": reply.retry_after}
        transport.write(http.message(reply.captured or error.body, reply.status, headers))
    elif reply.fault == "drop":
        transport.close()
    elif instead:
        transport.write(http.message(PAGE, headers={"Content-Type": "text/html"}))
    elif reply.captured is not None:
        transport.write(http.STREAM_HEAD + http.chunk(reply.captured))
        transport.close() if reply.fault == "cut" else transport.write(http.STREAM_END)
    return bool(instead) or reply.captured is not None


async def stream(api, step, transport, verify):
    fault, events = step.reply.fault, list(api.events(step))
    if fault:
        last = max((index for index, event in enumerate(events) if isinstance(event, Piece)), default=0)
        del events[last + 1 :]
        if fault in ("error_event", "failed"):
            events.append(api.failure(step))
    frames = iter([api.encode(event, position) for position, event in enumerate(events)])
    transport.write(http.STREAM_HEAD)
    async for event in paced(step, events):
        if not step.reply.breaks_spec:
            verify("ErrorResponse" if "error" in event else api.EVENT, event)
        if transport.is_closing():
            raise asyncio.CancelledError
        transport.write(http.chunk(next(frames)))
    if fault == "cut":
        transport.close()
    else:
        farewell = http.chunk(api.FAREWELL) if api.FAREWELL and not fault else b""
        transport.write(farewell + http.STREAM_END)


async def send_whole(api, step, transport, verify):
    await think(step)
    if step.reply.fault == "error_event":
        raise Refusal(FAILURE, code=step.reply.error_code, status=500, violation=False)
    body = api.whole(step)
    if not step.reply.breaks_spec:
        verify(api.REPLY, body)
    if step.reply.fault in ("cut", "silent_end"):
        transport.write(http.message(body)[:-20])
        transport.close()
    else:
        transport.write(http.message(body))


async def play(api, step, transport, verify):
    """Answer one request to Responses or Chat Completions."""
    if step.reply.fault not in (None, "html", "drop", *STREAM_FAULTS):
        raise ValueError(f"Only Assistants has the fault {step.reply.fault!r}")
    if not await answered_outright(step, transport):
        await (stream if step.body.get("stream") else send_whole)(api, step, transport, verify)
