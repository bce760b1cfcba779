"""The JSON API under `/api/v1`, which the page and the terminal commands both use."""
