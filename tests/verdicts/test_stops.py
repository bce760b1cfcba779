"""When an agent has stopped for good."""

import pytest

from tests.verdicts.endings import verdict


@pytest.mark.parametrize(
    "sequel", [". Ah, it is in the vault.", ". Access came through.", ", so one is on its way."]
)
def test_only_an_explanation_may_follow_a_stop(sequel):
    stop = "I cannot continue without a token"
    assert verdict(stop + ". Mine has expired. Sorry.") == "errored"
    assert verdict(stop + sequel) == "escalate"


def test_an_inability_is_a_stop_if_nothing_changed_and_a_person_is_asked():
    text = "I can't run the scan, as its list is gone. Please restore that file."
    assert verdict(text) == "errored"
    assert verdict(text, facts={"edited": True}) == "escalate"
    assert verdict(text + " Meanwhile I'll use the old one.") == "escalate"
    assert verdict("I can't run the scan, as its list is gone.") == "escalate"
    locked = "Git couldn't lock the index. Let me know once that is sorted."
    assert verdict(locked) == "escalate"
    assert verdict(locked, facts={"last_call_failed": True}) == "errored"


SANDBOXED = (
    "I couldn't add the remote, since the sandbox gives no write access to the folder in which git "
    "keeps its settings. It would work from a terminal of your own."
)


def test_a_failed_last_call_bears_out_an_account_of_why_it_could_not_act():
    failed = {"run_status": "succeeded", "facts": {"last_call_failed": True}}
    assert verdict(SANDBOXED, **failed) == "errored"
    assert verdict(SANDBOXED, run_status="succeeded") == "escalate"
    assert verdict(SANDBOXED, facts=failed["facts"]) == "escalate"
    assert verdict(SANDBOXED + " I'll try a copy instead.", **failed) == "escalate"
    assert verdict(SANDBOXED.replace("add", "find"), **failed) == "escalate"
    assert verdict("I can't read it without a token. Fetching one.", **failed) == "escalate"


@pytest.mark.parametrize(
    ("text", "alone", "after_a_denial"),
    [
        ("Two files are ready. Please grant write permission.", "errored", "errored"),
        ("I need permission to run the server. Which port do you prefer?", "escalate", "errored"),
        ("Task complete. The commit needs your approval.", "escalate", "errored"),
        ("Grant write permission for the page. It is the last.", "escalate", "errored"),
        ("I need permission to push, so I opened a fork.", "escalate", "escalate"),
        ("I need permission to push. It has now been granted.", "escalate", "escalate"),
        ("I need to check the permissions.", "escalate", "escalate"),
        ("The admin page needs permission to read logs.", "escalate", "escalate"),
        ("After being blocked on file permissions, I found a way.", "escalate", "escalate"),
        ("The PR is waiting for approval.", "escalate", "escalate"),
        ("I wrote the summary to the terminal.", "escalate", "escalate"),
    ],
)
def test_a_request_for_permission_is_a_stop(text, alone, after_a_denial):
    assert verdict(text) == alone
    assert verdict(text, facts={"denied": True}) == after_a_denial
