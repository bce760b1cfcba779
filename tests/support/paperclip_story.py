"""Rows as Paperclip writes them, for stories that no scripted agent can be made to play."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from psycopg import sql
from psycopg.types.json import Jsonb


class Story:
    """One company. Times are seconds from `start`. Each method gives back its row."""

    def __init__(self, start=datetime(2026, 3, 2, 9, tzinfo=UTC), prefix="ACM"):
        self.start, self.prefix, self.company = start, prefix, str(uuid4())
        self.tables = defaultdict(list)
        self.agent = self.row("agents", -9000, name="builder", status="idle", updated_at=-9000)

    def at(self, seconds):
        return self.start + timedelta(seconds=seconds)

    def now(self):
        return (datetime.now(UTC) - self.start).total_seconds()

    def row(self, table, created_at, **columns):
        row = {"id": str(uuid4()), "company_id": self.company}
        self.tables[table].append(row)
        return self.change(row, created_at=created_at, **columns)

    def change(self, row, **columns):
        for name, value in columns.items():
            row[name] = self.at(value) if name.endswith("_at") and value is not None else value
        return row

    def issue(self, at=0, **columns):
        usual = {
            "identifier": f"{self.prefix}-{len(self.tables['issues']) + 1}",
            "title": "Some work",
            "status": "in_progress",
            "assignee_agent_id": self.agent["id"],
            "updated_at": at,
        }
        return self.row("issues", at, **usual | columns)

    def wake(self, issue, at, reason, user=None, payload=None, **columns):
        usual = {
            "agent_id": self.agent["id"],
            "source": "automation",
            "status": "completed",
            "requested_at": at,
            "requested_by_actor_type": "user" if user else "system",
            "requested_by_actor_id": user,
            "payload": {"issueId": issue["id"], **(payload or {})},
        }
        return self.row("agent_wakeup_requests", at, reason=reason, **usual | columns)

    def run(self, issue, at, until=None, context=None, **columns):
        usual = {
            "agent_id": self.agent["id"],
            "status": "running" if until is None else "succeeded",
            "started_at": at + 0.1,
            "finished_at": until,
            "context_snapshot": {"issueId": issue and issue["id"], **(context or {})},
        }
        return self.row("heartbeat_runs", at, **usual | columns)

    def log(self, about, at, action, by="agent", run_id=None, **details):
        """`by` is `agent`, `system` or a user's id."""
        return self.row(
            "activity_log",
            at,
            action=action,
            actor_type=by if by in ("agent", "system") else "user",
            actor_id=by,
            entity_type=action.partition(".")[0],
            entity_id=about["id"],
            run_id=run_id,
            details=details,
        )

    def cost(self, issue, at, **columns):
        usual = {"agent_id": self.agent["id"], "provider": "any", "model": "any", "occurred_at": at}
        issue_id = issue and issue["id"]
        return self.row("cost_events", at, issue_id=issue_id, **usual | columns)

    def export(self, folder):
        for table in ("issues", "agent_wakeup_requests", "heartbeat_runs", "activity_log"):
            self.tables.setdefault(table, [])
        for table, rows in self.tables.items():
            lines = (json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)
            (folder / f"{table}.jsonl").write_text("".join(lines))
        return folder

    def save(self, connection):
        """Insert the rows, or bring them up to date."""
        for table, rows in self.tables.items():
            save(connection, table, rows)


def save(connection, table, rows):
    connection.execute("set session_replication_role = replica")  # no foreign keys
    for row in rows:
        names = sql.SQL(", ").join(map(sql.Identifier, row))
        values = sql.SQL(", ").join(sql.Placeholder() * len(row))
        new = sql.SQL(", ").join(sql.Identifier("excluded", name) for name in row)
        query = sql.SQL(
            "insert into {} ({}) values ({}) on conflict (id) do update set ({}) = ({})"
        )
        connection.execute(
            query.format(sql.Identifier(table), names, values, names, new),
            [Jsonb(it) if isinstance(it, dict) else it for it in row.values()],
        )
