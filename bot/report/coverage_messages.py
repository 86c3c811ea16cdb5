"""The sentences on what a review covered."""

from bot.domain.outcomes import DecidedBy, Outcome, Reason
from bot.domain.rows import Finding
from bot.gate.coverage import Coverage, CoverageCause, CoverageHold
from bot.text.phrases import format_count, format_list

_MESSAGE_BY_CAUSE = {
    CoverageCause.NOTHING_PASSED: (
        "No assertion that requires the agent to do something passed with this edit, so nothing shows that the skill "
        "works."
    ),
    CoverageCause.NEVER_CHOSEN: (
        "The agent chose this skill on neither side, so a change in when it is chosen could not have shown."
    ),
}


def build_coverage_finding(hold: CoverageHold) -> Finding:
    reason = _MESSAGE_BY_CAUSE[hold.cause]
    return Finding(hold.id, hold.key, Outcome.HELD, Reason.NOT_EXERCISED, reason, decided_by=DecidedBy.SCREEN)


def describe_coverage(coverage: Coverage) -> str:
    """Return what was covered and could have been missed, or an empty string if `coverage` counts no graded pair."""
    if not (coverage.task_count or coverage.probe_count or coverage.always_failing_task_count):
        return ""
    drafted_remark = f" ({coverage.drafted_task_count} drafted by a model)" if coverage.drafted_task_count else ""
    counts = [format_count(coverage.task_count, "task") + drafted_remark]
    if coverage.probe_count:
        counts.append(format_count(coverage.probe_count, "probe"))
    counts.append(format_count(coverage.assertion_count, "assertion"))
    sentences = [f"Covered {format_list(counts)}."]
    if coverage.always_failing_task_count:
        tasks = format_count(coverage.always_failing_task_count, "other task")
        sentences.append(f"{tasks} passed no assertion and cannot detect a regression.")
    if coverage.noisy_count:
        sentences.append(f"{coverage.noisy_count} varied between runs.")
    if replay_count := coverage.min_head_replay_count:
        frequency = {1: "once", 2: "twice"}.get(replay_count, f"{replay_count} times")
        sentences.append(f"Each task ran at least {frequency}. A task that became flaky may not have been noticed.")
    return " ".join(sentences)
