"""The verdict, from rows alone, so that approvals can be applied to a stored report."""

from collections.abc import Iterable

from bot.domain.outcomes import Reason, Verdict
from bot.domain.rows import Row
from bot.domain.settings import Settings


def compute_verdict(rows: Iterable[Row]) -> Verdict:
    return max((row.verdict for row in rows), key=list(Verdict).index, default=Verdict.PASS)


def is_allowed_untested(rows: Iterable[Row], settings: Settings) -> bool:
    """Return whether `rows` warn only because something was not exercised, and `settings` allow that."""
    reasons = {row.reason_code for row in rows if row.verdict is not Verdict.PASS}
    return settings.allow_untested and reasons == {Reason.NOT_EXERCISED}
