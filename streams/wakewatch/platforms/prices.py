"""Dollars from a model and its tokens: the user's price, the source's figure, or the list price.

List prices are the data that is installed with genai-prices, and nothing is fetched. Its own
calculator takes 200 µs a request, so only its lookup is used, once for each model. A test holds the
arithmetic here to the calculator's.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from wakewatch.platforms.steps import Spend
from wakewatch.settings.prices import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

MAX_MODELS = 1024
MAX_DOLLARS = 1e12

_LOCAL = ("ollama", "lmstudio", "llama.cpp", "vllm")
"""Providers that charge nothing for a model whose maker would."""
_RESELLERS = ("aws", "openrouter")
"""Their names for a model say who made it, and so are nobody else's."""
_HALF_HOUR = 1800
"""A list price changes with the date, or with the time of day, on the half hour."""


class _Rates(NamedTuple):
    """Dollars for a million tokens, in a request whose input is `above` so many."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    request: float = 0.0


class Prices:
    """`own` is the `[prices]` table."""

    def __init__(self, own: Mapping[str, Price] | None = None) -> None:
        longest_first = sorted((own or {}).items(), key=lambda it: -len(it[0].replace("*", "")))
        self._own = [(name.lower().replace("[", "[[]"), price) for name, price in longest_first]
        self._own_rates = lru_cache(MAX_MODELS)(self._find_own)

    def cost(self, spend: Spend, at: float) -> tuple[float | None, bool]:
        """The dollars, or None for a model with no price, and whether they were worked out here."""
        tiers = self._own_rates(spend.model) if self._own and spend.model else ()
        # A router that has no price for its model gives -1 a token.
        given = None if (spend.cost_usd or 0) < 0 else spend.cost_usd
        if not (tiers or given) and spend.model:
            tiers = _listed(spend.model, spend.provider, int(at // _HALF_HOUR))
        if not tiers:
            return given, False
        whole_input = spend.input + spend.cache_read + spend.cache_write
        rates = next(it for it in tiers if whole_input > it.above)
        for_an_hour = min(spend.cache_write_1h, spend.cache_write)
        millionths = (
            spend.input * rates.input
            + spend.output * rates.output
            + spend.cache_read * rates.cache_read
            + (spend.cache_write - for_an_hour) * rates.cache_write
            + for_an_hour * rates.cache_write_1h
        )
        return min(round(millionths / 1e6 + rates.request, 9), MAX_DOLLARS), True

    def _find_own(self, model: str) -> tuple[_Rates, ...]:
        for pattern, price in self._own:
            if fnmatchcase(model.lower(), pattern):
                read = price.input if price.cache_read is None else price.cache_read
                write = price.input if price.cache_write is None else price.cache_write
                return (_Rates(-1, price.input, price.output, read, write, write),)
        return ()


LIST_PRICES = Prices()


@lru_cache(MAX_MODELS)
def _listed(model: str, provider: str | None, half_hour: int) -> tuple[_Rates, ...]:
    """The model's rates at that time, the tier of the longest requests first."""
    found = _look_up(model.lower(), provider and provider.lower())
    when = datetime.fromtimestamp(half_hour * _HALF_HOUR, UTC)
    if found is None or (price := found.get_prices(when)).input_mtok is None:
        return ()

    def either(rate: Any, otherwise: Any) -> Any:
        return otherwise if rate is None else rate

    read = either(price.cache_read_mtok, price.input_mtok)
    write = either(price.cache_write_mtok, price.input_mtok)
    rates = [price.input_mtok, either(price.output_mtok, 0), read, write]
    rates += [either(price.cache_write_1h_mtok, write), either(price.requests_kcount, 0) / 1000]
    starts = {-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}
    return tuple(
        _Rates(start, *(_in_tier(rate, start) for rate in rates))
        for start in sorted(starts, reverse=True)
    )


def _in_tier(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


@lru_cache(MAX_MODELS)
def _look_up(model: str, provider: str | None) -> "ModelInfo | None":
    """Frameworks give their own name as the provider, and gateways put theirs before the model."""
    from genai_prices.data import providers  # takes 0.2 s, which most commands need not spend
    from genai_prices.data_snapshot import DataSnapshot

    prefix, _, bare = model.rpartition("/")
    if (provider or "").startswith(_LOCAL) or prefix.startswith(_LOCAL):
        return None
    snapshot = DataSnapshot(providers, from_auto_update=False)
    seller, _, sold = model.partition("/")
    guesses = [(provider, model), (seller, sold), (None, model), (None, bare)]
    for provider_id, name in [*guesses, *((it, model) for it in _RESELLERS)]:
        with suppress(LookupError):
            return snapshot.find_provider_model(name, None, provider_id, None)[1]
    return None
