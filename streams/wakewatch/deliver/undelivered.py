"""What has not been delivered: listing it, and asking for it to be sent again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from wakewatch.deliver.memory import Resend, ask_to_resend, cases_in
from wakewatch.deliver.records import Case
from wakewatch.kafka.store import store
from wakewatch.kafka.topics import DELIVERIES
from wakewatch.settings import UserError
from wakewatch.settings.kafka import KafkaSettings


@dataclass(frozen=True)
class Undelivered:
    """A notice that has failed for good, or is still being retried."""

    key: str
    """The case's key: `incident/<id>`, `command/<id>` or `digest/<id>`."""
    destination: str
    status: str
    type: str
    fleet: str
    issue_id: str | None
    attempts: int
    time: datetime
    error: str

    def answers_to(self, name: str) -> bool:
        """Whether a person who typed that may mean this."""
        return name in ("all", self.key, self.key.partition("/")[2], self.destination)


def undelivered_in(cases: Mapping[str, Case], destinations: Collection[str]) -> list[Undelivered]:
    """What those destinations are missing, oldest first."""
    found = []
    for key, case in cases.items():
        output = case.command or case.digest or case.resolved or case.raises[-1]
        found += [
            Undelivered(
                key=key,
                destination=name,
                status=delivery.status,
                type=output.type,
                fleet=case.fleet,
                issue_id=case.issue_id,
                attempts=delivery.attempts,
                time=output.time.astimezone(UTC),
                error=delivery.detail,
            )
            for name, delivery in case.deliveries.items()
            if name in destinations and delivery.status in ("failed", "retrying")
        ]
    return sorted(found, key=lambda it: it.time)


async def list_undelivered(
    kafka: KafkaSettings, destinations: Collection[str]
) -> list[Undelivered]:
    """The same, read from the delivery memory."""
    async with store(kafka, DELIVERIES) as records:
        return undelivered_in(cases_in(records.values), destinations)


async def resend(kafka: KafkaSettings, destinations: Collection[str], name: str) -> int:
    """Ask for a case, all of a destination's, or `all` to be tried again. Gives how many."""
    async with store(kafka, DELIVERIES) as records:
        waiting = undelivered_in(cases_in(records.values), destinations)
        chosen = [it for it in waiting if it.answers_to(name)]
        if not chosen and name != "all" and name not in destinations:
            raise UserError(
                f"nothing undelivered is called {name!r}. Give an id from "
                "`wakewatch deliver --failed`, a destination's name, or `all`."
            )
        await ask_to_resend(
            records, [Resend(case=it.key, destination=it.destination) for it in chosen]
        )
    return len(chosen)
