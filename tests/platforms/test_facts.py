import pytest

from wakewatch.platforms.facts import shown_by


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("cat > docs/plan.md <<'EOF'\nA plan.\nEOF", True),
        ("cd app && cat <<'EOF' >> 'notes.md'\nA note.\nEOF", True),
        ("sed -i 's/a/b/' main.py", True),
        ("python - <<'PY'\npath = Path('a.py')\npath.write_text('')\nPY", True),
        ("cat > /tmp/probe.py <<'EOF'\nEOF", False),
        ("cat > \"$scratch\" <<'EOF'\nEOF", False),
        ("cat main.py | sed -n 1,9p", False),
        ("grep 'sed -i' Makefile", False),
    ],
)
def test_a_shell_command_may_edit_a_file(command, edits):
    assert shown_by({"command": command}, "", failed=False) == (("edited",) if edits else ())
    assert shown_by({"command": command}, "", failed=True) == ()


@pytest.mark.parametrize(
    ("command", "runs_tests"),
    [
        ("(pytest -q)", True),
        ("make lint || pytest", True),
        ("yes | npm test", True),
        ('rg "lint|jest|vitest" docs', False),
        ('grep -E "(pytest|tox)" Makefile', False),
    ],
)
def test_a_search_for_a_test_runners_name_runs_no_tests(command, runs_tests):
    assert bool(shown_by({"command": command}, "3 failed", failed=False)) == runs_tests
