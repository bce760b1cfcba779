"""Claude Code: its hooks, the hook command and its log events."""
