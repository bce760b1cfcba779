"""Finding, verifying and weighing candidates for a broken endpoint."""
