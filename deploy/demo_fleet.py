"""The demo profile: posts a simulated fleet's events to the ingest at a URL, until stopped."""

import os
import sys
import time
from uuid import uuid4

import httpx

from wakewatch.replay.demo.simulation import simulated_events


def main(url: str, token: str) -> None:
    """Ids are random, so that after a restart no event passes for a repeat."""
    start = int(time.time())
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with httpx.Client(base_url=url, headers=headers, timeout=30, trust_env=False) as ingest:
        for event in simulated_events(start, seed=start):
            time.sleep(max(0, event.time.timestamp() - time.time()))
            body = event.model_copy(update={"id": uuid4().hex}).to_json()
            ingest.post("/v1/events", content=body).raise_for_status()


if __name__ == "__main__":
    try:
        main(sys.argv[1], os.environ.get("WAKEWATCH_INGEST__TOKEN", ""))
    except httpx.HTTPError as error:
        sys.exit(f"cannot send the demo's events: {error}")
