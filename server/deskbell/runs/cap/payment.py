"""Paying for one request: its worst case is reserved before it is sent, and settled afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from deskbell.providers.faults import ModelFault
from deskbell.providers.prices import Tariff
from deskbell.providers.step import Interrupted, Step
from deskbell.records.meter import Meter
from deskbell.records.run import Charge, Usage
from deskbell.runs.cap.habits import Habits


class Budget(Protocol):
    """A theme's day, or an experiment's limit."""

    def reserve(self, worst: Charge) -> None:
        """Wait until there is room, or raise Refused if there will be none."""

    def settle(self, worst: Charge, charge: Charge) -> None: ...

    def refund(self, charge: Charge) -> None: ...


@dataclass
class Payment:
    budget: Budget
    tariff: Tariff
    most: Usage  # that the request can use
    habits: Habits = field(default_factory=Habits)
    is_server_down: Callable[[], bool] = lambda: False
    charge: Charge = field(default_factory=Charge)  # what the request has cost, or can have

    def reserve(self) -> None:
        self.charge = self._worst = highest_charge(self.tariff, self.most)
        self.budget.reserve(self._worst)

    def settle(self) -> None:
        self.budget.settle(self._worst, self.charge)

    def make(self, request: Callable[[], Step], meter: Meter) -> Step:
        """Reserve, send and settle, for a caller that has no commit to settle in."""
        self.reserve()
        try:
            return self.send(request, meter)
        finally:
            self.settle()

    def send(self, request: Callable[[], Step], meter: Meter) -> Step:
        """Make the request, and work out its charge however it ends."""
        try:
            step = request()
            if usage := step.usage:
                self.charge = Charge(self.tariff.cost(usage), usage.input_tokens, usage.output_tokens)
            else:
                self.charge = self._bound(meter)
            return step
        except (ModelFault, Interrupted) as end:
            # If we hung up, the model may have been reasoning. If the server did, it bills only what it answered.
            we_hung_up = isinstance(end, Interrupted) or (end.kind == "silent" and meter.silent_since is not None)
            may_be_billed = meter.is_unbounded or meter.is_answering or (we_hung_up and meter.is_sent)
            self.charge = self._bound(meter) if may_be_billed else Charge()
            is_in_doubt = we_hung_up and isinstance(end, ModelFault) and not (meter.deltas or meter.is_unbounded)
            if is_in_doubt and self.charge.usd and self.is_server_down():
                self.charge = Charge()
            raise

    def _bound(self, meter: Meter) -> Charge:
        limit = self.most.output_tokens
        output = limit if meter.is_unbounded else min(limit, self.habits.output_bound(meter))
        return highest_charge(self.tariff, Usage(self.most.input_tokens, output, service_tier=self.habits.service_tier))


def highest_charge(tariff: Tariff, usage: Usage) -> Charge:
    return Charge(tariff.worst_cost(usage), usage.input_tokens, usage.output_tokens, is_bound=True)
