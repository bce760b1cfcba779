"""What every long-running process shares: logs, HTTP, access and probes."""
