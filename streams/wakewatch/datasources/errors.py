"""The refusals that the routes turn into an HTTP status."""

from wakewatch.settings import UserError


class NotFound(UserError):
    """No such source, proposal or override."""


class Conflict(UserError):
    """The move is illegal in the present state."""


class Unavailable(UserError):
    """Kafka, which holds the state, does not answer."""


class StandingBy(Unavailable):
    """Another process is the writer. This one can still be read."""
