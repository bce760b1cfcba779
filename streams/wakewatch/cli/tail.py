"""`wakewatch tail`."""

import json
from contextlib import aclosing
from enum import StrEnum
from typing import Annotated

import typer

from wakewatch.cli.options import AsJson, Broker, Config, run_service, settings_from
from wakewatch.serving.terminal import console, printable
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import decode_output, topics

app = typer.Typer()


class Stream(StrEnum):
    """Each is the topic `agent.NAME`."""

    ESCALATIONS = "escalations"
    HEALTH = "health"
    DEAD_LETTERS = "dead-letters"
    COMMANDS = "commands"
    VERDICTS = "verdicts"
    AUDIT = "audit"


@app.command()
def tail(
    stream: Annotated[Stream, typer.Argument(case_sensitive=False, help="The topic to print.")],
    broker: Broker = None,
    as_json: AsJson = False,
    follow: Annotated[bool, typer.Option(help="Wait for more, until Ctrl-C.")] = True,
    new: Annotated[bool, typer.Option("--new", help="Skip what the topic holds already.")] = False,
    config: Config = None,
) -> None:
    """Print an output topic from its beginning, and then whatever arrives."""
    kafka = settings_from(config, broker).kafka
    run_service(_print_topic(kafka, f"agent.{stream}", as_json, follow, new))


async def _print_topic(
    kafka: KafkaSettings, topic: str, as_json: bool, follow: bool, new: bool
) -> None:
    from wakewatch.replay.following import output_entry, records_of
    from wakewatch.replay.letters import Letter

    out = console()
    async with aclosing(records_of(kafka, topic, follow=follow, only_new=new)) as records:
        async for record in records:
            if topic == topics.DEAD_LETTERS:
                letter = Letter.of(record)
                if as_json:
                    print(letter.to_json().decode(), flush=True)
                else:
                    out.print(letter.told())
                continue
            value = record.value or b""
            try:
                if as_json:
                    print(json.dumps(json.loads(value), separators=(",", ":")), flush=True)
                else:
                    out.print(output_entry(decode_output(value)))
            except (ValueError, RecursionError):  # a later release's type, or not ours at all
                text = printable(value.decode(errors="replace"), 400)
                console(stderr=True).print(f"cannot read {record.topic}@{record.offset}: {text}")
