"""A real OpenCode server, whose model is a script on loopback. It fetches nothing."""

import fcntl
import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

from tests.support.processes import eventually, free_port, running
from tests.support.sources import answers

VERSION = "1.19.5"
PASSWORD = "only-for-tests"
HANG = object()
"""A step at which the model never answers."""


def installed():
    """The `opencode` program, which npm puts in the user's cache the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = cache / "wakewatch" / f"opencode-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            if not shutil.which("npm"):
                pytest.skip("needs npm, to install opencode-ai")
            install = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund"]
            subprocess.run([*install, f"opencode-ai@{VERSION}"], check=True)
            (folder / "complete").touch()
    return folder / "node_modules" / ".bin" / "opencode"


class ScriptedModel(ThreadingHTTPServer):
    """An OpenAI-compatible endpoint. `scripts` maps a prompt to the model's steps.

    A step is text to say, a `(tool, arguments)` pair, an HTTP status to fail with, or `HANG`.
    """

    def __init__(self, scripts):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.scripts = scripts
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def step_for(self, request):
        steps = []
        for message in request["messages"] if request.get("tools") else []:
            if message["role"] == "user":
                said = json.dumps(message["content"])
                steps = next((it for prompt, it in self.scripts.items() if prompt in said), steps)
            elif message["role"] == "assistant":
                steps = steps[1:]
        return steps[0] if steps else "Noted."


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = self.server.step_for(request) if "messages" in request else 404
        if step is HANG:
            self.server.closing.wait()
        elif isinstance(step, int):
            self._answer(step, "application/json", '{"error": {"message": "scripted failure"}}')
        else:
            self._answer(200, "text/event-stream", _stream(step))

    def do_GET(self):
        self._answer(404, "application/json", "{}")

    def _answer(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _stream(step):
    if isinstance(step, str):
        delta, finish = {"content": step}, "stop"
    else:
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        delta, finish = {"tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    chunks = [
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
    ]
    return "".join(f"data: {it}\n\n" for it in [*map(json.dumps, chunks), "[DONE]"])


@contextmanager
def opencode_server(folder, scripts):
    """A client of a server that works in `folder/project`, a new git repository."""
    program, port = installed(), free_port()
    project = folder / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    with ScriptedModel(scripts) as model, (folder / "server.log").open("w") as log:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        command = [program, "serve", "--pure", "--hostname", "127.0.0.1", "--port", port]
        options = {"cwd": project, "env": _environment(folder, model.url), "stdout": log}
        url = f"http://127.0.0.1:{port}"
        with (
            running(command, stderr=log, **options),
            httpx.Client(base_url=url, auth=("opencode", PASSWORD), timeout=90) as client,
        ):
            try:
                eventually(lambda: answers(client, "/global/health"), what="OpenCode to start")
                yield client
            finally:
                model.closing.set()
                model.shutdown()


def _environment(folder, model_url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model_url}/v1"},
        "models": {"m": {"cost": {"input": 1000, "output": 5000}}},
    }
    config = {
        "model": "scripted/m",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
        "permission": {"doom_loop": "allow", "bash": {"*": "allow", "rm *": "ask"}},
        "share": "disabled",
        "snapshot": False,
    }
    fetches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder / "home"),
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_PASSWORD": PASSWORD,
        "npm_config_registry": model_url,  # it installs its plugin kit unasked; this answers 404
        **{f"OPENCODE_DISABLE_{name}": "1" for name in fetches},
        **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
    }
