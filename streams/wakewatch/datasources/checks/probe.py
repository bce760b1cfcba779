"""A check from end to end: fetch, then judge."""

import asyncio
from datetime import UTC, datetime

from wakewatch.datasources.checks.fetch import Fetcher
from wakewatch.datasources.checks.guard import Voucher
from wakewatch.datasources.checks.judge import Look, judge
from wakewatch.datasources.sources.target import Target
from wakewatch_schemas.datasources import CheckResult


async def probe(fetcher: Fetcher, target: Target, endpoint: str, voucher: Voucher) -> Look:
    """Check one endpoint against the source's profile, once."""
    if unset := sorted(target.secrets.unset):
        result = CheckResult(
            source_id=target.id,
            time=datetime.now(UTC),
            status="auth_required",
            endpoint=endpoint,
            error=f"not asked: set {', '.join(unset)} in the environment",
        )
        return Look(result)
    fetched = await fetcher.get(target, endpoint, voucher)
    return await asyncio.to_thread(judge, target, endpoint, fetched, datetime.now(UTC))
