import asyncio
import json
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.processes import free_port
from wakewatch.serving.http import is_loopback, serve
from wakewatch.serving.probes import probe_app
from wakewatch.serving.terminal import printable
from wakewatch.settings import UserError


async def test_probes_answer_until_cancelled_and_the_port_is_then_free():
    port = free_port()
    serving = asyncio.create_task(serve(probe_app(ready=lambda: "recovering"), "127.0.0.1", port))
    await asyncio.sleep(0)
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
        healthy, ready, metrics = [await client.get(it) for it in ("healthz", "readyz", "metrics")]
    serving.cancel()
    await asyncio.wait([serving])

    assert (healthy.status_code, ready.status_code, ready.text) == (200, 503, "recovering\n")
    assert "python_info" in metrics.text
    socket.create_server(("127.0.0.1", port)).close()


async def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"cannot listen on 127.0.0.1:{port}"):
            await serve(probe_app(), "127.0.0.1", port)


def test_only_loopback_is_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.8.8", "[::1]", "LOCALHOST"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "localhost.example"]))


def test_logs_are_json_in_a_pipe_and_leave_out_the_urls_that_httpx_asks_for():
    script = (
        "import logging, structlog; from wakewatch.serving.logs import configure_logs;"
        "configure_logs(); structlog.get_logger().info('ours', issue='ACM-2');"
        "logging.getLogger('httpx').info('secret'); logging.getLogger('library').warning('theirs')"
    )
    logged = subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    assert [json.loads(line)["event"] for line in logged.splitlines()] == ["ours", "theirs"]


def test_printable_text_has_no_escape_or_line_break_and_fits_its_limit():
    assert printable("a\x1b[2J\nb\x9b\u202e é") == "a [2J b   é"
    assert printable("abcdef", 4) == "abc…"
