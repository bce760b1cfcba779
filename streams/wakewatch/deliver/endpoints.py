"""The destinations that the `[deliver]` table describes."""

from wakewatch.deliver.alertmanager import Alertmanager
from wakewatch.deliver.http import HttpDestination
from wakewatch.deliver.slack import Slack
from wakewatch.deliver.webhook import Webhook
from wakewatch.settings.deliver import DeliverSettings


def endpoints_from(deliver: DeliverSettings) -> list[HttpDestination]:
    """Every webhook, Slack channel and Alertmanager. None connects until it is used."""
    return [
        *(Webhook(name, it, deliver.dry_run) for name, it in deliver.webhook.items()),
        *(Slack(name, it, deliver.dry_run) for name, it in deliver.slack.items()),
        *(Alertmanager(name, it, deliver.dry_run) for name, it in deliver.alertmanager.items()),
    ]
