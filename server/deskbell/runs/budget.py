"""The hard cap: each request's worst case is reserved before it is sent, and settled afterwards."""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from deskbell.errors import Refused
from deskbell.providers.faults import ModelFault
from deskbell.providers.prices import Tariff, tariff
from deskbell.providers.step import Prompt, Step, function_schema
from deskbell.records.conversation import Message
from deskbell.records.files import PDF
from deskbell.records.run import Charge, Usage
from deskbell.runs.job import Job
from deskbell.store.spending import Account, Balance

ADDRESS_SHARE = 5  # one address may spend a fifth of the day's budget
# A token is at least a byte. These cover what servers wrap around the text.
REQUEST_TOKENS = 500
ITEM_TOKENS = 20
IMAGE_TOKENS = 50_000
ROOM_WAIT_SECONDS = 20


@dataclass(frozen=True)
class Cap:
    account: Account
    usd: float
    tokens: float
    reservation: Charge

    def has_room(self, balance: Balance, once_settled: bool = False) -> bool:
        usd = balance.usd - balance.reserved_usd * once_settled + self.reservation.usd
        tokens = balance.tokens - balance.reserved_tokens * once_settled + self.reservation.tokens
        return usd <= self.usd + 1e-9 and tokens <= self.tokens


def paid(job: Job, prompt: Prompt, request: Callable[[], Step]) -> Step:
    """Whatever does not report its usage, such as a cut or cancelled stream, keeps its whole reservation."""
    endpoint = job.site.endpoint(job.theme)
    prices = tariff(replace(endpoint, model=endpoint.model or job.run.notes.get("model", "")), job.theme.prices)
    most = _worst_usage(job, prompt, prices)
    charge = worst = Charge(prices.worst_cost(most), most.input_tokens, most.output_tokens)
    caps = _caps(job, worst, _is_unbounded(job, prompt))
    _reserve(job, caps, worst, prices)
    try:
        step = request()
        if usage := step.usage:
            charge = Charge(prices.cost(usage), usage.input_tokens, usage.output_tokens)
        return step
    except ModelFault as fault:
        # A remote run goes on spending, whatever became of the request that asked after it.
        if not fault.billable and not job.run.notes.get("is_started"):
            charge = Charge()
        raise
    finally:
        with job.site.store.transaction():
            job.site.store.runs.charge(job.run.id, charge - worst)
            for cap in caps:
                job.site.store.spending.add(cap.account, charge - cap.reservation, Charge() - cap.reservation)


def _worst_usage(job: Job, prompt: Prompt, prices: Tariff) -> Usage:
    fixed = [prompt.instructions, prompt.params, [function_schema(tool) for tool in prompt.tools], job.run.notes]
    tokens = REQUEST_TOKENS + _size(fixed) + sum(map(_worst_tokens, prompt.messages))
    return Usage(max(tokens, prices.context_tokens * _is_unbounded(job, prompt)), prompt.max_output_tokens)


def _worst_tokens(message: Message) -> int:
    calls = [(call.name, call.arguments, call.output) for call in message.calls]
    items = _size([message.full_text, message.native, calls]) + ITEM_TOKENS * (1 + 2 * len(calls))
    return items + IMAGE_TOKENS * bool(message.binary_file)


def _is_unbounded(job: Job, prompt: Prompt) -> bool:
    """A PDF's size says nothing of its tokens, and an assistant's own tools add what they find."""
    has_pdf = any(message.file and message.file.media_type == PDF for message in prompt.messages)
    return has_pdf or any(tool["type"] != "function" for tool in job.run.notes.get("tools", ()))


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _caps(job: Job, worst: Charge, is_unbounded: bool) -> list[Cap]:
    if job.run.options.max_usd is not None:
        return []
    theme, day = job.theme, datetime.now(ZoneInfo(job.theme.timezone)).date().isoformat()
    caps = [Cap(Account(theme.name, "", day), theme.limits.daily_usd, theme.limits.daily_tokens, worst)]
    if job.run.payer:
        usd, tokens = caps[0].usd / ADDRESS_SHARE, caps[0].tokens / ADDRESS_SHARE
        if is_unbounded:  # a whole context would never fit an address's share
            worst = Charge(min(worst.usd, usd / 2), min(worst.tokens, int(tokens / 2)))
        caps.append(Cap(Account(theme.name, job.run.payer, day), usd, tokens, worst))
    return caps


def _reserve(job: Job, caps: list[Cap], worst: Charge, prices: Tariff) -> None:
    """Waits a while if only other requests' reservations are in the way."""
    store, give_up_at = job.site.store, time.monotonic() + ROOM_WAIT_SECONDS
    while True:
        with job.lease.held() as run:
            if run.options.max_usd is not None and run.cost_usd + worst.usd > run.options.max_usd:
                raise Refused("cap_reached", f"A request could cost ${worst.usd:.4f}, which passes the run's limit.")
            full = [(cap, balance) for cap in caps if not cap.has_room(balance := store.spending.lock(cap.account))]
            if not full:
                store.runs.charge(run.id, worst)
                for cap in caps:
                    store.spending.add(cap.account, cap.reservation, cap.reservation)
                return
        for cap, balance in full:
            if time.monotonic() > give_up_at or not cap.has_room(balance, once_settled=True):
                raise Refused("cap_reached", _why(cap, balance, prices))
        job.lease.interrupt.sleep(random.uniform(0.2, 1))


def _why(cap: Cap, balance: Balance, prices: Tariff) -> str:
    whose = "One visitor address's fifth of the daily cap" if cap.account.payer else "The daily cap"
    fix = 'Raise "limits" in conf.json' if cap.account.theme else 'Use a theme with higher "limits"'
    return (
        f'{whose} of "{cap.account.theme or "ask()"}" is reached: ${balance.usd:.4f} of ${cap.usd:g} and '
        f"{balance.tokens:,} of {cap.tokens:,.0f} tokens are used, and the next request could take "
        f"${cap.reservation.usd:.4f} and {cap.reservation.tokens:,}. {fix}"
        + ("." if prices.is_known else ', or state the model\'s "prices".')
    )
