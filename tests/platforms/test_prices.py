"""Dollars from models and tokens."""

import random
from datetime import UTC, datetime

import pytest
from genai_prices import Usage as Counts
from genai_prices import calc_price
from genai_prices.data import providers

from wakewatch.platforms import steps
from wakewatch.platforms.prices import LIST_PRICES, Prices
from wakewatch.platforms.sessions import Session
from wakewatch.platforms.steps import Spend
from wakewatch.platforms.tracker import Tracker
from wakewatch.settings import load_settings

NOW = 1_780_000_000


def test_every_model_costs_what_the_librarys_calculator_says():
    draw, compared = random.Random(1), 0
    for provider in providers:
        for model in provider.models:
            at = NOW + draw.randrange(-(10**8), 10**8)
            plain, output, read, written = (draw.randrange(150_000) for _ in range(4))
            spend = Spend(plain, output, read, written, model.id, provider.id, None, written // 3)
            counts = Counts(
                input_tokens=plain + read + written,
                output_tokens=output,
                cache_read_tokens=read,
                cache_write_tokens=written,
                cache_write_1h_tokens=written // 3,
            )
            when = datetime.fromtimestamp(at, UTC)
            try:
                theirs = calc_price(
                    counts, model.id, provider_id=provider.id, genai_request_timestamp=when
                )
            except LookupError:
                continue
            if theirs.model_price.input_mtok is not None:
                ours = LIST_PRICES.cost(spend, at)
                assert ours == (pytest.approx(float(theirs.total_price)), True), model.id
                compared += 1
    assert compared > 1000


@pytest.mark.parametrize(
    ("model", "provider", "dollars"),
    [
        ("gpt-4o", None, 0.035),
        ("GPT-4o-2024-08-06", "strands-agents", 0.035),
        ("openai/gpt-4o", "litellm", 0.035),
        ("my-gateway/openai/gpt-4o", None, 0.035),
        ("models/gemini-2.5-flash", "gcp.vertex.agent", 0.0055),
        ("claude-sonnet-4.5", "github-copilot", 0.045),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "strands-agents", 0.045),
        ("deepseek-r1:8b", "ollama", None),
        ("ollama_chat/deepseek-r1", None, None),
        ("our-own", "openai", None),
        (None, None, None),
    ],
)
def test_a_model_is_found_under_the_names_that_frameworks_give_it(model, provider, dollars):
    cost = LIST_PRICES.cost(Spend(10_000, 1000, model=model, provider=provider), NOW)
    assert cost == (dollars, dollars is not None)


def test_the_users_price_wins_then_the_sources_figure(tmp_path):
    (path := tmp_path / "wakewatch.toml").write_text(
        """
        [prices."GPT-4.1*"]
        input = 1
        output = 10
        cache_read = 0.1
        [prices."gpt-4.1-nano"]
        input = 0
        output = 0
        [prices."ours[1m]"]
        input = 2
        output = 2
        """
    )
    tracker = Tracker(Session("s", "f", None), prices=Prices(load_settings(path).prices))

    def usage(model, reported=None):
        spend = Spend(10**6, 10**6, 10**6, 10**6, model, None, reported)
        [event] = tracker.read([steps.Spent("key", NOW, spend)])
        assert (event.tokens, event.model) == (4 * 10**6, model)
        return event.cost_usd, event.estimated

    assert usage("gpt-4.1-mini", reported=7) == (12.1, True)
    assert usage("gpt-4.1-nano") == (0, True)
    assert usage("ours[1m]") == (8, True)
    assert usage("gpt-4o", reported=7) == (7, None)
    assert usage("gpt-4o", reported=0) == (2.5 + 10 + 1.25 + 2.5, True)
    assert usage("unheard-of") == (None, None)


def test_a_cost_below_nothing_is_no_price():
    assert LIST_PRICES.cost(Spend(9, model="auto", cost_usd=-9), NOW) == (None, False)
    assert LIST_PRICES.cost(Spend(9, model="gpt-4o", cost_usd=-9), NOW)[0] > 0
