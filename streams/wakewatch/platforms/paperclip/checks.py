"""What `wakewatch doctor` says of Paperclip."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from wakewatch.destination import DeliveryError, Finding
from wakewatch.platforms.paperclip.database import Database, connected
from wakewatch.platforms.paperclip.destination import from_settings
from wakewatch.platforms.paperclip.schema import TITLE, SchemaError
from wakewatch.settings import Settings, UserError

_DATABASE, _API = "Paperclip database", "Paperclip API"
_MAX_SKEW = 10.0
_RIGHTS = """
    select current_user as role, has_table_privilege('issues', 'insert, update, delete') as writes,
    exists (
        select from pg_attribute where attrelid = 'agents'::regclass and attname = 'adapter_config'
        and has_column_privilege(attrelid, attnum, 'select')
    ) as secrets"""


async def check(settings: Settings) -> list[Finding]:
    """Nothing, if Paperclip is not configured."""
    paperclip = settings.paperclip
    if not (paperclip.database_url or paperclip.hand_off_to):
        return []
    return await _database(settings) + await _api(settings)


async def _database(settings: Settings) -> list[Finding]:
    if settings.paperclip.database_url is None:
        mend = "Set paperclip.database_url, unless the follower runs elsewhere."
        return [Finding(_DATABASE, "warning", "not configured, so nothing is followed", mend)]
    try:
        async with connected(settings.paperclip) as database:
            return [finding async for finding in _inside(database, settings)]
    except SchemaError as error:
        cause, _, mend = str(error).partition(". ")
        return [Finding(_DATABASE, "failed", cause, mend)]
    except UserError as error:
        mend = "Check paperclip.database_url. Paperclip's embedded PostgreSQL is on port 54329."
        return [Finding(_DATABASE, "failed", str(error), mend)]


async def _inside(database: Database, settings: Settings) -> AsyncIterator[Finding]:
    async with database.snapshot() as now:
        skew = abs((now - datetime.now(UTC)).total_seconds())
        [rights] = await database.ask(_RIGHTS)
    try:
        fleets = await database.companies(settings.paperclip.companies, strictly=True)
        yield Finding(
            _DATABASE, "ok", f"fleets: {', '.join(sorted(fleets.values())) or 'none yet'}"
        )
    except UserError as error:
        yield Finding(_DATABASE, "failed", str(error), "Correct paperclip.companies.")
    if rights["writes"] or rights["secrets"]:
        may = "change issues" if rights["writes"] else "read agents' secrets"
        yield Finding(
            "Paperclip role",
            "warning",
            f"{rights['role']} may {may}, which wakewatch never does",
            "Use a role that has only what `wakewatch paperclip grants ROLE` prints.",
        )
    if TITLE in database.unreadable:
        detail = f"{rights['role']} cannot tell which tasks are private, so no title is read"
        yield Finding(
            "Paperclip role", "warning", detail, "Run `wakewatch paperclip grants` again."
        )
    if skew > _MAX_SKEW:
        detail = f"the database's clock is {skew:.0f} s away from this machine's"
        yield Finding("Paperclip clock", "warning", detail, "Keep both on NTP.")


async def _api(settings: Settings) -> list[Finding]:
    destination = from_settings(settings)
    if destination is None:
        mend = 'Set paperclip.hand_off_to, which is "local-board" where Paperclip has no logins.'
        return [Finding(_API, "warning", "nobody is named to take stuck issues", mend)]
    try:
        works = Finding(_API, "ok", await destination.test())
        mend = "Use the key of an owner or an admin, or grant its user `agents:create`."
        return [Finding(_API, "warning", it, mend) for it in await destination.limits()] or [works]
    except DeliveryError as error:
        mend = "Check api_url, api_key and hand_off_to under [paperclip]."
        return [Finding(_API, "failed", str(error), mend)]
    finally:
        await destination.close()
