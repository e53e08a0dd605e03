"""What a model's tokens cost."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass

from deskbell.providers.endpoint import Endpoint
from deskbell.records.run import Usage
from deskbell.records.theme import Prices, Theme

UNKNOWN_PRICES = Prices(input=10, output=50)
LISTED_TIERS = (None, "auto", "default", "flex")  # service tiers that cost no more than the list says
ABOVE_EVERY_TIER = 10_000_000


@dataclass(frozen=True)
class Tariff:
    highest: Prices
    is_known: bool = True
    exact_cost: Callable[[Usage], float] | None = None  # with caching and tiers
    context_tokens: int | None = None  # no answer can be longer

    def worst_cost(self, usage: Usage) -> float:
        return (usage.input_tokens * self.highest.input + usage.output_tokens * self.highest.output) / 1e6

    def cost(self, usage: Usage) -> float:
        return (self.exact_cost or self.worst_cost)(usage)


UNKNOWN = Tariff(UNKNOWN_PRICES, is_known=False)


def tariff(endpoint: Endpoint, own_prices: Prices | None = None) -> Tariff:
    if endpoint.is_local:
        return Tariff(Prices(0, 0))
    if own_prices:
        return Tariff(own_prices)
    minute = int(time.time() // 60)
    return _listed(endpoint.model, endpoint.base_url, minute) or _listed(endpoint.model, None, minute) or UNKNOWN


def theme_tariff(endpoint: Endpoint, theme: Theme) -> Tariff:
    is_dearer = theme.params.get("service_tier") not in LISTED_TIERS
    return UNKNOWN if is_dearer and not theme.prices else tariff(endpoint, theme.prices)


@functools.lru_cache(maxsize=256)
def _listed(model: str, base_url: str | None, minute: int) -> Tariff | None:
    """Some prices change with the date or the time of day, so they are kept for that minute only."""
    import genai_prices  # a tenth of a second that most commands never need

    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_api_url=base_url)
    except LookupError:
        return None

    def cost(usage: Usage) -> float:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        tier = {"service_tier": usage.service_tier} if usage.service_tier else None
        return float(found.model.calc_price(counts, found.provider, price_context=tier).total_price)

    def dearest(tier: str) -> Prices:
        many = ABOVE_EVERY_TIER
        plain, cached = (cost(Usage(many, 0, 0, written, tier)) for written in (0, many))
        return Prices(max(plain, cached) * 1e6 / many, (cost(Usage(many, many, 0, 0, tier)) - plain) * 1e6 / many)

    highest = max(dearest(""), dearest("priority"), key=lambda prices: prices.output)  # an account can default to it
    if not highest.output:  # listed, but with no price per token
        return None
    return Tariff(highest, True, cost, found.model.context_window)
