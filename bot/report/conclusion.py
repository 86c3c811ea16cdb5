"""The rule that maps a report to the conclusion of its check run and to the exit status of the command line."""

from enum import IntEnum

from bot.domain.check_runs import Conclusion
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.report import Report
from bot.domain.rows import Finding


class ExitStatus(IntEnum):
    PASS = 0
    BLOCK = 1
    COULD_NOT_RUN = 2
    WARN = 3


def get_conclusion(report: Report) -> Conclusion:
    """Return the conclusion for `report`. Advisory mode does not excuse a review that could not run."""
    if report.verdict is Verdict.PASS:
        return Conclusion.SUCCESS
    if (report.settings.advisory or report.untested) and not _find_error(report, Reason.COULD_NOT_RUN):
        return Conclusion.NEUTRAL
    return Conclusion.FAILURE if report.verdict is Verdict.BLOCK else Conclusion.ACTION_REQUIRED


def get_exit_status(report: Report) -> ExitStatus:
    """Return the exit status for `report`, which is 0 exactly if its conclusion satisfies a required check."""
    match get_conclusion(report):
        case Conclusion.SUCCESS | Conclusion.NEUTRAL:
            return ExitStatus.PASS
        case Conclusion.FAILURE:
            return ExitStatus.BLOCK
    return ExitStatus.COULD_NOT_RUN if find_fatal_error(report) else ExitStatus.WARN


def find_fatal_error(report: Report) -> Finding | None:
    """Return the finding that says that the review could not run or could not read a file, if there is one."""
    return _find_error(report, Reason.COULD_NOT_RUN) or _find_error(report, Reason.UNREADABLE)


def _find_error(report: Report, reason_code: Reason) -> Finding | None:
    for finding in report.findings:
        if finding.outcome is Outcome.ERROR and finding.reason_code is reason_code and not finding.approval:
            return finding
    return None
