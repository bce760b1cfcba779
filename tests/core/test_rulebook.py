"""The rulebook's stand-ins say what the settings say."""

import msgspec
import pytest

from wakewatch.core.rulebook import Rulebook
from wakewatch.settings import Settings

OVERRIDDEN = Settings().changed(
    fleets={"research": {"crash_loop": {"runs": 7}}}, agents={"builder": {"settle": "1m"}}
)


@pytest.mark.parametrize("settings", [Settings(), OVERRIDDEN], ids=["defaults", "overridden"])
@pytest.mark.parametrize("whose", [("other",), ("research",), ("research", "a-1", "Builder")])
def test_every_rule_has_the_value_that_is_in_force(settings, whose):
    in_force = settings.rules_for(*whose).model_dump()
    assert msgspec.to_builtins(Rulebook(settings)(*whose)) == in_force
