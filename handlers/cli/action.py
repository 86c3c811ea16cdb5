"""`referee action`: handle one GitHub Actions event. The verdict is in the check run, not in the exit status."""

import asyncio
import logging
from pathlib import Path

from bot.config import load_config
from bot.domain.errors import RefereeError
from bot.github.errors import RequestRejectedError
from handlers.action.environment import read_event, read_runner_environment
lazy from handlers.action.event_run import ActionOptions, handle_event

REQUIRED_PERMISSIONS = "actions: read, checks: write, contents: read, pull-requests: write and statuses: write"


def run_command(output_directory: Path | None, app_slug: str | None) -> int:
    environment = read_runner_environment()
    event = read_event(environment)
    if event is None:
        print("Nothing to do for this event.")
        return 0
    logging.basicConfig(format="referee: %(message)s")
    logging.getLogger("bot.sandbox").setLevel(logging.INFO)  # It says why bubblewrap is not used.
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)
    try:
        asyncio.run(handle_event(load_config(), environment, event, ActionOptions(output_directory, app_slug)))
    except RequestRejectedError as error:
        if error.status != 403:
            raise
        raise RefereeError(
            f"{error} The workflow needs the permissions {REQUIRED_PERMISSIONS}. "
            "For a pull request from a fork, only the event pull_request_target has them."
        ) from None
    return 0
