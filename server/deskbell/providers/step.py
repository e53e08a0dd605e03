"""What every provider is given and gives back."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from deskbell.records import Json
from deskbell.records.conversation import Call, Message, new_id
from deskbell.records.run import Usage
from deskbell.records.theme import Tool


@dataclass(frozen=True)
class Prompt:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Tool]
    may_call: bool  # false for the last answer after the step limit
    max_output_tokens: int
    limit_name: str | None  # what the theme calls the output limit, if it sets one
    params: Json


@dataclass(frozen=True)
class Step:
    text: str
    calls: Sequence[Call] = ()
    ending: Literal["whole", "cut_off", "refused"] = "whole"
    native: Json | None = None
    usage: Usage | None = None


class Provider(Protocol):
    def step(self, prompt: Prompt, on_text: Callable[[str], None]) -> Step:
        """Raises ModelFault or Interrupted."""


class Keeper(Protocol):
    """What the engine does for a provider whose work outlives a request."""

    notes: Json  # kept with the run

    def note(self, **notes: Any) -> None: ...

    def delete_later(self, litter: Json, instead_of: int | None = None) -> int:
        """Have `Remote.delete` called with this once the run has ended."""

    def pause(self, polls: int) -> None:
        """Wait before the next poll, or raise if there have been too many."""


class Interrupted(Exception):
    """The run was stopped, or belongs to another consumer now."""


@dataclass
class Interrupt:
    """Lets another thread end a wait at once, even one on a silent socket."""

    _fired: threading.Event = field(default_factory=threading.Event)
    _action: Callable[[], None] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def fire(self) -> None:
        with self._lock:
            self._fired.set()
            if self._action:
                self._action()

    def check(self) -> None:
        if self._fired.is_set():
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        self._fired.wait(seconds)
        self.check()

    @contextmanager
    def by(self, action: Callable[[], None]) -> Iterator[None]:
        self._action = action
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._action = None


def requested_call(model_id: object, name: object, arguments: object, earlier: Sequence[Call]) -> Call:
    """A call as a server sent it. Compatible servers leave out ids, repeat them, and send arguments as objects."""
    own_id = new_id("call")
    if not isinstance(model_id, str) or not model_id or any(call.model_id == model_id for call in earlier):
        model_id = own_id
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments)
    return Call(id=own_id, model_id=model_id, name=str(name or "unnamed"), arguments=arguments)


def replayed_call(call: Call) -> Json:
    """Servers that parse the history refuse all of it for one broken call, whose output explains it anyway."""
    try:
        is_object = isinstance(json.loads(call.arguments, parse_constant=int), dict)
    except (ValueError, RecursionError):
        is_object = False
    return {"name": re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]), "arguments": call.arguments if is_object else "{}"}


def usage_from(reply: Json, input_key: str, output_key: str) -> Usage | None:
    reported = reply.get("usage")
    if not isinstance(reported, dict):
        return None
    counts = reported.get(input_key), reported.get(output_key)
    if not (isinstance(counts[0], int) and isinstance(counts[1], int) and counts[0] > 0 <= counts[1]):
        return None
    details = reported.get(f"{input_key}_details") or {}
    parts = [details.get(key) or 0 for key in ("cached_tokens", "cache_write_tokens")]
    is_plausible = all(isinstance(part, int) and part >= 0 for part in parts) and sum(parts) <= counts[0]
    cached, written = parts if is_plausible else (0, 0)
    return Usage(counts[0], counts[1], cached, written, str(reply.get("service_tier") or ""))


def function_schema(tool: Tool) -> Json:
    # `strict` is always stated: left out, Responses would try strict mode and fill in optional parameters.
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "strict": tool.strict,
    }
