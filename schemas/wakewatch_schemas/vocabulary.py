"""The tokens that agent loops write about each iteration, and the reasons for being blocked.

Histories full of these spellings exist, so they never change. They are those of dos-kernel 0.22.0.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from types import MappingProxyType

RECURRING_RUNS = 2
"""From this many distinct runs on, a reason recurs."""

MAX_SCANNED = 4_000
"""Of a longer text, only this many characters at each end are searched."""


class GateVerdict(StrEnum):
    """Was there work to dispatch? Normalise first: an alias is a name here, but not a value."""

    LIVE = "LIVE"
    DRAIN = "DRAIN"
    STALE_STAMP = "STALE-STAMP"
    BLOCKED = "BLOCKED"
    RACE = "RACE"
    WEDGE = "BLOCKED"


class OutcomeVerdict(StrEnum):
    """What landed? It is measured, and never taken from the run's own token."""

    SHIPPED_CLEAN = "SHIPPED-CLEAN"
    SHIPPED_DIRTY = "SHIPPED-DIRTY"
    STALLED = "STALLED"
    BLOCKED_OUTCOME = "BLOCKED-OUTCOME"
    WEDGED = "BLOCKED-OUTCOME"


class Remedy(StrEnum):
    """What a loop can do about a blocker without a person."""

    UNSTICK = "unstick"
    REPLAN = "replan"


COLLISION = "COLLISION"
ERROR = "ERROR"
RATE_LIMITED = "RATE_LIMITED"

ALIASES: Mapping[str, str] = MappingProxyType({"WEDGE": "BLOCKED", "WEDGED": "BLOCKED-OUTCOME"})
"""Old spellings, which stay readable for good."""

CLAIMS: Mapping[str, str] = MappingProxyType(
    {
        "LIVE": "work was dispatched and delivered",
        "DRAIN": "the backlog is empty",
        "STALE-STAMP": "the work shipped but the plan was not marked",
        "BLOCKED": "work exists and something holds it",
        "RACE": "it lost a lock to a sibling",
        "SHIPPED-CLEAN": "everything taken on was delivered",
        "SHIPPED-DIRTY": "part of the work was delivered",
        "STALLED": "it delivered nothing and did not fail cleanly",
        "BLOCKED-OUTCOME": "it delivered nothing for a structural reason",
        COLLISION: "a sibling holds the work",
        ERROR: "it crashed",
        RATE_LIMITED: "it hit a quota wall",
    }
)
"""What a run claims by writing each normalised token."""


@dataclass(frozen=True)
class BlockedReason:
    """Why a run was blocked, for an operator."""

    key: str
    remedy: Remedy | None
    label: str
    fix: str

    @property
    def needs_person(self) -> bool:
        """Whether nothing automatic can clear it."""
        return self.remedy is None


_REASONS = (
    BlockedReason(
        "stale_claim_false_block",
        Remedy.UNSTICK,
        "An old or a sibling's claim holds live work",
        "Release claims whose owner has gone quiet or whose work has landed.",
    ),
    BlockedReason(
        "ship_oracle_false_positive",
        Remedy.UNSTICK,
        "Undone work is taken for shipped",
        "Count work as shipped only when the thing it promised exists.",
    ),
    BlockedReason(
        "lying_verdict_token",
        Remedy.UNSTICK,
        "The token and the commits disagree",
        "Steer the loop by the commits that a run made, not by what it says.",
    ),
    BlockedReason(
        "preflight_scratch_race",
        Remedy.UNSTICK,
        "Runs shared a scratch file and picked the wrong work",
        "Put the run's id in the name of every scratch file.",
    ),
    BlockedReason(
        "wait_marker_runaway",
        Remedy.UNSTICK,
        "A child spent its turns on a lane with nothing to do",
        "Have the child stop at once when its lane offers no work.",
    ),
    BlockedReason(
        "child2_fanout_died_pre_ship",
        Remedy.UNSTICK,
        "A background child died with its parent",
        "Start long children in a session of their own, so that they outlive the parent.",
    ),
    BlockedReason(
        "packet_incoherence",
        Remedy.UNSTICK,
        "The work packet contradicts itself",
        "Build the packet again from one snapshot of the plan, and check it before launch.",
    ),
    BlockedReason(
        "encoding_mojibake",
        Remedy.UNSTICK,
        "The log's encoding hid the verdict",
        "Convert logs to UTF-8 before searching them.",
    ),
    BlockedReason(
        "body_empty_picks",
        Remedy.UNSTICK,
        "The work came with empty prompts",
        "Write the prompts first, and offer no work that lacks one.",
    ),
    BlockedReason(
        "gate_wedge_unspecified",
        Remedy.UNSTICK,
        "Blocked, with no cause named",
        "Make the loop say what blocked it whenever it writes the token.",
    ),
    BlockedReason(
        "lane_soak_gated",
        Remedy.REPLAN,
        "The only work waits out a soak period",
        "Record when the soak ends, and give the lane other work until then.",
    ),
    BlockedReason(
        "lane_all_inflight_or_deferred",
        Remedy.REPLAN,
        "Everything in the lane is in flight or deferred",
        "Plan more work for the lane; nothing is broken.",
    ),
    BlockedReason(
        "child_parked_pre_step9_no_envelope",
        Remedy.REPLAN,
        "The parent stopped waiting for its child",
        "Refill the lane, and let the parent wait longer if it keeps happening.",
    ),
    BlockedReason(
        "data_gated_closeout",
        Remedy.REPLAN,
        "Closing needs data from a run that cannot start yet",
        "Put the close-out off to a date by which its data will exist.",
    ),
    BlockedReason(
        "uncategorized_nonship",
        Remedy.REPLAN,
        "A blocker of no known shape",
        "Read what the run said; if it comes back, treat it as a defect.",
    ),
    BlockedReason(
        "operator_decision",
        None,
        "A person must decide",
        "Put the question and its options to a person, once.",
    ),
)
BLOCKED_REASONS: Mapping[str, BlockedReason] = MappingProxyType({it.key: it for it in _REASONS})

NO_CAUSE_NAMED = BLOCKED_REASONS["gate_wedge_unspecified"]
UNKNOWN_CAUSE = BLOCKED_REASONS["uncategorized_nonship"]
CATCH_ALLS = (NO_CAUSE_NAMED, UNKNOWN_CAUSE)

# In order: the first that matches names the reason. Each is searched for within one clause.
_CUES = {
    "lying_verdict_token": r"\b(lying|false|bogus) (verdict|token)|\b(token|verdict) lie[sd]\b"
    r"|(token|verdict).{0,40}\b(disagree|contradict|does not match).{0,30}commit"
    r"|(token|verdict) and (the )?commits? disagree"
    r"|(claim|said|says|report).{0,25}\b(live|shipped)\b.{0,30}\b(no|zero|0) commits",
    "ship_oracle_false_positive": r"\boracle\b.{0,40}(false|wrong|mistak|shipped)"
    r"|ship oracle|(wrongly|falsely|mistakenly|incorrectly).{0,30}shipped|taken for shipped"
    r"|marked (as )?shipped.{0,20}\b(but|though|although)\b",
    "preflight_scratch_race": r"\bscratch\b.{0,40}(race|shared|overwr|clobber|wrong)"
    r"|shared.{0,25}\bscratch\b|preflight.{0,20}\brace",
    "encoding_mojibake": r"mojibake|\butf ?16|(garbled|mangled).{0,20}\blog|\blog.{0,20}garbled"
    r"|\b(log|verdict).{0,30}\bencoding|\bencoding.{0,30}\b(log|verdict)",
    "body_empty_picks": r"body empty|\b(empty|blank) (prompt|pick)|(prompts\.json|prompts? sidecar)"
    r"|\b(prompts?|picks?).{0,25}\b(empty|blank|no bod(y|ies))\b",
    "packet_incoherence": r"\bpacket\b.{0,40}(incoheren|contradict|inconsisten|corrupt)"
    r"|(incoheren|contradict|inconsisten|corrupt).{0,25}\bpacket\b",
    "child_parked_pre_step9_no_envelope": r"\bchild.{0,30}\bparked|\bparked.{0,20}\bchild"
    r"|(pre|before) step ?9|\bparent.{0,20}(stopped|gave up) waiting",
    "child2_fanout_died_pre_ship": r"\b(child|fanout).{0,40}\b(died|killed|reaped)\b",
    "wait_marker_runaway": r"wait markers?"
    r"|\b(burn|spent|wast|used|exhaust).{0,25}\bturn(s| budget)",
    "stale_claim_false_block": r"\b(stale|old|expired|sibling|orphaned|dead|leftover|abandoned)\b"
    r".{0,20}\b(claim|lease)|\b(claim|lease)s?\b.{0,20}\b(stale|expired|sibling|dead)"
    r"|claimed by (a |an )?(sibling|other|another)",
    "data_gated_closeout": r"data gated|\bclos(e ?out|ing).{0,40}\b(needs|requires|wait).{0,30}data"
    r"|\b(needs?|requires?|waiting (for|on)|awaiting).{0,20}\bdata from.{0,25}\brun\b",
    "operator_decision": r"\b(operator|human|owner|maintainer|person|your)('s)? "
    r"(decision|approval|sign ?off|input|call|choice)|decision (is )?(needed|required|pending)"
    r"|\b(needs?|requires?|awaiting|awaits|waiting (for|on)|pending) (a |an |the )?(\w+ )?"
    r"(decision|approval|sign ?off|operator|human|person)\b"
    r"|\b(operator|human|person|someone|owner|you)\b.{0,20}\b(to|must) (decide|choose|approve)",
    "lane_soak_gated": r"\bsoak",
    "lane_all_inflight_or_deferred": r"\b(all|every\w*|remaining)\b.{0,40}(in ?flight|deferred)"
    r"|in ?flight or deferred|needs? (a )?refill",
}
_NOT = re.compile(r"\b(no|not|without|never|\w+n't)\b(\W+\w+){0,2}\W*$")
_CLAUSE_END = re.compile(r"[;\n]|\. ")
_KEY = re.compile(rf"\b({'|'.join(BLOCKED_REASONS)})\b")
_TOKEN = re.compile(
    r"(?<![a-z])verdict[\"'*`]{0,3} ?([=:])[\"'*` ]{0,5}([a-z][\w-]{0,30})"
    r"(?![\w-]|\s?\|\s?(?-i:[A-Z]{4}))",
    re.IGNORECASE,
)
_SAYS_NOTHING = re.compile(
    r"verdict\W{1,8}[\w-]+|\b\w*\d\w*|\b(blocked|wedged?|outcome|gate|lane|run|loop|iter\w*|again"
    r"|still|dispatch|archive|unknown|unspecified|no|reason|cause|given|named|is|was|the|i|am)\b"
)


def normalize_token(raw: str | None) -> str | None:
    """Trimmed, upper-cased and with aliases applied, or None if blank. It need not be known."""
    token = (raw or "").strip().upper()
    return ALIASES.get(token, token) or None


def claims_delivery(token: str | None) -> bool:
    """Whether the token says that something was delivered."""
    return normalize_token(token) in ("LIVE", "SHIPPED-CLEAN", "SHIPPED-DIRTY")


def is_lying(token: str | None, shipped: int | None) -> bool:
    """Whether the token claims delivery and none was measured. Unmeasured is never a lie."""
    return shipped == 0 and claims_delivery(token)


def blocked_reason(key: str | None) -> BlockedReason | None:
    """The reason with that key, which is trimmed but keeps its letter case."""
    return BLOCKED_REASONS.get((key or "").strip())


def remedy_for(key: str | None, runs: int = 1) -> Remedy | None:
    """The remedy for a reason that has hit so many distinct runs. An unknown key has none."""
    reason = blocked_reason(key)
    if reason in CATCH_ALLS and runs >= RECURRING_RUNS:
        return Remedy.UNSTICK
    return reason.remedy if reason else None


def find_token(text: str) -> str | None:
    """The last known token written as `verdict=TOKEN` in a commit subject or a result, normalised.

    `verdict: TOKEN` counts only in capitals, since "verdict: live with it" is prose.
    """
    if "verdict" not in (ends := _ends(text)).lower():  # far quicker than the pattern
        return None
    for sign, word in reversed(_TOKEN.findall(ends)):
        token = normalize_token(word.rstrip("-_"))
        if token in CLAIMS and (sign == "=" or word.isupper()):
            return token
    return None


def reason_from_text(text: str) -> BlockedReason:
    """The reason that a blocked run's own words give: a key, a cue, or else a catch-all."""
    lowered = _ends(text).lower().replace("\u2019", "'")
    if named := _KEY.findall(lowered):
        return BLOCKED_REASONS[named[-1]]
    clauses = _CLAUSE_END.split(lowered.replace("-", " ").replace("_", " "))
    for key, cue in _CUES.items():
        search = re.compile(cue).search
        for clause in clauses:
            found = search(clause)
            if found and not _NOT.search(clause[max(0, found.start() - 40) : found.start()]):
                return BLOCKED_REASONS[key]
    unprefixed = re.sub(r"^\S+: ", "", lowered)
    names_a_cause = re.search(r"[^\W\d_]{3}", _SAYS_NOTHING.sub("", unprefixed))
    return UNKNOWN_CAUSE if names_a_cause else NO_CAUSE_NAMED


def _ends(text: str) -> str:
    if len(text) <= 2 * MAX_SCANNED:
        return text
    return f"{text[:MAX_SCANNED]}\n{text[-MAX_SCANNED:]}"
