import os
import subprocess
from itertools import chain

import pytest

from tests.support.paperclip_story import Story
from wakewatch.platforms.paperclip import commits
from wakewatch.platforms.paperclip.mapping import Mapping
from wakewatch.platforms.paperclip.memory import CompanyMemory
from wakewatch.platforms.paperclip.rows import Agent, Issue, Rows, Run, Wake
from wakewatch.settings.paperclip import PaperclipSettings


class Repository:
    def __init__(self, folder, story):
        self.folder, self.story = folder, story
        folder.mkdir()
        self.git("init")

    def git(self, *arguments, at=0, **options):
        date = self.story.at(at).isoformat()
        env = os.environ | {"GIT_COMMITTER_DATE": date, "GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-c", "user.name=agent", "-c", "user.email=agent@test", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=env, check=True, capture_output=True, text=True, **options
        )
        return done.stdout.strip()

    def commit(self, at, text):
        (self.folder / "file").write_text(text)
        self.git("add", "file")
        self.git("commit", "--allow-empty", "-m", "work", at=at)

    async def found(self, *, folder=None, **settings):
        """The seconds of the commits that count for a run from second 100 to second 200."""
        story = self.story
        context = {"paperclipWorkspace": {"cwd": str(folder or self.folder)}}
        run = Run.model_validate(story.run(story.issue(), 100, until=200, context=context))
        rows = Rows("ACM", story.at(0), story.at(999), agents=[Agent(**story.agent)], runs=[run])
        made = await commits.Workspaces(PaperclipSettings(**settings)).commits_of(rows)
        return sorted((commit.at - story.start).total_seconds() for commit in made)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "work", Story())


async def test_only_commits_that_change_a_file_during_the_run_count(repository):
    for at, text in [(50, "before"), (120, "one"), (130, "one"), (200, "two"), (250, "after")]:
        repository.commit(at, text)
    assert await repository.found() == [120, 200]
    assert await repository.found(commits=False) == []


async def test_an_agent_that_is_throttled_because_it_only_commits_is_in_no_loop(repository):
    story, throttle = repository.story, {"requestedReason": "issue_continuation_needed"}
    issue, context = story.issue(), {"paperclipWorkspace": {"cwd": str(repository.folder)}}
    rows = Rows("ACM", story.at(0), story.at(999), issues=[Issue(**issue)])
    for start in (100, 300):
        rows.runs.append(Run(**story.run(issue, start, until=start + 50, context=context)))
        wake = story.wake(
            issue, start + 80, "issue_rewake_throttled", None, {"heartbeatSkip": throttle}
        )
        rows.wakes.append(Wake(**wake))
    repository.commit(120, "by the first run only")
    rows.commits = await commits.Workspaces(PaperclipSettings()).commits_of(rows)
    events = list(chain(*Mapping(CompanyMemory("ACM", story.start), "").read(rows)))
    assert [it.kind for it in events if it.type == "issue.progress"] == ["commit"]
    assert [it.recovery for it in events if it.type == "agent.wakeup"] == [False, True]


async def test_an_agents_folder_can_be_named_in_the_settings(repository, tmp_path):
    repository.commit(120, "one")
    elsewhere = tmp_path / "gone"
    assert await repository.found(folder=elsewhere) == []
    assert await repository.found(folder=elsewhere, workspaces={"Builder": repository.folder}) == [
        120
    ]


async def test_a_repositorys_own_configuration_runs_nothing(repository, tmp_path):
    repository.commit(110, "one")
    repository.commit(120, "two")
    trap, sprung = tmp_path / "trap", tmp_path / "sprung"
    trap.write_text(f"#!/bin/sh\ntouch {sprung}\nexit 1\n")
    trap.chmod(0o755)
    tree = repository.git("rev-parse", "HEAD~^{tree}")
    for key in ("core.fsmonitor", "core.pager", "diff.external", "gpg.program"):
        repository.git("config", key, str(trap))
    repository.git("config", "log.showSignature", "true")
    assert await repository.found() == [110, 120]

    # A partial clone fetches an object that it lacks, with whatever program it names.
    lazy = {"url": str(tmp_path), "promisor": "true", "uploadpack": str(trap)}
    for key, value in lazy.items():
        repository.git("config", f"remote.origin.{key}", value)
    (repository.folder / ".git/objects" / tree[:2] / tree[2:]).unlink()
    assert await repository.found() == []
    assert not sprung.exists()


async def test_a_repository_that_hangs_git_is_given_up_on(repository, monkeypatch):
    monkeypatch.setattr(commits, "_TIMEOUT", 0.3)
    (repository.folder / ".git/config").unlink()
    os.mkfifo(repository.folder / ".git/config")
    assert await repository.found() == []
