"""What a model's tokens cost."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from deskbell.providers.endpoint import Endpoint
from deskbell.records.run import Usage
from deskbell.records.theme import Prices

UNKNOWN_PRICES = Prices(input=10, output=50)
UNKNOWN_CONTEXT_TOKENS = 128_000
ABOVE_EVERY_TIER = 10_000_000


@dataclass(frozen=True)
class Tariff:
    highest: Prices
    is_known: bool = True
    context_tokens: int = UNKNOWN_CONTEXT_TOKENS
    exact_cost: Callable[[Usage], float] | None = None  # with caching and tiers

    def worst_cost(self, usage: Usage) -> float:
        return (usage.input_tokens * self.highest.input + usage.output_tokens * self.highest.output) / 1e6

    def cost(self, usage: Usage) -> float:
        return (self.exact_cost or self.worst_cost)(usage)


def tariff(endpoint: Endpoint, own_prices: Prices | None = None) -> Tariff:
    if endpoint.is_local:
        return Tariff(Prices(0, 0))
    listed = _listed(endpoint.model, endpoint.base_url) or _listed(endpoint.model, None)
    if own_prices:
        return Tariff(own_prices, context_tokens=listed.context_tokens if listed else UNKNOWN_CONTEXT_TOKENS)
    return listed or Tariff(UNKNOWN_PRICES, is_known=False)


@functools.lru_cache(maxsize=256)
def _listed(model: str, base_url: str | None) -> Tariff | None:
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
        return float(found.model.calc_price(counts, found.provider).total_price)

    many = ABOVE_EVERY_TIER
    dearest_input = max(cost(Usage(many, 0)), cost(Usage(many, 0, cache_write_tokens=many)))
    dearest_output = cost(Usage(many, many)) - cost(Usage(many, 0))
    if not dearest_output:  # listed, but with no price per token
        return None
    highest = Prices(dearest_input * 1e6 / many, dearest_output * 1e6 / many)
    return Tariff(highest, True, found.model.context_window or UNKNOWN_CONTEXT_TOKENS, cost)
