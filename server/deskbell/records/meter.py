"""What has arrived of one request's answer, and when. It bounds the cost if the usage never arrives."""

import re
import time
from dataclasses import dataclass

NOTICEABLE_SECONDS = 0.25  # a longer pause between two deltas may hide reasoning
ONE_WORD = re.compile(r"\s?[!-~]{1,12}\s?")


@dataclass
class Meter:
    is_start_announced: bool = False  # the API sends an event when the model starts, so silence before it is idle
    is_unbounded: bool = False  # the model may have written its whole answer, whatever has arrived
    is_sent: bool = False
    is_answering: bool = False
    deltas: int = 0
    output_bytes: int = 0
    tokens_if_unbatched: int = 0  # a bound for a server that sends each token by itself
    first_pause: float = 0
    later_pauses: float = 0
    silent_since: float | None = None

    def note_sent(self) -> None:
        self.is_sent = True
        if not self.is_start_announced:
            self.note_start()

    def note_start(self, is_answering: bool = False) -> None:
        self.silent_since = self.silent_since or time.monotonic()
        self.is_answering |= is_answering

    def count(self, delta: object) -> None:
        """Count a piece of output: text, or JSON with text in it."""
        if not (text := _text_in(delta)):
            return
        pause, self.silent_since = self.silence, time.monotonic()
        if not self.deltas:
            self.first_pause = pause
        elif pause > NOTICEABLE_SECONDS:
            self.later_pauses += pause
        size = len(text.encode(errors="replace"))
        self.is_answering = True
        self.deltas += 1
        self.output_bytes += size
        self.tokens_if_unbatched += 1 if ONE_WORD.fullmatch(text) else size

    @property
    def silence(self) -> float:
        return time.monotonic() - self.silent_since if self.silent_since else 0


def _text_in(value: object) -> str:
    if isinstance(value, dict | list):
        return "".join(map(_text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""
