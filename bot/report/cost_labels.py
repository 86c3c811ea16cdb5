"""Plain-text phrases for what a review cost, and for the token footprint of its skills."""

from collections.abc import Sequence

from bot.domain.changes import Footprint, SideFootprint
from bot.domain.outcomes import Reason
from bot.domain.report import Report
from bot.domain.usage import Usage
from bot.report.labels import abbreviate_hash
from bot.text.phrases import format_count

_MAX_LISTED_FOOTPRINTS = 5


def compute_token_reduction(footprints: Sequence[Footprint]) -> float:
    """Return the fraction of their tokens that the skills lose, or 0 if one of them exists on one side only."""
    parent_counts = [_count_text_tokens(footprint.parent) for footprint in footprints]
    head_counts = [_count_text_tokens(footprint.head) for footprint in footprints]
    if not footprints or not all(parent_counts + head_counts):
        return 0
    return 1 - sum(head_counts) / sum(parent_counts)


def list_footprint_lines(report: Report) -> list[str]:
    """Return a line for each of the skills whose token count changed most, and one that counts the others."""
    footprints = [footprint for footprint in report.footprint if _get_token_difference(footprint)]
    footprints.sort(key=lambda footprint: -abs(_get_token_difference(footprint)))
    lines = [_format_footprint(footprint) for footprint in footprints[:_MAX_LISTED_FOOTPRINTS]]
    if others := footprints[_MAX_LISTED_FOOTPRINTS:]:
        difference = sum(map(_get_token_difference, others))
        lines.append(f"Footprint of {format_count(len(others), 'more skill')}: {difference:+,} tokens")
    return lines


def _format_footprint(footprint: Footprint) -> str:
    parent, head = footprint.parent, footprint.head
    parent_count, head_count = _count_text_tokens(parent), _count_text_tokens(head)
    phrases = [f"{parent_count:,} → {head_count:,} tokens"]
    if parent_count and head_count and (percent := round(100 * (head_count / parent_count - 1))):
        phrases[0] += f" ({percent:+,}%)"
    if parent.description_tokens != head.description_tokens:
        phrases.append(f"description {parent.description_tokens:,} → {head.description_tokens:,}")
    if parent.replay_tokens and head.replay_tokens:
        phrases.append(f"{parent.replay_tokens:,.0f} → {head.replay_tokens:,.0f} tokens per replay")
    if parent.replay_steps and head.replay_steps and parent.replay_steps != head.replay_steps:
        phrases.append(f"{parent.replay_steps:g} → {head.replay_steps:g} steps per replay")
    return f"Footprint of {footprint.skill}: {' · '.join(phrases)}"


def _count_text_tokens(side: SideFootprint) -> int:
    return side.description_tokens + side.body_tokens


def _get_token_difference(footprint: Footprint) -> int:
    return _count_text_tokens(footprint.head) - _count_text_tokens(footprint.parent)


def list_cost_phrases(report: Report) -> list[str]:
    """Return the replay count, token count and price of `report`, one phrase each."""
    usage = report.usage
    reuse_phrases = []
    if report.reused_replay_count:
        reuse_phrases.append(f"{format_count(report.reused_replay_count, 'replay')} reused at no cost")
    if usage.replays or usage.tokens:
        noun = "new replay" if reuse_phrases else "replay"
        return [format_count(usage.replays, noun), *reuse_phrases, *_list_token_phrases(usage)]
    if any(finding.reason_code is Reason.COULD_NOT_RUN for finding in report.findings):
        return reuse_phrases  # The usage of a review that could not run is unknown, not zero.
    return [*(reuse_phrases or ["0 replays"]), "no model call"]


def _list_token_phrases(usage: Usage) -> list[str]:
    if not usage.tokens:
        return ["no tokens reported"]
    return [format_count(usage.tokens, "token"), _format_price(usage)]


def _format_price(usage: Usage) -> str:
    if usage.unpriced_tokens >= usage.tokens:
        return "price unknown"
    price = "under $0.01" if 0 < usage.usd < 0.005 else f"${usage.usd:,.2f}"
    if usage.unpriced_tokens:
        return f"{price} plus {format_count(usage.unpriced_tokens, 'token')} of unknown price"
    return price


def list_policy_phrases(report: Report) -> list[str]:
    """Return the digest and model of `report.policy`, one phrase each."""
    policy = report.policy
    if policy is None:
        return []
    phrases = [f"policy {abbreviate_hash(policy.digest)}"]
    if policy.model:
        phrases.append(f"model {policy.model}")
    return phrases
