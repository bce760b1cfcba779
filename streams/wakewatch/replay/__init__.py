"""The core in a shell with no broker: files in, reports out."""
