"""Benchmarks. `python -m benchmarks` measures speed; the other modules are run by name."""
