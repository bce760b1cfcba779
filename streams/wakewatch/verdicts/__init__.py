"""Measured outcomes, tool loops and session triage."""
