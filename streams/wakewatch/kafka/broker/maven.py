"""Where Maven would get Central's artifacts on this machine. Maven itself is not needed."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from wakewatch.settings import UserError
from wakewatch.settings.loading import read_text

CENTRAL = "https://repo.maven.apache.org/maven2"
MIRROR_VARIABLE = "WAKEWATCH_MAVEN_MIRROR"


@dataclass(frozen=True)
class Repository:
    """A remote repository. `url` never holds the credentials, so it can be shown."""

    url: str
    auth: tuple[str, str] | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)


def remote_repository() -> Repository:
    """The environment's mirror, or else the mirror of Central in `settings.xml`, or Central."""
    if url := os.environ.get(MIRROR_VARIABLE):
        return _from_url(url)
    mirrors = list(_all("mirrors/mirror"))
    named = (mirror for mirror in mirrors if _text(mirror, "mirrorOf") == "central")
    matched = (mirror for mirror in mirrors if _covers_central(_text(mirror, "mirrorOf")))
    mirror = next(named, next(matched, None))
    if mirror is None:
        return Repository(CENTRAL)
    repository = _from_url(_text(mirror, "url"))
    for server in _all("servers/server"):
        if _text(server, "id") == _text(mirror, "id"):
            return _with_credentials(repository, server)
    return repository


def local_repository() -> Path:
    """Maven's own cache, which may hold the artifacts already."""
    chosen = next((_expanded(it.text or "") for it in _all("localRepository")), "")
    return Path(chosen) if chosen else Path.home() / ".m2" / "repository"


def _from_url(url: str) -> Repository:
    parts = urlsplit(url.strip().rstrip("/"))
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if parts.username is None:
        return Repository(plain)
    return Repository(plain, (unquote(parts.username), unquote(parts.password or "")))


def _with_credentials(repository: Repository, server: Element) -> Repository:
    username, password = _text(server, "username"), _text(server, "password")
    if re.fullmatch(r"\{.+\}", password):
        raise UserError(
            f"the password for {repository.url} in Maven's settings.xml is encrypted, and only "
            f"Maven can read it. Set {MIRROR_VARIABLE}=https://USER:PASSWORD@HOST/PATH instead."
        )
    headers = {
        _text(header, "name"): _text(header, "value")
        for header in server.iterfind("{*}configuration/{*}httpHeaders/{*}property")
    }
    auth = (username, password) if username else repository.auth
    return Repository(repository.url, auth, headers)


def _covers_central(mirror_of: str) -> bool:
    patterns = {pattern.strip() for pattern in mirror_of.split(",")}
    return "!central" not in patterns and bool(patterns & {"central", "*", "external:*"})


def _all(path: str) -> Iterator[Element]:
    """The elements at that path: the user's, then those of Maven's installation."""
    for file in _settings_files():
        try:
            root = ElementTree.fromstring(read_text(file).lstrip())
        except (ParseError, ValueError) as error:
            raise UserError(f"{file} is not valid XML: {error}") from None
        yield from root.iterfind("/".join(f"{{*}}{tag}" for tag in path.split("/")))


def _settings_files() -> list[Path]:
    home = os.environ.get("MAVEN_HOME") or os.environ.get("M2_HOME")
    mvn = shutil.which("mvn")
    installed = Path(home) if home else Path(mvn).resolve().parent.parent if mvn else None
    folders = [Path.home() / ".m2", *([installed / "conf"] if installed else [])]
    return [file for folder in folders if (file := folder / "settings.xml").is_file()]


def _text(element: Element, tag: str) -> str:
    return _expanded(element.findtext(f"{{*}}{tag}") or "")


def _expanded(text: str) -> str:
    text = text.strip().replace("${user.home}", str(Path.home()))
    return re.sub(r"\$\{env\.(\w+)\}", lambda match: os.environ.get(match[1], match[0]), text)
