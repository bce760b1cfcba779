"""Finds a Java that is new enough for Kafka 4."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from wakewatch.settings import UserError

MIN_VERSION = 17
_HOW = (
    "Install one with `sudo apt install default-jre-headless`, `sudo dnf install java-latest-"
    "openjdk-headless` or `brew install --cask temurin`, or point JAVA_HOME at one. "
    "To use a Kafka that you already have, pass --broker HOST:PORT instead."
)


def find_java() -> str:
    """The `java` of JAVA_HOME, or else of PATH: the first that is new enough."""
    home = os.environ.get("JAVA_HOME")
    candidates = [shutil.which("java", path=Path(home, "bin")) if home else None]
    too_old = []
    for java in filter(None, [*candidates, shutil.which("java")]):
        version = _version_of(java)
        if version and version >= MIN_VERSION:
            return java
        if version:
            too_old.append(f"{java} is Java {version}")
    found = too_old[0] if too_old else "none was found in JAVA_HOME or on PATH"
    raise UserError(f"the local Kafka needs Java {MIN_VERSION} or newer, and {found}. {_HOW}")


def _version_of(java: str) -> int | None:
    """None for what is no Java at all, such as the stand-in that macOS ships."""
    try:
        said = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r'version "(?:1\.)?(\d+)', said.stderr + said.stdout)
    return int(match[1]) if match else None
