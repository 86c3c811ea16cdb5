"""Findings whose approval is bound to the content that they are about."""

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason
from bot.domain.rows import Finding


def build_hold(
    finding_id: str, reason_code: Reason, message: str, content: object, location: Location | None = None
) -> Finding:
    """Build a held finding whose approval is valid until `content` changes."""
    return Finding(finding_id, compute_digest(finding_id, content), Outcome.HELD, reason_code, message, location)


def build_error(finding_id: str, error: UnreadableError, content: object, location: Location | None = None) -> Finding:
    """Build an error finding whose override is valid until `error` or `content` changes."""
    key = compute_digest(finding_id, str(error), content)
    return Finding(finding_id, key, Outcome.ERROR, Reason.UNREADABLE, str(error), location)
