"""What a call costs, by the price list that comes with genai-prices. No update is ever fetched.

The package is an extra, since it brings an HTTP library that other recorders patch.
"""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec

from msgspec import Struct

from cassette.dialects.model import Reply
from cassette.dialects.payloads import payloads
from cassette.dialects.registry import model_of, provider_of
from cassette.http.hosts import host_name, is_loopback
from cassette.http.messages import Record, Request, Response
from cassette.http.streams import framing_of
from cassette.values.json import Json
from cassette.values.paths import find

INSTALL_PRICES = "pip install 'cassette-toolkit[prices]'"

_USAGE_PLACES = (("usage",), ("usageMetadata",), ("message", "usage"), ("response", "usage"))
# OpenAI's, DeepSeek's and Gemini's counts are part of their count of input tokens...
_READ_WITHIN = ("cached_tokens", "prompt_cache_hit_tokens", "cachedContentTokenCount")
_WRITTEN_WITHIN = ("cache_write_tokens",)
# ...and Anthropic's and Bedrock's come on top of it.
_READ_ON_TOP = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_ON_TOP = ("cache_creation_input_tokens", "cacheWriteInputTokens")


class Tokens(Struct, frozen=True, gc=False):
    """The tokens that are paid for. `input` includes the cache's, and `output` the thinking."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0


@cache
def has_prices() -> bool:
    return find_spec("genai_prices") is not None


def billed_tokens(reply: Reply, response: Response) -> Tokens | None:
    """The tokens of a reply that was read from this response; None if it does not count them."""
    if reply.usage is None:
        return None
    counts = _cache_counts(response)

    def count(names: tuple[str, ...]) -> int:
        return max(counts.get(name, 0) for name in names)

    input_tokens = reply.usage.input_tokens
    # A gateway such as LiteLLM passes Anthropic's counts on, and has added them to OpenAI's.
    if "prompt_tokens" not in counts:
        input_tokens += count(_READ_ON_TOP) + count(_WRITTEN_ON_TOP)
    return Tokens(
        input=input_tokens,
        # Some providers count the thinking only in the total.
        output=max(reply.usage.output_tokens, reply.usage.total - input_tokens),
        cache_read=count(_READ_WITHIN + _READ_ON_TOP),
        cache_written=count(_WRITTEN_WITHIN + _WRITTEN_ON_TOP),
    )


def _cache_counts(response: Response) -> dict[str, int]:
    """The numbers in a reply's usage and its details, by name."""
    # Most replies need not be parsed again. Bedrock's frames may hide the word in base64.
    if b"cache" not in response.body and framing_of(response) != "aws":
        return {}
    members: list[tuple[tuple[str | int, ...], Json]] = []
    for payload in payloads(response):
        for place in _USAGE_PLACES:
            members += find(payload, (*place, None))
            members += find(payload, (*place, None, None))
    return {str(path[-1]): value for path, value in members if type(value) is int}


def recorded_cost(record: Record, reply: Reply) -> float | None:
    """What a call cost in US dollars, at the prices of its day; None if that is not known."""
    if not has_prices():
        return None
    tokens = billed_tokens(reply, record.response)
    if tokens is None:
        return None
    when = None
    with suppress(ValueError, OverflowError):
        when = datetime.fromisoformat(record.recorded_at).astimezone(UTC)
    return cost_of(record.request, tokens, reply.model, when)


def cost_of(
    request: Request, tokens: Tokens, answered_by: str = "", when: datetime | None = None
) -> float | None:
    """The price of a request's tokens in US dollars; None for an unknown model or provider.

    `answered_by` is the model that the reply names, which sees through an alias or a deployment.
    """
    if not has_prices():
        return None

    from genai_prices import Usage, calc_price

    for model in filter(None, (answered_by, model_of(request))):
        # The errors are an unknown model, and counts that contradict each other.
        with suppress(LookupError, ValueError):
            usage = Usage(
                input_tokens=tokens.input,
                output_tokens=tokens.output,
                cache_read_tokens=tokens.cache_read,
                cache_write_tokens=tokens.cache_written,
            )
            price = calc_price(
                usage, model, provider_id=_seller(request), genai_request_timestamp=when
            )
            return float(price.total_price)
    return None


def _seller(request: Request) -> str | None:
    """Whose prices apply: the host's, or behind a gateway those of the API that it speaks."""
    if request.origin and not is_loopback(host_name(request.host)):
        return _seller_at(request.origin) or provider_of(request)
    return provider_of(request)


@cache
def _seller_at(origin: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, origin).id
    except LookupError:
        return None
