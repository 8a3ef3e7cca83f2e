"""What the input of some conversations costs, under a provider's rules for caching prompts.

Every price is a multiple of the plain input price, so a cost is a number of full-price tokens.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import exp
from typing import NamedTuple

# The shortest that the providers keep a prompt. Each use of it starts the time anew.
CACHE_SECONDS = 300


class Prices(NamedTuple):
    cached_price: float
    write_price: float
    # A shorter prompt is not cached.
    cache_minimum: int
    # Whether a cached prefix can end only at a marker, and not wherever two prompts part.
    needs_markers: bool = False


# Rules differ between one provider's models. These are the usual ones.
PROVIDERS = {
    "openai": Prices(0.1, 1.25, 1024, needs_markers=True),  # from GPT-5.6 on
    "gpt-5": Prices(0.1, 1.0, 1024),
    "gpt-4o": Prices(0.5, 1.0, 1024),
    "anthropic": Prices(0.1, 1.25, 1024, needs_markers=True),  # a minimum of 512 to 4,096
    "gemini": Prices(0.1, 1.0, 4096),  # 2,048 for Gemini 2.5
    "no-cache": Prices(1.0, 1.0, 0),
}


class Request(NamedTuple):
    """The tokens of four prefixes of one request, from the shortest to the whole."""

    app_prompt: int
    # With the skills that every request gets.
    policies: int
    system_prompt: int
    total: int
    # It is equal for requests whose system prompts are equal.
    identity: Hashable
    # Whether it begins with all of the request before it, soon enough to find that in the cache.
    continues: bool


Conversation = Sequence[Request]


def mean_cost(conversations: Sequence[Conversation], prices: Prices, per_hour: float) -> float:
    """Conversations start at random times, `per_hour` of them on average."""
    openings = Counter(requests[0].identity for requests in conversations)
    recent, others = per_hour * CACHE_SECONDS / 3600, len(conversations) - 1
    total = 0.0
    for requests in conversations:
        before = 0
        for request in requests:
            if request.continues and before >= prices.cache_minimum:
                total += _cost(request.total, before, prices)
            else:
                # Its own use of a prompt says nothing of how often other conversations have it.
                alike = openings[request.identity] - (request.identity == requests[0].identity)
                share = alike / others if others else 1.0
                total += _opening_cost(request, prices, recent, share)
            before = request.total
    return total / len(conversations)


def _opening_cost(request: Request, prices: Prices, recent: float, share: float) -> float:
    """Only a recent conversation can have cached it, and a `share` of those begin alike."""
    has_any, has_same = 1 - exp(-recent), 1 - exp(-recent * share)
    # promptkit puts no marker between two skills.
    common = request.app_prompt if prices.needs_markers else request.policies
    return (
        has_same * _cost(request.total, request.system_prompt, prices)
        + (has_any - has_same) * _cost(request.total, common, prices)
        + (1 - has_any) * _cost(request.total, 0, prices)
    )


def _cost(tokens: int, prefix: int, prices: Prices) -> float:
    if tokens < prices.cache_minimum:
        return tokens
    cached = min(prefix, tokens) if prefix >= prices.cache_minimum else 0
    return cached * prices.cached_price + (tokens - cached) * prices.write_price
