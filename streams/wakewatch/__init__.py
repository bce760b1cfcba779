"""A watchdog for fleets of AI agents."""
