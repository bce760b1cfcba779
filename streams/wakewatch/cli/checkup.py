"""The doctor's checks of the settings, and running those of Kafka and of each part."""

import asyncio
import stat
import tomllib
from itertools import chain
from pathlib import Path

from aiokafka.errors import KafkaError

from wakewatch.cli.parts import parts_for
from wakewatch.deliver.checks import check_destinations
from wakewatch.destination import Finding
from wakewatch.harness.parts import Check
from wakewatch.harness.sources import Source
from wakewatch.kafka import checks as kafka
from wakewatch.kafka.checks import CONNECT_TIMEOUT as CONNECT_TIMEOUT
from wakewatch.serving.http import is_loopback
from wakewatch.settings import Settings, UserError
from wakewatch.settings.loading import read_text

PATIENCE = 60.0
_SECRET_KEYS = {"password", "secret", "token", "api_key", "database_url"}


async def check_everything(settings: Settings, path: Path | None) -> list[Finding]:
    """Every finding. The checks run side by side, and none that fails hides another."""
    parts = parts_for(settings)
    checks: dict[Check, str] = {kafka.check: "broker"}
    checks |= {check: part.name for part in parts for check in part.checks}
    results = await asyncio.gather(*(_contained(*it, settings) for it in checks.items()))
    findings = [
        *_check_file(path),
        *_check_plugins(settings),
        *_check_tokens(settings),
        *chain(*results),
    ]
    if not any(part.name == "deliver" for part in parts):
        findings += await check_destinations(settings, [])
    return list(dict.fromkeys(findings))


async def _contained(check: Check, subject: str, settings: Settings) -> list[Finding]:
    try:
        return await asyncio.wait_for(check(settings), PATIENCE)
    except TimeoutError:
        detail = f"no answer within {PATIENCE:.0f} s"
    except (UserError, KafkaError) as error:
        detail = str(error)
    return [Finding(subject, "failed", detail, "Check its settings, and the server's own log.")]


def _check_file(path: Path | None) -> list[Finding]:
    if path is None:
        mend = "Write one with `wakewatch init`, or name yours with --config."
        return [Finding("settings", "warning", "no settings file, so the defaults apply", mend)]
    findings = [Finding("settings", "ok", f"{path} is valid")]
    if path.stat().st_mode & stat.S_IROTH and _holds_secrets(tomllib.loads(read_text(path))):
        detail = f"{path} holds secrets, and every user of this machine can read it"
        findings.append(Finding("credentials", "warning", detail, f"Run: chmod 600 {path}"))
    return findings


def _holds_secrets(table: dict[str, object]) -> bool:
    return any(
        key.lower() in {*_SECRET_KEYS, "slack"} or (isinstance(it, dict) and _holds_secrets(it))
        for key, it in table.items()
    )


def _check_plugins(settings: Settings) -> list[Finding]:
    mend = "Mend or install the module, or take it out of `plugins`."
    findings = [
        Finding("plugins", "failed", f"{module} is set aside: {why}", mend)
        for module, why in settings.loaded.failures.items()
    ]
    if added := [f"{it.under}.{it.name}" for it in settings.loaded.extensions]:
        findings.append(Finding("plugins", "ok", f"they add {', '.join(added)}"))
    for idle in (it.name for it in settings.added(Source) if not it.table_in(settings)):
        mend = f"Add the table [sources.{idle}], even an empty one."
        findings.append(Finding("plugins", "warning", f"the source {idle} does not run", mend))
    return findings


def _check_tokens(settings: Settings) -> list[Finding]:
    """A server that listens off loopback refuses to start without its token."""
    web = settings.web
    servers = {
        "web": (web.host, web.token or web.token_file or web.tokens or web.user_header),
        "ingest": (settings.ingest.host, settings.ingest.token),
    }
    return [
        Finding(
            "credentials",
            "failed",
            f"{table}.host is {host}, which the network can reach, and there is no token",
            f"Set {table}.token, or WAKEWATCH_{table.upper()}__TOKEN.",
        )
        for table, (host, token) in servers.items()
        if not (is_loopback(host) or token)
    ]
