"""OpenCode: follows the sessions of a running server."""
