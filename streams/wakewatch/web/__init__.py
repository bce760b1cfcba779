"""The board and the JSON API."""
