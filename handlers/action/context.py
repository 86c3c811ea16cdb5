"""The job context of a workflow run, which adds the state to each check run that it publishes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

from bot.domain.check_runs import CheckContent
from bot.jobs.context import JobContext
from bot.storage.action_state import CheckState, encode_state
from bot.storage.attempts import Attempt
from handlers.action.state_tracker import StateTracker

MAX_TEXT_BYTES = 65_535
TRUNCATION_NOTICE = "\n\nThe report page has the rest."


@dataclass(frozen=True)
class ActionContext(JobContext):
    trackers: Sequence[StateTracker]
    run_url: str | None  # the workflow run's page, which lists the report page among its artifacts

    @override
    def build_report_url(self, attempt: Attempt) -> str | None:
        return self.run_url

    @override
    async def adapt_check_content(self, attempt: Attempt, content: CheckContent) -> CheckContent:
        pulls = [await tracker.capture_state() for tracker in self.trackers]
        state = CheckState(int(attempt.repository_id), attempt.head_sha, tuple(pulls))
        text = f"{await asyncio.to_thread(encode_state, state)}\n\n{content.output.text}"
        if len(text.encode()) > MAX_TEXT_BYTES:
            prefix = text.encode()[: MAX_TEXT_BYTES - len(TRUNCATION_NOTICE)].decode(errors="ignore")
            text = prefix.rpartition("\n")[0] + TRUNCATION_NOTICE
        # A click on a button of a check run that a workflow created starts no workflow.
        return replace(content, output=replace(content.output, text=text), buttons=())
