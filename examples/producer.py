"""Tell wakewatch about an agent that fails five times in a row.

python examples/producer.py [HOST:PORT [TOPIC_PREFIX]]
"""

import sys
from uuid import uuid4

from wakewatch_schemas.producer import Producer


def main(broker="127.0.0.1:9092", prefix=""):
    issue = f"EXAMPLE-{uuid4().hex[:4]}"
    with Producer(broker, prefix=prefix) as wakewatch:
        wakewatch.emit("issue.updated", issue, title="Import the price list", agent_id="importer")
        for run in range(5):
            wakewatch.wakeup(issue, reason="retry")
            wakewatch.emit("run.started", issue, run_id=run)
            wakewatch.emit("run.usage", issue, run_id=run, tokens=12_000, cost_usd=0.05)
            wakewatch.emit("run.finished", issue, run_id=run, status="failed", error="no such file")
    print(f"Sent five failed runs of {issue}. Expect its escalation in half a minute.")


if __name__ == "__main__":
    main(*sys.argv[1:])
