"""Grading of script assertions, which are shell commands."""

from collections.abc import Sequence

from bot.domain.replays import Transcript
from bot.domain.tasks import Assertion, Task
from bot.grading.assertion_scope import build_final_workspace, select_messages
from bot.grading.assertions import MAX_QUOTATION_LENGTH, Grade
from bot.sandbox import Sandbox

SCRIPT_TIMEOUT_SECONDS = 60.0
_COMMAND_NOT_FOUND_EXIT_CODE = 127


async def grade_script(assertion: Assertion, task: Task, transcript: Transcript, sandbox: Sandbox) -> Grade:
    """Run `assertion.value` in the replay's final workspace, with the agent's answers as its stdin.

    The grade is unknown if the script times out or needs a program that `sandbox` cannot run.
    """
    external_commands: list[str] = []

    async def reject_external_command(argv: Sequence[str], stdin: bytes) -> tuple[str, int]:
        external_commands.append(argv[0])
        return "", _COMMAND_NOT_FOUND_EXIT_CODE

    # `assertion.files` come last, so that the agent cannot overwrite them.
    file_by_path = {file.path: file for file in (*build_final_workspace(task, transcript), *assertion.files)}
    result = await sandbox.run_command(
        assertion.value,
        workspace=list(file_by_path.values()),
        skills=(),
        external_handler=reject_external_command,
        stdin="\n\n".join(select_messages(assertion, task, transcript)).encode(),
        timeout=SCRIPT_TIMEOUT_SECONDS,
    )
    if result.timed_out:
        return Grade(None, f"The script took more than {SCRIPT_TIMEOUT_SECONDS:g} s.")
    if result.missing_dependency or external_commands:
        return Grade(None, f"The sandbox cannot run {result.missing_dependency or external_commands[0]}.")
    return Grade(result.exit_code == 0, result.output.strip()[-MAX_QUOTATION_LENGTH:]).apply_negation(assertion)
