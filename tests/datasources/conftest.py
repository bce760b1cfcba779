from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import httpx
import pytest
import yaml
from fastapi import FastAPI

from tests.support.providers import RATES_PROFILE, Network, rates
from wakewatch.datasources.routes import PREFIX, routes
from wakewatch.datasources.service import open_service


@pytest.fixture
def network():
    with ExitStack() as stack:
        yield Network(stack)


@pytest.fixture
def api(network):
    """The provider of the source `rates`, in good health."""
    provider = network.host("api.rates.test")
    provider.routes["/v1/rates"] = rates()
    return provider


@pytest.fixture
def sources_file(tmp_path):
    source = {
        "id": "rates",
        "name": "Exchange rates",
        "collector": "fx",
        "endpoint": "https://api.rates.test/v1/rates",
        "trusted_domains": ["rates.test"],
        "profile": RATES_PROFILE,
    }
    path = tmp_path / "sources.yaml"
    path.write_text("# kept by the operator\n" + yaml.safe_dump({"sources": [source]}))
    return path


@pytest.fixture
def started(kafka_settings, sources_file, network):
    """Starts the service on this test's topics, and gives a client of its routes."""

    @asynccontextmanager
    async def start(model=None, **changed):
        table = {"file": sources_file, "verify_gap": 0} | changed
        settings = kafka_settings.changed(datasources=table, model=model or {})
        async with AsyncExitStack() as stack:
            fetcher = network.fetcher(settings.datasources)
            service = await stack.enter_async_context(open_service(settings, fetcher))
            app = FastAPI()
            app.include_router(routes(service))
            client = httpx.AsyncClient(
                transport=httpx.ASGITransport(app), base_url=f"http://board{PREFIX}"
            )
            client.service = service
            yield await stack.enter_async_context(client)

    return start
