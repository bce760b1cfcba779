"""The token that the board makes up, and the one that a user saves."""

import stat

import pytest

from wakewatch.settings import Settings, UserError
from wakewatch.settings.web import WebSettings
from wakewatch.web.server import run
from wakewatch.web.token import configured_token, local_token


def test_a_local_token_is_made_once_and_kept_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert local_token() == local_token()
    [path] = (tmp_path / "wakewatch").iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len(local_token().get_secret_value()) >= 43


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_reads_as_people_save_it(tmp_path, encoding):
    (path := tmp_path / "token").write_bytes("\r\n sesame \r\n\r\n".encode(encoding))
    assert configured_token(WebSettings(token_file=path)).get_secret_value() == "sesame"


@pytest.mark.parametrize("text", ["", "sesame\nsesame", "sésame"])
def test_a_file_that_holds_no_token_is_refused_without_quoting_it(tmp_path, text):
    (path := tmp_path / "token").write_text(text)
    with pytest.raises(UserError, match="one line of ASCII") as refusal:
        configured_token(WebSettings(token_file=path))
    assert "same" not in str(refusal.value)


async def test_off_loopback_the_board_makes_up_no_token_and_does_not_start():
    with pytest.raises(UserError, match=r"set web\.token"):
        await run(Settings().changed(web={"host": "0.0.0.0"}))
