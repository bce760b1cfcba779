"""Paperclip: its tables become events, and escalations become hand-offs."""
