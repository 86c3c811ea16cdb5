"""Short diffs of hunks, and of a parent replay against a head replay, starting at the first difference."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from bot.domain.replays import Call, StopReason, Transcript, UserMessage
from bot.domain.report import ReplayExample
from bot.domain.skills import Hunk
from bot.report.labels import format_enum_value
from bot.text.phrases import format_count

_MAX_LINES_PER_SIDE = 5  # removed or added lines shown for one change between replays
_MAX_HUNK_LINES_PER_SIDE = 30
_MAX_CHANGES = 3  # per section of a replay diff
_MAX_COMPARED_LINES = 60  # counted from the first difference; difflib takes quadratic time
_CONTEXT_CHARACTERS = 40  # shown before the first difference in a long line


def format_hunk_diff(hunk: Hunk) -> list[str]:
    lines = list(_format_change(hunk.removed.splitlines(), hunk.added.splitlines(), _MAX_HUNK_LINES_PER_SIDE))
    descriptions = [f"  (the file {change})" for change in hunk.file_changes]
    return descriptions + lines or ["  (no text to show)"]


def format_replay_diff(example: ReplayExample) -> list[str]:
    """Return the diff lines of `example.parent` (-) against `example.head` (+).

    The agent's intermediate messages are excluded, except those that the user answered, because they differ between any
    two replays. Hard calls have a separate section, so that truncating other differences cannot hide one.
    """
    sections = (
        ("tool calls", _list_tool_call_lines),
        ("hard calls", _list_hard_call_lines),
        ("user turns", _list_user_turn_lines),
        ("answer", _list_answer_lines),
    )
    lines = []
    for title, list_lines in sections:
        parent_lines = list_lines(example.parent) if example.parent else []
        head_lines = list_lines(example.head) if example.head else []
        if parent_lines != head_lines:
            lines += [f"@@ {title} @@", *_format_line_diff(parent_lines, head_lines)]
        elif head_lines and list_lines is _list_answer_lines:
            lines += [f"@@ {title}: no difference @@", *_prefix_lines(" ", head_lines)]
    return lines


def compare_steps(transcript: Transcript, other: Transcript | None) -> list[tuple[str | Call | UserMessage, bool]]:
    """Return each step of `transcript`, and whether it is a call that `other` does not contain.

    No step is marked as different if `other` is None.
    """
    other_calls = {(call.tool, call.arguments) for call in (other or transcript).calls}
    compared_steps = []
    for step in transcript.steps:
        differs = isinstance(step, Call) and (step.tool, step.arguments) not in other_calls
        compared_steps.append((step, differs))
    return compared_steps


def compare_answer_lines(transcript: Transcript, other: Transcript | None) -> list[tuple[str, bool]]:
    """Return each line of `transcript.answer`, and whether it is non-empty and absent from `other.answer`.

    No line is marked as different if `other` is None.
    """
    other_lines = {"", *(other or transcript).answer.splitlines()}
    return [(line, line not in other_lines) for line in transcript.answer.splitlines()]


def list_call_tags(call: Call) -> list[str]:
    tags = []
    if call.effect.is_hard:
        tags.append(format_enum_value(call.effect).lower())
    if call.simulated:
        tags.append("simulated")
    if call.live:
        tags.append("live")
    return tags


def describe_early_stop(transcript: Transcript) -> str:
    """Return why the replay of `transcript` did not finish, or an empty string if it finished."""
    if transcript.stop_reason is StopReason.FINISHED:
        return ""
    return f"Did not finish: {format_enum_value(transcript.stop_reason).lower()}"


def _list_tool_call_lines(transcript: Transcript) -> list[str]:
    skill_lines = [f"loads the skill {name}" for name in transcript.chosen_skills]
    call_lines = [_format_call(call) for call in transcript.calls if not call.effect.is_hard]
    return skill_lines + call_lines


def _list_hard_call_lines(transcript: Transcript) -> list[str]:
    return [_format_call(call) for call in transcript.calls if call.effect.is_hard]


def _list_user_turn_lines(transcript: Transcript) -> list[str]:
    lines = []
    for previous_step, step in pairwise((None, *transcript.steps)):
        if isinstance(step, UserMessage):
            if isinstance(previous_step, str):
                lines.append(f"agent: {' '.join(previous_step.split())}")
            lines.append(f"user: {' '.join(step.text.split())}")
    return lines


def _list_answer_lines(transcript: Transcript) -> list[str]:
    lines = [*transcript.answer.splitlines(), describe_early_stop(transcript)]
    return [line for line in lines if line.strip()]


def _format_call(call: Call) -> str:
    parts = [call.tool]
    tags = list_call_tags(call)
    if tags:
        parts.append(f"[{', '.join(tags)}]")
    return " ".join(parts + call.arguments.split())


def _format_line_diff(parent_lines: Sequence[str], head_lines: Sequence[str]) -> Iterator[str]:
    prefix_length = _get_common_prefix_length(parent_lines, head_lines)
    yield from _format_context(parent_lines[:prefix_length], leading_count=0, trailing_count=1)
    parent_lines = parent_lines[prefix_length:]
    head_lines = head_lines[prefix_length:]

    matcher = SequenceMatcher(None, parent_lines[:_MAX_COMPARED_LINES], head_lines[:_MAX_COMPARED_LINES])
    changes = [opcode for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
    parent_index = head_index = 0
    for _, parent_start, parent_end, head_start, head_end in changes[:_MAX_CHANGES]:
        yield from _format_context(parent_lines[parent_index:parent_start], leading_count=1, trailing_count=1)
        yield from _format_change(parent_lines[parent_start:parent_end], head_lines[head_start:head_end])
        parent_index, head_index = parent_end, head_end

    if parent_lines[parent_index:] == head_lines[head_index:]:
        yield from _format_context(parent_lines[parent_index:], leading_count=1, trailing_count=0)
    else:
        yield "  … more differences follow"


def _get_common_prefix_length(first: Sequence[str], second: Sequence[str]) -> int:
    for index, (first_item, second_item) in enumerate(zip(first, second, strict=False)):
        if first_item != second_item:
            return index
    return min(len(first), len(second))


def _format_context(lines: Sequence[str], leading_count: int, trailing_count: int) -> list[str]:
    """Format unchanged `lines`, collapsing all but the first `leading_count` and the last `trailing_count`."""
    omitted_count = len(lines) - leading_count - trailing_count
    if omitted_count > 1:
        lines = [*lines[:leading_count], f"… {omitted_count:,} lines alike", *lines[len(lines) - trailing_count :]]
    return [f"  {line}" for line in lines]


def _format_change(
    removed_lines: Sequence[str], added_lines: Sequence[str], max_lines: int = _MAX_LINES_PER_SIDE
) -> Iterator[str]:
    """Format one change. If the first lines of both sides share a long prefix, omit the start of that prefix."""
    if removed_lines and added_lines:
        offset = _get_common_prefix_length(removed_lines[0], added_lines[0]) - _CONTEXT_CHARACTERS
        if offset > _CONTEXT_CHARACTERS:
            removed_lines = [f"…{removed_lines[0][offset:]}", *removed_lines[1:]]
            added_lines = [f"…{added_lines[0][offset:]}", *added_lines[1:]]
    yield from _prefix_lines("-", removed_lines, max_lines)
    yield from _prefix_lines("+", added_lines, max_lines)


def _prefix_lines(prefix: str, lines: Sequence[str], max_lines: int = _MAX_LINES_PER_SIDE) -> list[str]:
    """Prepend `prefix` to `lines`, collapsing those after the first `max_lines` into a count."""
    omitted_count = len(lines) - max_lines
    if omitted_count > 1:
        lines = [*lines[:max_lines], f"… {format_count(omitted_count, 'more line')}"]
    return [f"{prefix} {line}" for line in lines]
