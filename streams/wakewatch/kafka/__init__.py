"""Clients, topics and the local broker."""
