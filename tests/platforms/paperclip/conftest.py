import psycopg
import pytest

from tests.support import paperclip as real
from tests.support.postgres import postgres
from tests.support.processes import wakewatch


@pytest.fixture(scope="package")
def schema_server():
    """A PostgreSQL in which every new database has Paperclip's schema, and a role `reader`."""
    with postgres() as server:
        real.migrate(server.url("template1"))
        grant(server.url("template1"))
        yield server


def grant(owner_url):
    with psycopg.connect(owner_url) as connection:
        connection.execute("create role reader login")
        connection.execute("alter role reader set timezone = 'Asia/Kolkata'")
        connection.execute(wakewatch("paperclip", "grants", "reader", check=True).stdout)


class Tables:
    def __init__(self, server):
        name = server.new_database()
        self.url, self.owner_url = server.url(name, "reader"), server.url(name)

    def connect(self):
        return psycopg.connect(self.owner_url)

    def save(self, *stories):
        with self.connect() as connection:
            for story in stories:
                story.save(connection)


@pytest.fixture
def tables(schema_server):
    """Paperclip's tables, empty and with no Paperclip."""
    return Tables(schema_server)


@pytest.fixture(scope="package")
def paperclip(tmp_path_factory):
    """A running Paperclip, whose `database_url` is that of a role with the least rights."""
    with postgres() as server:
        name = server.new_database()
        with real.paperclip(server.url(name), tmp_path_factory.mktemp("paperclip")) as running:
            grant(server.url(name))
            running.database_url = server.url(name, "reader")
            yield running


@pytest.fixture
def company(paperclip):
    with paperclip.company("Acme") as made:
        yield made
