"""The holds for an edit that went untested, where that is not merely reported."""

from collections.abc import Iterator, Sequence

from bot.analysis.skill_edit import is_script_path
from bot.domain.changes import ChangeStatus
from bot.domain.digest import compute_digest
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Plan
from bot.domain.replays import Replay, Transcript
from bot.domain.report import Report
from bot.domain.rows import Finding
from bot.effects.command_classifier import mentions_hard_command
from bot.gate.pair_samples import SamplesByPair
from bot.planning.changeset import Changeset
from bot.planning.patches import Patch
from bot.review.edit_analysis import SkillReading
from bot.review.probes import OVER_BUDGET_REMARK, ChangeTest
from bot.text.phrases import format_count


def find_coverage_holds(
    report: Report,
    changeset: Changeset,
    readings: Sequence[SkillReading],
    change_tests: Sequence[ChangeTest],
    plan: Plan,
    samples_by_pair: SamplesByPair,
) -> Iterator[Finding]:
    """Yield the holds for the skills in `readings`, given the pairs of `plan` that were run."""
    head_replays: dict[str, list[Replay]] = {}
    for pair in plan.pairs:
        head_replays.setdefault(pair.skill, []).extend(samples_by_pair[pair.id].head)
    over_budget_labels = {test.skill.label for test in change_tests if test.remark == OVER_BUDGET_REMARK}
    for reading in readings:
        label = reading.skill.label
        if reading.failure:
            continue
        if label not in head_replays:
            is_over_budget = not reading.is_within_budget or label in over_budget_labels or any(reading.drafts.values())
            if not (is_over_budget and head_replays):
                yield _build_unreplayed_hold(reading, is_over_budget)
                continue
        if not reading.skill.is_new:
            for patch in changeset.get_instruction_patches(reading.skill):
                yield from _check_unread_file(reading, patch, head_replays.get(label, ()))
        if changeset.settings.hold_untested or changeset.settings.allow_untested:
            yield from _check_untested_changes(report, label)


def _build_unreplayed_hold(reading: SkillReading, is_over_budget: bool) -> Finding:
    skill = reading.skill
    if is_over_budget:
        message = f"No task of {skill.label} could be run within the budget and the sandbox, so nothing was measured."
    else:
        message = f"No task of the base covers {skill.label}, and none could be drafted. Add one to evals/evals.json."
    return _build_hold(f"{skill.label}:untested", message, [skill.parent.digest, skill.head.digest])


def _check_unread_file(reading: SkillReading, patch: Patch, head_replays: Sequence[Replay]) -> Iterator[Finding]:
    head = reading.skill.head.version
    if head is None or patch.new_file is None or patch.path == head.manifest_file.path or not patch.hunks:
        return
    transcripts = [replay.transcript for replay in head_replays if patch.path in replay.transcript.accessed_paths]
    if not reading.analysis.is_usable and not transcripts:
        message = f"{patch.path} changed, but the change was not analyzed and no replay read the file."
        yield _build_hold(patch.path, message, patch.new_file, Location(patch.path))
    elif is_script_path(patch.path) and head.mentions_file(patch.path):
        if any(not transcript.missing_dependencies and _has_shell_call(transcript) for transcript in transcripts):
            return
        hard_hunks = [hunk for hunk in patch.hunks if mentions_hard_command(hunk.added)]
        if new_hunk := next((hunk for hunk in hard_hunks if not mentions_hard_command(hunk.removed)), None):
            message = f"{patch.path} gains a command with a side effect, and no replay could execute the script."
            yield _build_hold(patch.path, message, [hunk.added for hunk in hard_hunks], new_hunk.location)


def _has_shell_call(transcript: Transcript) -> bool:
    return any(call.tool.lower() == "bash" for call in transcript.calls)


def _check_untested_changes(report: Report, label: str) -> Iterator[Finding]:
    changes = [change for change in report.changes if change.skill == label and change.status is ChangeStatus.UNTESTED]
    if changes:
        message = f"{format_count(len(changes), 'change')} of {label} went untested. {changes[0].remark}"
        content = sorted((change.location.path, change.summary) for change in changes)
        yield _build_hold(f"{label}:untested", message, content, changes[0].location)


def _build_hold(finding_id: str, message: str, content: object, location: Location | None = None) -> Finding:
    key = compute_digest(finding_id, content)
    return Finding(finding_id, key, Outcome.HELD, Reason.NOT_EXERCISED, message, location)
