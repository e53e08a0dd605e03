"""Fits a run's request to its budget, and tells the reasons apart where it cannot be sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from deskbell.errors import Refused
from deskbell.providers.prices import Tariff
from deskbell.providers.step import Preset, Prompt
from deskbell.records.conversation import Message
from deskbell.records.files import PDF, TEXT
from deskbell.records.run import Usage
from deskbell.runs.cap import daily
from deskbell.runs.cap.habits import Habits, Part
from deskbell.runs.cap.limit import SpendingLimit
from deskbell.runs.cap.payment import highest_charge
from deskbell.runs.job import Job
from deskbell.runs.model.history import turns


@dataclass(frozen=True)
class Admission:
    job: Job
    tariff: Tariff
    habits: Habits
    preset: Preset
    history: Sequence[Message]

    def budget(self) -> daily.DailyBudget | SpendingLimit:
        is_under_way = any(message.role != "visitor" for message in self.history)
        return self.job.engine.limit or daily.DailyBudget(self.job, is_under_way)

    def parts(self, prompt: Prompt) -> list[Part]:
        return self.job.engine.sizes.of_prompt(prompt, self.preset.tokens)

    def most(self, prompt: Prompt, parts: Sequence[Part]) -> Usage:
        return Usage(self.habits.input_bound(parts), prompt.max_output_tokens)

    def affordable(self, prompt: Prompt) -> tuple[Prompt, list[Part]]:
        """Drop as many of the oldest turns as would keep the request from fitting even an unspent cap."""
        job, kept = self.job, turns(prompt.messages)
        file = kept[-1][0].file
        if job.run.payer and file and file.media_type in (PDF, TEXT):
            tokens = job.engine.sizes.of_file(file)
            if self._share(Usage(tokens, 0)) > daily.ADDRESS_SHARE:
                raise Refused("file_too_large", f"A file of up to {tokens:,} tokens is more than one address's share.")
        while not job.engine.limit and self._share(self.most(prompt, parts := self.parts(prompt))) > 1:
            if len(kept) == 1 and file:
                raise Refused("file_too_large", 'A request with this file could cost more than the daily "limits".')
            if len(kept) == 1:
                return prompt, parts
            del kept[0]
            prompt = replace(prompt, messages=[message for turn in kept for message in turn])
        return prompt, self.parts(prompt) if job.engine.limit else parts

    @contextmanager
    def explaining(self, prompt: Prompt) -> Iterator[None]:
        """Turn the cap's refusal into "conversation_full" if a new conversation would still fit."""
        try:
            yield
        except daily.CapReached as refusal:
            if refusal.account.payer:
                raise
            fresh = replace(prompt, messages=turns(prompt.messages)[-1][:1])
            worst = highest_charge(self.tariff, self.most(fresh, self.parts(fresh)))
            is_long = len(turns(prompt.messages)) > 1
            if is_long and daily.DailyBudget(self.job, is_under_way=False).would_admit(refusal.spent, worst):
                raise Refused("conversation_full", f"{refusal} A new conversation would still fit.") from None
            daily.alert_owner(self.job.site, self.job.theme, "cap_reached")
            raise

    def _share(self, usage: Usage) -> float:
        charge = highest_charge(self.tariff, usage)
        return daily.used_share(self.job.theme.limits, charge.usd, charge.tokens)
