import pytest

from wakewatch.kafka.topics import ISSUES_CHANGELOG
from wakewatch.runtime import formats, layout
from wakewatch.runtime.engine import apply_changelog
from wakewatch.runtime.formats import Checkpoint, Message
from wakewatch.runtime.ledger import Batch, Ledger
from wakewatch.settings import Settings, UserError
from wakewatch_schemas.topics import INPUTS


async def test_a_large_outbox_is_stored_in_pieces_which_a_small_one_clears():
    settings, table = Settings(), {}
    writer, reader = (Ledger(settings, {}, ISSUES_CHANGELOG, 0) for _ in range(2))
    large = Checkpoint(1, "murmur2", outbox=[Message("t", None, b"x" * 900_000)] * 4)
    for checkpoint in (large, Checkpoint(1, "murmur2", clock=5)):
        written = writer.changelog_of(Batch(checkpoint, {b"issue": b"state"}))
        assert max(len(it.value or b"") for it in written) < settings.worker.max_record_bytes
        apply_changelog(table, written)
        records = dict(table)
        assert reader.open(records) == checkpoint
        assert records == {b"issue": b"state"}
    await writer.close()
    await reader.close()


def test_a_later_format_is_refused_and_not_misread():
    with pytest.raises(UserError, match="later release"):
        formats.decode_checkpoint(b"\2" + formats.encode(Checkpoint(1, "murmur2"))[1:])


@pytest.mark.parametrize(
    ("stored", "cause"),
    [(Checkpoint(2, "murmur2"), "from 2 to 4"), (Checkpoint(4, "crc32"), "from crc32 to murmur2")],
)
def test_state_of_another_layout_is_refused_with_the_way_out(stored, cause):
    with pytest.raises(UserError, match=f"{cause}.*--repartition 4"):
        layout.checked(stored, Settings(), {ISSUES_CHANGELOG: 4})


def test_inputs_whose_counts_differ_are_refused_with_the_way_out():
    with pytest.raises(UserError, match=r"differ.*agent.runs has 6.*--repartition 6"):
        layout.check_widths(Settings().kafka, dict(zip(INPUTS, [4, 6, 4], strict=True)))
