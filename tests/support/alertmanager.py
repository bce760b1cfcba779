"""A real Alertmanager on loopback, with its cluster listener off."""

import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from tests.support.processes import eventually, free_port, running

CONFIG = "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"


class Alertmanager:
    def __init__(self, url):
        self.url = url

    def firing(self):
        """The alerts that have not ended."""
        return httpx.get(f"{self.url}/api/v2/alerts", trust_env=False).json()

    def ready(self):
        try:
            return httpx.get(f"{self.url}/-/ready", trust_env=False).is_success
        except httpx.TransportError:
            return False


@contextmanager
def alertmanager(folder, config=CONFIG):
    """Yields an `Alertmanager` that keeps its files in the folder. Skips if none is installed."""
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if not program:
        pytest.skip("needs Alertmanager (Debian's prometheus-alertmanager)")
    address = f"127.0.0.1:{free_port()}"
    (folder / "alertmanager.yml").write_text(config)
    command = [
        program,
        f"--config.file={folder / 'alertmanager.yml'}",
        f"--storage.path={folder / 'alertmanager'}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    with (
        (folder / "alertmanager.log").open("w") as log,
        running(command, stdout=log, stderr=subprocess.STDOUT),
    ):
        server = Alertmanager(f"http://{address}")
        eventually(server.ready, what="Alertmanager")
        yield server
