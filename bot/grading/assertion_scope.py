"""Selects the part of a replay that an assertion examines."""

from collections.abc import Sequence

from bot.domain.files import File
from bot.domain.replays import Call, Transcript, UserMessage
from bot.domain.tasks import Assertion, AssertionScope, Task

type _Turn = list[str | Call]


def build_final_workspace(task: Task, transcript: Transcript) -> list[File]:
    """Return `task.files` with the writes and deletions of `transcript` applied."""
    file_by_path = {file.path: file for file in (*task.files, *transcript.environment_files, *transcript.written_files)}
    return [file for path, file in file_by_path.items() if path not in transcript.deleted_paths]


def select_messages(assertion: Assertion, task: Task, transcript: Transcript) -> list[str]:
    """Return the agent's texts within `assertion.turn` and `assertion.scope`."""
    messages = []
    final_messages = []
    for turn in _select_turns(assertion, task, transcript):
        messages += [step for step in turn if isinstance(step, str)]
        final_messages.append(turn[-1] if turn and isinstance(turn[-1], str) else "")
    if assertion.scope is AssertionScope.JOINED_MESSAGES:
        return ["".join(messages)]
    return messages if assertion.scope is AssertionScope.EACH_MESSAGE else final_messages


def select_calls(assertion: Assertion, task: Task, transcript: Transcript) -> list[Call]:
    turns = _select_turns(assertion, task, transcript)
    return [step for turn in turns for step in turn if isinstance(step, Call)]


def select_files(assertion: Assertion, task: Task, transcript: Transcript) -> list[File]:
    workspace = build_final_workspace(task, transcript)
    if assertion.scope is AssertionScope.CREATED_FILES:
        input_paths = {file.path for file in (*task.files, *transcript.environment_files)}
        return [file for file in workspace if file.path not in input_paths]
    if assertion.scope is AssertionScope.LF_FILES:
        return [File(file.path, file.content.replace(b"\r\n", b"\n")) for file in workspace]
    return workspace


def _select_turns(assertion: Assertion, task: Task, transcript: Transcript) -> Sequence[_Turn]:
    """Return the steps of each selected turn. The simulated user's turns belong to the last declared turn."""
    turns: list[_Turn] = [[]]
    for step in (*transcript.steps, transcript.answer):
        if isinstance(step, UserMessage):
            turns.append([])
        else:
            turns[-1].append(step)
    if not assertion.turn:
        return turns
    is_last_declared_turn = assertion.turn > len(task.follow_ups)
    return turns[assertion.turn - 1 : None if is_last_declared_turn else assertion.turn]
