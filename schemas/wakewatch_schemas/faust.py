"""wakewatch's topics in your own `faust.App`, with models for values. Needs the `faust` extra.

    wakewatch = Topics(app)

    @app.agent(wakewatch.escalations)
    async def page(escalations):
        async for escalation in escalations: ...

Importing this also registers the codec `wakewatch`, for topics of your own.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from wakewatch_schemas import topics
from wakewatch_schemas.cloudevents import decode_record
from wakewatch_schemas.decoding import decode_output
from wakewatch_schemas.events import AnyInput, Event
from wakewatch_schemas.outputs import AnyOutput

try:
    import faust
    from faust.exceptions import ValueDecodeError
    from faust.types import AppT, FutureMessage, Message
except ImportError as error:
    raise ImportError("the topics need Faust: install wakewatch-schemas[faust]") from error

log = logging.getLogger(__name__)


class Codec(faust.Codec):
    """Any input or output, as it is on the wire."""

    def _dumps(self, s: AnyInput | AnyOutput) -> bytes:
        return s.to_json()

    def _loads(self, s: bytes) -> AnyInput | AnyOutput:
        with suppress(ValueError):
            return decode_output(s)
        return decode_record(s, ())


faust.serializers.codecs.register("wakewatch", Codec())


class Topics:
    """The inputs and outputs. `prefix` is the worker's `kafka.prefix`; the worker creates them."""

    def __init__(self, app: AppT, prefix: str = "") -> None:
        def topic(name: str) -> faust.Topic:
            return _Topic(app, topics=[prefix + name], schema=_Schema(name in topics.INPUTS))

        self.wakeups = topic(topics.WAKEUPS)
        self.runs = topic(topics.RUNS)
        self.telemetry = topic(topics.TELEMETRY)
        self.escalations = topic(topics.ESCALATIONS)
        self.health = topic(topics.HEALTH)
        self.commands = topic(topics.COMMANDS)
        self.verdicts = topic(topics.VERDICTS)
        self.audit = topic(topics.AUDIT)
        app.on_rebalance_complete.connect(_hold_back_records)


async def _hold_back_records(app: AppT, /, *_: Any, **__: Any) -> None:
    """Faust ends a recovery of tables by fetching, then seeking, then emptying the agents' queues.

    What it had queued by then would be lost. Held back, it goes in once Faust resumes the flow.
    """
    app.flow_control.suspend()


def crc32(key: bytes | None, partitions: Sequence[int], available: Sequence[int]) -> int:
    """The app's `producer_partitioner`, where the worker's `kafka.partitioner` is `crc32`."""
    return topics.partition_for(key or b"", len(partitions), "crc32")


class _Topic(faust.Topic):
    def as_future_message(
        self, key: Any = None, value: Any = None, *a: Any, **k: Any
    ) -> FutureMessage:
        """Every way of sending comes through here. An event's key is its issue's id."""
        if key is None and isinstance(value, Event):
            key = value.issue_id
        return super().as_future_message(key, value, *a, **k)

    async def on_value_decode_error(self, exc: Exception, message: Message) -> None:
        """Pass over the record as Faust does a compacted one: it is committed with the next."""
        log.warning("passing over offset %d of %s: %s", message.offset, message.tp, exc)
        consumer: Any = self.app.consumer
        await consumer._add_gap(message.tp, message.offset, message.offset)


class _Schema(faust.Schema[bytes, Any]):
    def __init__(self, is_input: bool) -> None:
        super().__init__(key_type=bytes, key_serializer="raw", value_serializer="wakewatch")
        self._is_input = is_input

    def loads_value(self, app: AppT, message: Message, **_: Any) -> AnyInput | AnyOutput:
        try:
            if self._is_input:
                headers = list(dict(message.headers or ()).items())
                return decode_record(message.value, headers, message.timestamp)
            return decode_output(message.value or b"")
        except ValueError as error:
            # Faust would acknowledge it now, and could then commit past records still queued.
            message.acked = True
            raise ValueDecodeError(str(error)) from error
