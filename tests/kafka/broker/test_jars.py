"""Downloads, from a mirror that the test serves."""

import base64
import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from wakewatch.kafka.broker import maven
from wakewatch.kafka.broker.jars import KAFKA_VERSION, Jar, ensure_jars, pinned_jars
from wakewatch.settings import UserError

CONTENT = {f"org/x/{name}/1/{name}-1.jar": name.encode() * 9000 for name in "abc"}
JARS = [Jar(path, len(it), hashlib.sha256(it).hexdigest()) for path, it in CONTENT.items()]


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.content[self.path.removeprefix("/maven/")]
        allowed = self.headers["Authorization"] == self.server.authorization
        self.send_response(200 if allowed else 401)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        is_first = self.server.asked.count(self.path) == 1
        self.wfile.write(content[:100] if self.server.drops_once and is_first else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / ".m2").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MAVEN_HOME", str(tmp_path))
    monkeypatch.delenv(maven.MIRROR_VARIABLE, raising=False)
    return tmp_path


@pytest.fixture
def mirror(home, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked, server.content = [], dict(CONTENT)
        server.authorization, server.drops_once = None, False
        server.url = f"http://127.0.0.1:{server.server_port}/maven"
        monkeypatch.setenv(maven.MIRROR_VARIABLE, server.url + "/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def write_settings(home, mirrors, more=""):
    listed = "".join(
        f"<mirror><id>{name}</id><mirrorOf>{of}</mirrorOf><url>{url}</url></mirror>"
        for name, of, url in mirrors
    )
    (home / ".m2/settings.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?>'
        '<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">'
        f"<mirrors>{listed}</mirrors>{more}</settings>",
        encoding="utf-8-sig",
    )


def test_the_pinned_jars_are_this_version_of_kafka():
    assert f"kafka_2.13-{KAFKA_VERSION}.jar" in [jar.name for jar in pinned_jars()]


def test_several_first_runs_download_each_jar_once(mirror, home, capsys):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: ensure_jars(JARS, home / "cache"), range(3)))
    assert all([file.read_bytes() for file in it] == list(CONTENT.values()) for it in results)
    assert len(mirror.asked) == 3
    assert "Downloading Apache Kafka" in capsys.readouterr().err


def test_a_wrong_checksum_is_refused_and_not_kept(mirror, home):
    mirror.content[JARS[1].path] = b"x" * JARS[1].size
    with pytest.raises(UserError, match=r"b-1\.jar.*checksum"):
        ensure_jars(JARS, home / "cache")
    assert not (home / "cache/b-1.jar").exists()


def test_a_dropped_connection_is_tried_again_and_a_cut_file_is_replaced(mirror, home):
    mirror.drops_once = True
    [file] = ensure_jars(JARS[:1], home / "cache")
    file.write_bytes(b"a")
    assert ensure_jars(JARS[:1], home / "cache")[0].read_bytes() == CONTENT[JARS[0].path]


def test_mavens_own_cache_is_used_where_it_is_right(mirror, home):
    for jar, content in [(JARS[0], CONTENT[JARS[0].path]), (JARS[1], b"corrupt")]:
        (file := home / ".m2/repository" / jar.path).parent.mkdir(parents=True)
        file.write_bytes(content)
    ensure_jars(JARS[:2], home / "cache")
    assert mirror.asked == [f"/maven/{JARS[1].path}"]


def test_the_mirror_in_settings_xml_gets_its_credentials(mirror, home, monkeypatch):
    monkeypatch.delenv(maven.MIRROR_VARIABLE)
    monkeypatch.setenv("NEXUS_PASSWORD", "s3cret")
    mirror.authorization = "Basic " + base64.b64encode(b"me:s3cret").decode()
    server = "<id>nexus</id><username>me</username><password>${env.NEXUS_PASSWORD}</password>"
    write_settings(
        home, [("nexus", "*", mirror.url)], f"<servers><server>{server}</server></servers>"
    )
    assert len(ensure_jars(JARS, home / "cache")) == len(mirror.asked) == 3


def test_a_refusal_shows_the_mirror_and_never_the_password(mirror, home, monkeypatch, capsys):
    monkeypatch.setenv(maven.MIRROR_VARIABLE, mirror.url.replace("//", "//me:s3cret@"))
    with pytest.raises(UserError, match=f"{mirror.url}: HTTP 401") as caught:
        ensure_jars(JARS, home / "cache")
    assert "s3cret" not in str(caught.value) + capsys.readouterr().err


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        (["*", "central"], "file:///1"),
        (["*,!central", "snapshots, external:*"], "file:///1"),
        (["external:http:*", "snapshots"], maven.CENTRAL),
    ],
)
def test_mirrors_are_chosen_as_maven_chooses(home, patterns, chosen):
    write_settings(home, [(at, of, f"file:///{at}") for at, of in enumerate(patterns)])
    assert maven.remote_repository().url == chosen
