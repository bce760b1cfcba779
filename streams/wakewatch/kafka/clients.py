"""Kafka clients that carry the security settings, and say plainly why they cannot connect."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from typing import Any

import httpx
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, conn
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, SaslAuthenticationFailed

from wakewatch.kafka.failover import fail_over
from wakewatch.kafka.headers import read_any_header
from wakewatch.serving.client import http_client
from wakewatch.settings import UserError
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import oauth

_FLUSH_SECONDS = 5.0

read_any_header()


class KafkaUnreachable(UserError):
    """No broker answered, or none accepted us."""


OUTAGE = (KafkaError, KafkaUnreachable, OSError)
"""What connecting again may mend."""


class _OAuthAuthenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    """aiokafka's own takes a refusal for a welcome, and then waits for brokers for ever."""

    async def step(self, payload: bytes | None) -> Any:
        if payload:  # RFC 7628: the server says nothing unless it refuses
            raise SaslAuthenticationFailed(f"the token was refused: {payload[:200]!r}")
        return await super().step(payload)


conn.OAuthAuthenticator = _OAuthAuthenticator


def connection_options(kafka: KafkaSettings) -> dict[str, Any]:
    """The arguments that every aiokafka client takes."""
    context = ssl_context(kafka)
    options: dict[str, Any] = {
        "bootstrap_servers": kafka.servers,
        "client_id": "wakewatch",
        "security_protocol": "SSL" if context else "PLAINTEXT",
        "ssl_context": context,
    }
    tokens = _tokens(kafka)
    if kafka.username or tokens:
        options |= {
            "security_protocol": "SASL_SSL" if context else "SASL_PLAINTEXT",
            "sasl_mechanism": kafka.sasl_mechanism,
            "sasl_plain_username": kafka.username,
            "sasl_plain_password": _password(kafka),
            "sasl_oauth_token_provider": tokens,
        }
    return options


def producer_options(kafka: KafkaSettings, compression_type: str | None = None) -> dict[str, Any]:
    """The arguments that every producer takes. `kafka.compression` outranks the one given."""
    chosen = kafka.compression or compression_type
    return connection_options(kafka) | {
        "enable_idempotence": True,
        "compression_type": None if chosen == "none" else chosen,
    }


def _password(kafka: KafkaSettings) -> str:
    return kafka.password.get_secret_value() if kafka.password else ""


@cache
def _tokens(kafka: KafkaSettings) -> oauth.Tokens | None:
    """One source for all of a process's clients, as token endpoints limit their callers."""
    pairs = (it.partition("=") for it in kafka.oauth_extensions.replace(" ", "").split(","))
    extensions = {name: value for name, _, value in pairs if name}
    if url := kafka.oauth_token_url:
        return oauth.client_credentials(
            url,
            kafka.username or "",
            _password(kafka),
            scope=kafka.oauth_scope,
            extensions=extensions,
            http=partial(http_client, httpx.Client, url),
        )
    if kafka.oauth_token_file:
        return oauth.token_file(kafka.oauth_token_file, extensions=extensions)
    try:
        return oauth.msk_iam(kafka.aws_region) if kafka.aws_region else None
    except ImportError as error:
        raise UserError(f"kafka.aws_region: {error}, with `pip install '.[msk]'`") from None


def ssl_context(kafka: KafkaSettings) -> ssl.SSLContext | None:
    """The TLS context, if TLS is on."""
    if not (kafka.tls or kafka.ca_file or kafka.cert_file):
        return None
    try:
        context = ssl.create_default_context(cafile=kafka.ca_file)
        if kafka.cert_file:
            context.load_cert_chain(kafka.cert_file, kafka.key_file)
    except OSError as error:
        raise UserError(f"cannot load kafka.ca_file, cert_file or key_file: {error}") from None
    return context


@asynccontextmanager
async def producer(kafka: KafkaSettings, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
    """A started, idempotent producer. Leaving the block flushes it."""
    client = AIOKafkaProducer(**producer_options(kafka) | options)
    try:
        await _start(client, kafka)
        yield client
    finally:
        with suppress(TimeoutError):  # with the broker down, a flush would never end
            async with asyncio.timeout(_FLUSH_SECONDS):
                await _apart(client.stop())


@asynccontextmanager
async def consumer(
    kafka: KafkaSettings, *topics: str, **options: Any
) -> AsyncIterator[AIOKafkaConsumer]:
    """A started consumer that reads from the beginning and commits nothing by itself."""
    defaults = {
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
    }
    client = AIOKafkaConsumer(*topics, **connection_options(kafka), **defaults | options)
    try:
        await _start(client, kafka)
        yield client
    finally:
        # With the broker down, aiokafka lets the cancellation of one of its own tasks escape.
        await asyncio.gather(client.stop(), return_exceptions=True)


@asynccontextmanager
async def admin(kafka: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    """A started admin client."""
    client = AIOKafkaAdminClient(**connection_options(kafka))
    try:
        await _start(client, kafka)
        yield client
    finally:
        await _apart(client.close())


async def _apart(closing: Awaitable[None]) -> None:
    """While it closes, aiokafka takes any cancellation for its own, and so would undo a stop."""
    [error] = await asyncio.gather(closing, return_exceptions=True)
    if isinstance(error, Exception):
        raise error


async def _start(client: Any, kafka: KafkaSettings) -> None:
    try:
        if tokens := _tokens(kafka):
            await tokens.token()  # aiokafka would only log why there is none
        fail_over(getattr(client, "client", None) or client._client)
        await client.start()
    except oauth.NoToken as error:
        raise KafkaUnreachable(f"no token for Kafka: {error}") from error
    except KafkaError as error:
        raise KafkaUnreachable(
            f"cannot connect to Kafka at {', '.join(kafka.servers)} ({type(error).__name__}). "
            "Check the address and the TLS and SASL settings under [kafka], "
            "or start a local broker with `wakewatch broker`."
        ) from error
