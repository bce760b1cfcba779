"""The programs that a worker is measured against. Each runs as a process of its own."""
