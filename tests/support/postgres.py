"""A private PostgreSQL on a free loopback port."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from tests.support.processes import free_port


class Postgres:
    def __init__(self, programs, folder):
        self.port = free_port()
        self._programs = programs
        self._folder = folder
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._run("initdb", "--auth=trust", "--username=postgres", "--no-sync", "--encoding=UTF8")

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The name of a new, empty database."""
        name = f"db_{uuid4().hex[:8]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return name

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=200"
        self._run("pg_ctl", "start", "--wait", "--timeout=120", "--log=log", "-o", options)

    def stop(self, mode="fast"):
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--timeout=120", f"--mode={mode}")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "--pgdata=data"]
        env = os.environ | {"LC_ALL": "C"}
        done = subprocess.run(
            command, cwd=self._folder, env=env, capture_output=True, text=True, **self._account
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def postgres():
    """A started server. Its folder is not pytest's, which another account could not enter."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    initdb = next(filter(None, found), None)
    if initdb is None:
        pytest.skip("needs PostgreSQL's initdb, as in Debian's package postgresql")
    with tempfile.TemporaryDirectory(prefix="wakewatch-postgres-") as folder:
        server = Postgres(Path(initdb).parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")
