"""What one poll of the follower costs at ten thousand runs, and at a million.

    python -m benchmarks.paperclip_queries [RUNS]

Both databases have Paperclip's own schema and indexes, and the same last hours: a run a
second, each with a wake, two log entries and a cost. Only the history before that differs.
"""

import asyncio
import statistics
import sys
import time
from datetime import UTC, datetime

import psycopg

from tests.support.paperclip import migrate
from tests.support.postgres import postgres
from wakewatch.platforms.paperclip.database import connected
from wakewatch.platforms.paperclip.memory import CompanyMemory
from wakewatch.platforms.paperclip.tail import Tail
from wakewatch.settings.paperclip import PaperclipSettings

COMPANY = "00000000-0000-0000-0000-000000000001"
FEW = 10_000
POLLS, ROUNDS = 10, 5
FILL = f"""
    set session_replication_role = replica;
    create temp table laps as
    select md5('run' || n)::uuid run, md5('issue' || n / 20)::uuid issue, n,
        md5('agent' || n / 20 % 50)::uuid agent, '{COMPANY}'::uuid company,
        '@now'::timestamptz - n * interval '1 second' as at
    from generate_series(@runs - 1, 0, -1) n;
    insert into agents (id, company_id, name) select distinct agent, company, 'agent' from laps;
    insert into issues (id, company_id, identifier, title, status, assignee_agent_id, updated_at)
    select issue, company, 'ACM-' || n, 'Work', case when n < 1000 then 'todo' else 'done' end,
        agent, at
    from laps where n % 20 = 0;
    insert into agent_wakeup_requests (company_id, agent_id, source, status, payload, requested_at)
    select company, agent, 'automation', 'completed', jsonb_build_object('issueId', issue), at
    from laps;
    insert into heartbeat_runs
        (id, company_id, agent_id, status, created_at, started_at, finished_at, context_snapshot)
    select run, company, agent, 'succeeded', at, at, at, jsonb_build_object('issueId', issue,
        'prompt', case when n < 600 then
            (select string_agg(md5(n || '-' || part), '') from generate_series(1, 375) part) end)
    from laps;
    insert into activity_log (company_id, actor_id, action, entity_type, entity_id, created_at)
    select company, agent, action, 'issue', issue, at
    from laps, unnest(array['issue.checked_out', 'issue.comment_added']) action;
    insert into cost_events (company_id, agent_id, issue_id, heartbeat_run_id, provider, model,
        cost_cents, occurred_at, created_at)
    select company, agent, issue, run, 'any', 'any', 1, at, at from laps;
    analyze;
"""
TOUCHED = """
    select sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::bigint as rows from pg_stat_user_tables
"""


async def measure(url: str, now: datetime) -> tuple[float, float, float]:
    """Milliseconds for a poll and for one with a sweep, and the rows that a poll touches."""
    paperclip = PaperclipSettings.model_validate({"database_url": url})
    async with connected(paperclip) as database:

        async def touched() -> int:
            await database.ask("select pg_stat_force_next_flush()")
            return int((await database.ask(TOUCHED))[0]["rows"])

        async def poll(tail: Tail) -> float:
            began = time.perf_counter()
            await database.writers()
            await database.companies([])
            rows = await tail.read(database, "ACM")
            took = time.perf_counter() - began
            list(tail.mapping.read(rows))
            return took * 1000

        tails = [Tail(COMPANY, paperclip, CompanyMemory("ACM", now)) for _ in range(POLLS)]
        sweeps = [await poll(tail) for tail in tails]
        before = await touched()
        polls = [await poll(tail) for tail in tails]
        rows = (await touched() - before) / POLLS
    return statistics.median(polls), statistics.median(sweeps), rows


def main(many: int) -> None:
    now = datetime.now(UTC)
    with postgres() as server:
        migrate(server.url("template1"))
        urls = {runs: server.url(server.new_database()) for runs in (FEW, many)}
        for runs, url in urls.items():
            with psycopg.connect(url) as connection:
                connection.execute(FILL.replace("@now", str(now)).replace("@runs", str(runs)))
        rounds = [
            {runs: asyncio.run(measure(url, now)) for runs, url in urls.items()}
            for _ in range(ROUNDS)
        ]
    results = {runs: min(each[runs] for each in rounds) for runs in urls}
    print(f"{'runs':>10} {'poll ms':>9} {'first ms':>9} {'rows touched':>13}")
    for runs, (poll, sweep, rows) in results.items():
        print(f"{runs:>10,} {poll:>9.1f} {sweep:>9.1f} {rows:>13,.0f}")
    print(f"A poll takes {results[many][0] / results[FEW][0]:.2f} times as long.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
