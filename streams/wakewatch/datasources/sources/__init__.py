"""The sources file: what it says, reading it, and keeping its secrets."""
