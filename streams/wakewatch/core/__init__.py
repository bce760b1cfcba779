"""All judgement, with no I/O and no clock."""
