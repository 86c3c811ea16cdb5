"""The one price lookup, for both metering and cost estimates."""

from collections.abc import Iterator

lazy import genai_prices

from bot.domain.usage import Usage
from bot.llm.endpoints import Endpoint
from bot.llm.providers import GATEWAY_PREFIX

_TOKENS_PER_PRICE_UNIT = 1_000_000


def price_tokens(
    endpoint: Endpoint,
    input_tokens: int,
    output_tokens: int,
    *,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
    reported_model: str | None = None,
    reported_usd: float | None = None,
) -> Usage:
    """Return the usage of one request to `endpoint`. `input_tokens` includes both counts of cache tokens.

    The price is the first that exists of `endpoint.price`, `reported_usd`, and the list price in genai-prices.
    `reported_model` is the name in the response, which identifies the model behind an alias or an Azure deployment.
    """
    total_tokens = input_tokens + output_tokens
    usd = reported_usd
    if price := endpoint.price:
        input_cost = (input_tokens - cache_read_tokens) * price.input + cache_read_tokens * price.cached_input
        usd = (input_cost + output_tokens * price.output) / _TOKENS_PER_PRICE_UNIT
    if usd is None:
        token_counts = genai_prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        usd = _compute_list_price(endpoint, token_counts, reported_model)
    if usd is None:
        return Usage(tokens=total_tokens, cached_tokens=cache_read_tokens, unpriced_tokens=total_tokens)
    return Usage(tokens=total_tokens, cached_tokens=cache_read_tokens, usd=usd)


def _compute_list_price(endpoint: Endpoint, usage: genai_prices.Usage, reported_model: str | None) -> float | None:
    for model in filter(None, (reported_model, endpoint.model)):
        for provider_reference in _list_provider_references(endpoint):
            try:
                return float(genai_prices.calc_price(usage, model, **provider_reference).total_price)  # type: ignore[call-overload]
            except LookupError, ValueError:
                continue
    return None


def _list_provider_references(endpoint: Endpoint) -> Iterator[dict[str, str]]:
    """Yield the URL first, because it distinguishes a reseller that implements another provider's API."""
    if endpoint.base_url:
        yield {"provider_api_url": endpoint.base_url}
    yield {"provider_id": endpoint.provider.removeprefix(GATEWAY_PREFIX)}
