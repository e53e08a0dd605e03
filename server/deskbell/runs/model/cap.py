"""The hard cap: each request's worst case is reserved before it is sent, and settled afterwards."""

import random
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from deskbell.errors import Refused
from deskbell.providers.faults import ModelFault
from deskbell.providers.prices import Tariff, theme_tariff
from deskbell.providers.step import Prompt, Step
from deskbell.records.run import Charge, Usage
from deskbell.runs.job import Job
from deskbell.runs.model.worst_case import worst_usage
from deskbell.store.spending import Account, Balance

ADDRESS_SHARE = 5  # one address may spend a fifth of the day's cap
ROOM_WAIT_SECONDS = 20
EMPTY = Balance(0, 0, 0, 0)


@dataclass(frozen=True)
class Cap:
    account: Account
    usd: float
    tokens: float

    def has_room(self, balance: Balance, wanted: Charge, once_settled: bool = False) -> bool:
        usd = balance.usd - balance.reserved_usd * once_settled + wanted.usd
        tokens = balance.tokens - balance.reserved_tokens * once_settled + wanted.tokens
        return usd <= self.usd + 1e-9 and tokens <= self.tokens


def affordable(job: Job, prompt: Prompt) -> tuple[Prompt, Charge]:
    """The prompt, less as many of its oldest turns as would keep it from ever fitting the cap; and its worst case."""
    caps = _caps(job)
    while True:
        worst = _at_highest(job, worst_usage(job, prompt))
        too_small = [cap for cap in caps if not cap.has_room(EMPTY, worst)]
        if not too_small:
            return prompt, worst
        later_turns = [at for at, message in enumerate(prompt.messages) if at and message.role == "visitor"]
        if not later_turns:
            code = "file_too_large" if prompt.messages[0].file else "cap_reached"
            raise Refused(code, _why(job, too_small[0], EMPTY, worst))
        prompt = replace(prompt, messages=prompt.messages[later_turns[0] :])


def paid(job: Job, worst: Charge, request: Callable[[], Step]) -> Step:
    """Whatever does not report its usage, such as a cut or cancelled stream, keeps its whole reservation."""
    caps = _caps(job)
    charge = worst
    step, is_providers_fault = None, False
    _reserve(job, caps, worst)
    try:
        step = request()
        if usage := step.usage:
            charge = Charge(_tariff(job).cost(usage), usage.input_tokens, usage.output_tokens)
        return step
    except ModelFault as fault:
        is_providers_fault = True
        # A remote run goes on spending, whatever became of the request that asked after it.
        if not job.run.notes.get("is_started"):
            if not fault.billable:
                charge = Charge()
            elif fault.output_bytes is not None:
                charge = _at_highest(job, Usage(worst.input_tokens, min(fault.output_bytes, worst.output_tokens)))
        raise
    finally:
        with job.site.store.transaction():
            if step and job.run.notes.get("thread"):
                charge -= _kept_by_earlier_steps(job, caps, step, worst)
            job.site.store.runs.charge(job.run.id, charge - worst)
            for cap in caps:
                owed = Charge() if is_providers_fault and cap.account.payer else charge
                job.site.store.spending.add(cap.account, owed - worst, Charge() - worst)


def _kept_by_earlier_steps(job: Job, caps: list[Cap], step: Step, worst: Charge) -> Charge:
    """A remote run reports its usage only at its end, for all of its steps. Until then each keeps its reservation."""
    run = job.site.store.runs.lock(job.run.id)
    if run is None or run.ended_at is not None:
        return Charge()
    key = [job.run.notes["thread"], *(cap.account.day for cap in caps)]
    noted_key, amounts = run.notes.get("kept", (None, ()))
    kept = Charge(*amounts) if noted_key == key else Charge()
    job.run.notes["kept"] = [key, astuple(Charge() if step.usage else kept + worst)]
    job.site.store.runs.set_notes(run.id, run.notes | {"kept": job.run.notes["kept"]})
    return kept if step.usage else Charge()


def _tariff(job: Job) -> Tariff:
    endpoint = job.site.endpoint(job.theme)
    return theme_tariff(replace(endpoint, model=endpoint.model or job.run.notes.get("model", "")), job.theme)


def _at_highest(job: Job, usage: Usage) -> Charge:
    return Charge(_tariff(job).worst_cost(usage), usage.input_tokens, usage.output_tokens)


def _caps(job: Job) -> list[Cap]:
    if job.run.options.max_usd is not None:
        return []
    name, limits = job.theme.name, job.theme.limits
    day = datetime.now(ZoneInfo(job.theme.timezone)).date().isoformat()
    shares = {"": 1, job.run.payer: ADDRESS_SHARE} if job.run.payer else {"": 1}
    return [
        Cap(Account(name, payer, day), limits.daily_usd / share, limits.daily_tokens / share)
        for payer, share in shares.items()
    ]


def _reserve(job: Job, caps: list[Cap], worst: Charge) -> None:
    """Waits a while if only other requests' reservations are in the way."""
    store, give_up_at = job.site.store, time.monotonic() + ROOM_WAIT_SECONDS
    while True:
        with job.lease.held() as run:
            if run.options.max_usd is not None and run.cost_usd + worst.usd > run.options.max_usd:
                raise Refused("cap_reached", f"A request could cost ${worst.usd:.4f}, which passes the run's limit.")
            full = [
                (cap, balance) for cap in caps if not cap.has_room(balance := store.spending.lock(cap.account), worst)
            ]
            if not full:
                store.runs.charge(run.id, worst)
                for cap in caps:
                    store.spending.add(cap.account, worst, worst)
                return
        for cap, balance in full:
            if time.monotonic() > give_up_at or not cap.has_room(balance, worst, once_settled=True):
                raise Refused("cap_reached", _why(job, cap, balance, worst))
        job.lease.interrupt.sleep(random.uniform(0.2, 1))


def _why(job: Job, cap: Cap, balance: Balance, worst: Charge) -> str:
    whose = "One visitor address's fifth of the daily cap" if cap.account.payer else "The daily cap"
    fix = 'Raise "limits" in conf.json' if cap.account.theme else 'Use a theme with higher "limits"'
    return (
        f'{whose} of "{cap.account.theme or "ask()"}" is reached: ${balance.usd:.4f} of ${cap.usd:g} and '
        f"{balance.tokens:,} of {cap.tokens:,.0f} tokens are used, and the next request could take "
        f"${worst.usd:.4f} and {worst.tokens:,}. {fix}"
        + ("." if _tariff(job).is_known else ', or state the model\'s "prices".')
    )
