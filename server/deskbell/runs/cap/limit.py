"""A fixed sum for all the requests of one process, which an experiment has in place of the daily cap."""

import threading

from deskbell.errors import Refused
from deskbell.records.run import Charge


class SpendingLimit:
    def __init__(self, max_usd: float, spent_usd: float) -> None:
        self._max_usd, self._spent_usd = max_usd, spent_usd
        self._reserved: list[float] = []
        self._settled = threading.Condition()

    def reserve(self, worst: Charge) -> None:
        with self._settled:
            self._settled.wait_for(lambda: not self._reserved or self._has_room(worst))
            if not self._has_room(worst):
                raise Refused(
                    "cap_reached",
                    f"${self._spent_usd:.4f} of the spending limit of ${self._max_usd:g} is used, and the next request "
                    f'could cost ${worst.usd:.4f}. Raise "max_usd", lower the output limit ("max_completion_tokens" in '
                    '"ai_config"), or state the model\'s "prices" if they are lower.',
                )
            self._reserved.append(worst.usd)

    def settle(self, worst: Charge, charge: Charge) -> None:
        with self._settled:
            self._reserved.remove(worst.usd)
            self._spent_usd += charge.usd
            self._settled.notify_all()

    def refund(self, charge: Charge) -> None:
        with self._settled:
            self._spent_usd -= charge.usd

    def _has_room(self, worst: Charge) -> bool:
        return self._spent_usd + sum(self._reserved) + worst.usd <= self._max_usd
