"""Takes the demo's topics off a broker that is not its own."""

from wakewatch.kafka import clients
from wakewatch.settings.kafka import KafkaSettings


async def delete_topics(kafka: KafkaSettings) -> None:
    """Delete every topic under the prefix, which must be one that the demo made up."""
    assert "demo-" in kafka.prefix
    async with clients.admin(kafka) as admin:
        if ours := [name for name in await admin.list_topics() if name.startswith(kafka.prefix)]:
            await admin.delete_topics(ours)
