"""A record on which our own code fails is set aside, so that it stops nothing else."""

import time
from collections.abc import Callable

import structlog

from wakewatch.settings import UserError
from wakewatch_schemas.decoding import Rejected

log = structlog.get_logger()

WINDOW = 600.0


class SetAside:
    """Counts what has failed lately. One subject, such as an issue, counts once however often."""

    def __init__(self, limit: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit = limit
        self._clock = clock
        self._failed_at: dict[object, float] = {}

    def __len__(self) -> int:
        since = self._clock() - WINDOW
        self._failed_at = {key: at for key, at in self._failed_at.items() if at > since}
        return len(self._failed_at)

    def note(self, subject: object, error: Exception) -> Rejected:
        """Give the dead letter's cause. Raises beyond the limit, as the fault is then general."""
        if subject not in self._failed_at:
            log.error("a record is set aside", about=repr(subject)[:300], exc_info=error)
        self._failed_at[subject] = self._clock()
        why = Rejected("internal_error", f"{type(error).__name__}: {error}"[:300])
        if len(self) > self._limit:
            raise UserError(
                f"wakewatch's own code has failed on more than {self._limit} issues or records in "
                f"10 minutes, last with {why.detail}. Nothing is lost by stopping. Report this "
                "with the log; to go on without those records, raise kafka.max_set_aside."
            ) from error
        return why
