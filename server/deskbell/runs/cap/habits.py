"""What finished requests have shown about one model. It tightens the bound on a request that reports no usage."""

import hashlib
import json
import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from deskbell.records.meter import Meter
from deskbell.records.run import Usage

HIDDEN_TOKENS_PER_SECOND = 500
UNSEEN_TOKENS = 10  # those that frame an answer, or are on their way when it is cut
UNSEEN_TOKENS_PER_CALL = 20
REMEMBERED_PREFIXES = 20_000


class Part(NamedTuple):
    """A piece of a prompt."""

    digest: bytes  # of this piece and all before it
    tokens: int  # at most

    @classmethod
    def after(cls, earlier: Sequence["Part"], content: object, extra_tokens: int) -> "Part":
        data = json.dumps(content, ensure_ascii=False).encode(errors="replace")
        digest = hashlib.sha256((earlier[-1].digest if earlier else b"") + data).digest()
        return cls(digest, len(data) + extra_tokens)  # a token is at least a byte


class Habits:
    def __init__(self) -> None:
        self.service_tier = ""
        self._prefix_tokens = OrderedDict[bytes, int]()
        self._latency = math.inf  # the shortest wait for an answer that had no hidden reasoning
        self._is_unbatched: bool | None = None  # every token has come in a delta of its own

    def input_bound(self, parts: Sequence[Part]) -> int:
        """Count a beginning that the server has counted before at its figure, and the rest by its bytes."""
        tokens = 0
        for part in parts:
            tokens += part.tokens
            tokens = min(tokens, self._prefix_tokens.get(part.digest, tokens))
        return tokens

    def output_bound(self, meter: Meter) -> int:
        """Count what has arrived, and as much hidden reasoning as fits into the pauses."""
        first, last = (meter.first_pause, meter.silence) if meter.deltas else (meter.silence, 0)
        pauses = max(0, first - (0 if math.isinf(self._latency) else self._latency)) + meter.later_pauses + last
        arrived = meter.tokens_if_unbatched if self._is_unbatched else meter.output_bytes
        return arrived + UNSEEN_TOKENS + math.ceil(pauses * HIDDEN_TOKENS_PER_SECOND)

    def learn(self, parts: Sequence[Part], reply: Part | None, usage: Usage, meter: Meter, calls: int) -> None:
        self.service_tier = usage.service_tier or "default"
        if meter.is_unbounded:  # the figures are a remote run's, for several requests
            return
        for part in parts:
            self._remember(part, usage.input_tokens)
        if reply:
            self._remember(reply, usage.input_tokens + usage.output_tokens + UNSEEN_TOKENS)
        if meter.deltas:
            visible = usage.output_tokens - usage.reasoning_tokens - UNSEEN_TOKENS - UNSEEN_TOKENS_PER_CALL * calls
            self._is_unbatched = self._is_unbatched is not False and visible <= meter.tokens_if_unbatched
            if self._is_unbatched and not usage.reasoning_tokens:
                self._latency = min(self._latency, meter.first_pause)

    def _remember(self, part: Part, tokens: int) -> None:
        self._prefix_tokens[part.digest] = min(tokens, self._prefix_tokens.pop(part.digest, tokens))
        if len(self._prefix_tokens) > REMEMBERED_PREFIXES:
            self._prefix_tokens.popitem(last=False)
