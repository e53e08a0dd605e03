"""500 chats within a second, of which none may fail; then 2,000, which may be refused, but quickly and politely."""

import asyncio
from collections import Counter

from ..client import ChatFailed
from ..load import Failure, ask, burst, first_texts, scaled
from ..report import Check, Comparison, p95
from ..servers import deskbell, model_for

MANY, TOO_MANY = 500, 2000
QUICK_SECONDS = 2
NORMAL = 1.05


async def run(repeats, scale):
    with model_for("plain") as model, deskbell(model) as server:
        expected = (await ask(model)).text
        await ask(server)
        [before] = await first_texts([server], min(repeats, 3), expected)

        result = await burst(server, model, scaled(MANY, scale), expected)
        yield Check(f"{len(result.outcomes):,} chats: none fails", describe(result), not result.failures)

        result = await burst(server, model, scaled(TOO_MANY, scale), expected)
        name = f"{len(result.outcomes):,} chats: each is answered, or refused with Retry-After in {QUICK_SECONDS} s"
        is_polite = all(retry_after(failure) and failure.seconds <= QUICK_SECONDS for failure in result.failures)
        yield Check(name, describe(result), is_polite and len(result.failures) < len(result.outcomes))

        await asyncio.sleep(max(map(retry_after, result.failures), default=0))
        [after] = await first_texts([server], min(repeats, 3), expected)
        yield Comparison("First text of a lone chat, once Retry-After has passed", after, "before", before, NORMAL)


def retry_after(failure):
    is_refusal = isinstance(failure.error, ChatFailed) and failure.error.status in (429, 503)
    return int(failure.error.headers.get("retry-after", 0)) if is_refusal else 0


def describe(result):
    firsts = [outcome.first_text for outcome in result.outcomes if not isinstance(outcome, Failure)]
    refused = [failure.seconds for failure in result.failures if retry_after(failure)]
    failed = Counter(repr(failure.error)[:160] for failure in result.failures if not retry_after(failure))
    lines = [
        "CPU: " + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in result.cpu_seconds.items()),
        f"memory {result.megabytes:.0f} MB",
        *([f"p95 first text {p95(firsts):.2f} s"] if firsts else []),
        *([f"refusals took {min(refused):.2f} to {max(refused):.2f} s"] if refused else []),
        *(f"{count} times {error}" for error, count in failed.most_common(3)),
        f"{len(firsts)} answered, {len(refused)} refused, {failed.total()} failed",
    ]
    return "\n  ".join(lines)
