"""Carries escalations and commands to the outside world."""
