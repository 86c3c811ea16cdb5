"""Formats a transcript for a judge: limited in length, and with nothing that identifies the side."""

from collections.abc import Sequence

from bot.domain.files import File
from bot.domain.replays import Call, StopReason, Transcript, UserMessage
from bot.text.truncation import truncate_to_length

MAX_ANSWER_LENGTH = 40_000
MAX_STEPS_LENGTH = 24_000
MAX_FILES_LENGTH = 40_000
_MIN_PART_LENGTH = 200  # Of one step or file.


def format_transcript(transcript: Transcript) -> str:
    steps = [_format_step(step) for step in transcript.steps]
    files = [_format_file(file) for file in transcript.written_files if not file.path.endswith("/")]
    sections = [_join_within_limit(steps, MAX_STEPS_LENGTH), _join_within_limit(files, MAX_FILES_LENGTH)]
    if transcript.stop_reason is not StopReason.FINISHED:
        sections.append(f"[stopped: {transcript.stop_reason.replace('_', ' ')}]")
    sections.append(f"[answer]\n{truncate_to_length(transcript.answer, MAX_ANSWER_LENGTH, keep_end=True)}")
    return "\n".join(filter(None, sections))


def _format_step(step: str | Call | UserMessage) -> str:
    if isinstance(step, str):
        return f"[said]\n{step}"
    if isinstance(step, UserMessage):
        return f"[user]\n{step.text}"
    return f"[called {step.tool}]\n{step.arguments}\n[got]\n{step.result}"


def _format_file(file: File) -> str:
    content = f"({len(file.content):,} bytes, binary)" if b"\0" in file.content else file.text
    return f"[file {file.path}]\n{content}"


def _join_within_limit(parts: Sequence[str], max_length: int) -> str:
    """Join `parts` into about `max_length` characters. Short parts are unchanged; long ones split the remainder."""
    remaining_length = max_length
    max_part_length = max_length
    for index, length in enumerate(sorted(map(len, parts))):
        max_part_length = remaining_length // (len(parts) - index)
        if length > max_part_length:
            break
        remaining_length -= length
    max_part_length = max(max_part_length, _MIN_PART_LENGTH)
    text = "\n".join(truncate_to_length(part, max_part_length, keep_end=True) for part in parts)
    return truncate_to_length(text, max_length + max_length // 4, keep_end=True)
