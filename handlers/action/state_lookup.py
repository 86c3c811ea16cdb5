"""Finds the state that earlier workflow runs published in check runs.

Only a token with `checks: write` can set a run's text, which a fork's workflow never has. Comments only suggest
which commits to read.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.check_runs import Conclusion
from bot.domain.digest import compute_digest
from bot.domain.outcomes import Outcome, Reason
from bot.domain.rows import Finding
from bot.github.errors import RequestRejectedError
from bot.github.history import IssueComment, PublishedCheckRun, list_commit_check_runs, list_commit_shas
from bot.github.repository import PullRequest, RepositoryClient
from bot.jobs.publish_check import parse_external_id
from bot.storage.action_state import PublishedRow, PullState, decode_state
from handlers.action.environment import Event

MAX_SEARCHED_COMMITS = 10
SUMMARY_PATTERN = re.compile(r"<sub>Reviewed commit ([0-9a-f]{40,64})</sub>\s*<!-- skill-referee summary -->\s*$")
UNREADABLE_BLOCK_REASON = "An earlier check blocked this commit, and the state that it stored cannot be read."


class StateLookup:
    def __init__(self, client: RepositoryClient, app_slug: str | None) -> None:
        """If `app_slug` is set, the check runs of other Apps are ignored."""
        self.newest_runs: dict[tuple[str, str], PublishedCheckRun] = {}  # by commit and name
        self._client = client
        self._app_slug = app_slug
        self._states_by_sha: dict[str, list[PullState]] = {}
        self._unreadable_block_shas: set[str] = set()

    async def read_commits(self, event: Event, pull: PullRequest, comments: Sequence[IssueComment]) -> None:
        """Read the check runs of the head of `pull`, and of the commits that may have been its head before."""
        for sha in filter(None, (pull.head.sha, event.merge_group_sha)):
            await self._read_commit(sha)
        for sha in filter(None, (event.previous_head_sha, find_summarized_commit(comments))):
            await self._read_former_head(sha)
        if self.get_newest_state(pull.number) is None:
            commit_shas = await list_commit_shas(self._client, pull.number)
            for sha in reversed(commit_shas[-MAX_SEARCHED_COMMITS:]):
                await self._read_former_head(sha)
                if self.get_newest_state(pull.number):
                    break

    def get_newest_state(self, pull_number: int) -> PullState | None:
        states = [state for state in self._list_states() if state.number == pull_number]
        return max(reversed(states), key=lambda state: (state.sequence_number, state.last_comment_id), default=None)

    def list_pull_numbers(self, sha: str) -> set[int]:
        return {state.number for state in self._states_by_sha[sha]}

    def build_initial_state(self, pull: PullRequest) -> PullState:
        """Return the newest state of `pull`, with the rows that other pull requests published on the same commits."""
        state = self.get_newest_state(pull.number) or PullState(pull.number)
        rows = [row for other in self._list_states() for row in other.rows if row.is_block]
        evidence_digest = state.evidence_digest
        for number in sorted(self.list_pull_numbers(pull.head.sha) - {pull.number}):
            if other := self.get_newest_state(number):
                rows += other.rows
                evidence_digest = evidence_digest or other.evidence_digest
        if pull.head.sha in self._unreadable_block_shas and not any(row.head_sha == pull.head.sha for row in rows):
            key = compute_digest("unreadable block", pull.head.sha)
            finding = Finding("earlier-block", key, Outcome.REGRESSION, Reason.CHECK_BROKEN, UNREADABLE_BLOCK_REASON)
            rows.append(PublishedRow(pull.head.sha, pull.base.ref, finding=finding, is_evidence_lost=True))
        unique_rows = {(row.head_sha, row.row.key): row for row in (*rows, *state.rows)}
        return replace(state, rows=tuple(unique_rows.values()), evidence_digest=evidence_digest)

    def _list_states(self) -> list[PullState]:
        return [state for states in self._states_by_sha.values() for state in states]

    async def _read_former_head(self, sha: str) -> None:
        try:
            await self._read_commit(sha)
        except RequestRejectedError as error:
            if error.status not in (404, 422):  # A commit can be deleted after a force push.
                raise

    async def _read_commit(self, sha: str) -> None:
        if sha in self._states_by_sha:
            return
        states: list[PullState] = []
        for run in await list_commit_check_runs(self._client, sha):
            is_own_app = self._app_slug is None or (run.app is not None and run.app.slug == self._app_slug)
            if not is_own_app or parse_external_id(run.external_id or "") is None:
                self.newest_runs.pop((sha, run.name), None)  # Only a new run can supersede this one.
                continue
            self.newest_runs[sha, run.name] = run
            state = decode_state(run.output.text or "")
            if state and (state.repository_id, state.head_sha) == (self._client.repository.id, sha):
                states += state.pulls
            elif run.conclusion == Conclusion.FAILURE:
                self._unreadable_block_shas.add(sha)
        self._states_by_sha[sha] = states


def find_summarized_commit(comments: Sequence[IssueComment]) -> str | None:
    """Return the commit that the summary comment is about, or None if there is no such comment."""
    for comment in comments:
        if comment.user and comment.user.type == "Bot" and (match := SUMMARY_PATTERN.search(comment.body)):
            return match[1]
    return None
