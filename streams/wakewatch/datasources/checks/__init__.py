"""Fetching an endpoint under guard, and judging the response against a profile."""
