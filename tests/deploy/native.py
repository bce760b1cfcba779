"""Runs what a container would run as a plain process, on loopback and free ports."""

import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.processes import eventually, free_port, running
from wakewatch.settings import Settings

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def compose_services():
    """The services of docker-compose.yml, with every `${NAME:-default}` at its default."""
    text = (ROOT / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\{\w+:-(.*?)\}", r"\1", text))["services"]


def manifest():
    return list(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def make_env(file):
    """The variables of a .env file, once deploy/make-env has been over it."""
    subprocess.run([DEPLOY / "make-env", file], check=True, capture_output=True)
    return dict(line.split("=", 1) for line in file.read_text().splitlines() if "=" in line)


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


class Machine:
    """Stands for a network of containers. Only addresses and mounted paths are changed."""

    def __init__(self, folder, stack, hosts):
        self.folder = folder
        self.ports = defaultdict(free_port)
        """The port here for each port there."""
        self.home = folder / "home"
        """Every process's home and working folder."""
        self.home.mkdir()
        self._stack = stack
        self._hosts = {*hosts, "", "localhost", "127.0.0.1", "0.0.0.0"}
        self._mounts = {}
        self._processes = {}

    def local(self, text):
        """A command, value or file as it must read here. A host that is not ours is refused."""

        def address(match):
            assert match["host"] in self._hosts, f"{match[0]} names no service"
            return f"127.0.0.1:{self.ports[int(match['port'])]}"

        text = re.sub(r"(?P<host>[\w.-]*):(?P<port>\d{4,5})\b", address, str(text))
        for there, here in self._mounts.items():
            text = re.sub(rf"(?<![\w/.-]){re.escape(there)}(?![\w.-])", str(here), text)
        return text.replace("0.0.0.0", "127.0.0.1")

    def url(self, port):
        return f"http://127.0.0.1:{self.ports[port]}"

    def mount(self, target, files=None):
        """A folder that stands for `target`, holding those texts by name."""
        here = self._mounts[target] = self.folder / "root" / target.lstrip("/")
        here.mkdir(parents=True, exist_ok=True)
        for name, text in (files or {}).items():
            (here / name).write_text(self.local(re.sub(r"(?m)^ *#.*\n", "", text)))
        return here

    def environment(self, variables):
        """Those variables, and in place of each part's default port a free one."""
        defaults = Settings()
        ports = {
            f"WAKEWATCH_{part.upper()}__PORT": str(self.ports[getattr(defaults, part).port])
            for part in ("worker", "web", "ingest", "deliver")
        }
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return {"PATH": path, "HOME": str(self.home)} | ports | variables

    def start(self, name, command, variables=None):
        log = self._stack.enter_context((self.folder / f"{name}.log").open("w"))
        options = {"env": self.environment(variables or {}), "cwd": self.home}
        process = running(map(self.local, command), stdout=log, stderr=log, **options)
        self._processes[name] = self._stack.enter_context(process)

    def stop(self, name):
        """SIGTERM, as an engine sends it. Gives the exit status."""
        process = self._processes.pop(name)
        process.terminate()
        return process.wait(30)

    def wait(self, check, what):
        """As `eventually`, but a process that has ended fails it at once, with its log."""

        def checked():
            for name, process in self._processes.items():
                assert process.poll() is None, (self.folder / f"{name}.log").read_text()
            return check()

        return eventually(checked, 120, what)
