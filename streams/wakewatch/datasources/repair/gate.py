"""Whether a proposal may be applied with no person. No I/O."""

from collections.abc import Collection

from wakewatch.datasources.sources.target import Target
from wakewatch.settings.datasources import AutoApplySettings
from wakewatch_schemas.datasources import Proposal


def blockers(
    proposal: Proposal, target: Target, limits: AutoApplySettings, turned_down: Collection[str]
) -> list[str]:
    """Every reason why not. None means that it may."""
    source = target.source
    old, new = target.url(proposal.old_endpoint), target.url(proposal.candidate_endpoint)
    shapeless = source.profile.format is None and not source.profile.fields
    objections = {
        "auto-apply is off": not limits.enabled,
        "the source is a scraped page": source.kind == "scraped" or source.profile.format == "html",
        "the source is a mirror": source.kind == "mirror",
        "the source has a login": target.has_login,
        "the source is high-risk": source.risk == "high",
        "the profile names neither a format nor a field": shapeless,
        "the candidate is outside the trusted domains": not target.trusts(new),
        "the candidate gives up https": old.scheme == "https" and new.scheme != "https",
        "the candidate was rejected or rolled back before": proposal.candidate_endpoint
        in turned_down,
        "there is no evidence but a guess": not proposal.evidence_urls,
        f"the similarity is under {limits.min_similarity:g}": proposal.similarity
        < limits.min_similarity,
        f"it passed fewer than {limits.verifications} checks": proposal.verifications
        < limits.verifications,
        f"the confidence is not over {limits.min_confidence:g}": proposal.confidence
        <= limits.min_confidence,
    }
    return [objection for objection, holds in objections.items() if holds]
