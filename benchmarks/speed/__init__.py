"""The parts of `make bench`. docs/performance.md gives their method and figures."""
