"""The Grafana dashboards, as code."""

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from tools.dashboards.fleet import fleet
from tools.dashboards.processor import processor


def dashboards() -> dict[str, str]:
    """Each dashboard's JSON, by its path in the repository."""
    return {
        f"deploy/grafana/dashboards/{make.__name__}.json": (
            json.dumps(make(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        )
        for make in (fleet, processor)
    }
