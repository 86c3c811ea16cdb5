"""Restores the temporary database from what GitHub shows, before any job runs."""

from dataclasses import dataclass, replace

from bot.github.history import list_issue_comments
from bot.github.repository import PullRequest, RepositoryClient
from bot.jobs.approved_report import load_report
from bot.jobs.publish_comments import SUMMARY_KEY
from bot.storage.action_state import PullState
from bot.storage.check_runs import CheckKey, StoredCheckRun, save_check_run
from bot.storage.comments import CommentStore
from bot.storage.database import Database
from bot.storage.job_messages import RunCommandJob, SyncPullRequestJob
from handlers.action.comment_commands import CommentHistory
from handlers.action.environment import Event
from handlers.action.state_lookup import StateLookup, find_summarized_commit
from handlers.action.state_tracker import StateTracker

UNKNOWN_DIGEST = "unknown"  # differs from every digest, so the content is published again


@dataclass(frozen=True)
class RestoredHistory:
    tracker: StateTracker
    comments: CommentHistory
    head_sha: str = ""
    pending_commands: tuple[RunCommandJob, ...] = ()
    other_trackers: tuple[StateTracker, ...] = ()  # of the open pull requests that have the same head


async def restore_history(
    database: Database, client: RepositoryClient, event: Event, app_slug: str | None
) -> RestoredHistory:
    """Every write is idempotent, so this can be retried."""
    if not event.pull_number:
        return RestoredHistory(StateTracker(database, event.repository, PullState(0)), CommentHistory(client, ()))
    updated_at = event.sync_job.updated_at if isinstance(event.sync_job, SyncPullRequestJob) else None
    pull = await client.get_pull_request(event.pull_number, updated_at)
    comments = await list_issue_comments(client, pull.number)
    lookup = StateLookup(client, app_slug)
    await lookup.read_commits(event, pull, comments)

    history = CommentHistory(client, comments)
    state = lookup.build_initial_state(pull)
    pending_commands = await history.list_pending_commands(event, state)
    state = replace(state, sequence_number=state.sequence_number + 1)
    tracker = await _restore_pull(database, event, pull, state, history)
    if find_summarized_commit(comments):
        await CommentStore(database, str(event.repository.id), pull.number).save_digest(SUMMARY_KEY, UNKNOWN_DIGEST)
    for (sha, name), run in lookup.newest_runs.items():
        stored_run = StoredCheckRun(run.external_id or "", run.id, run.conclusion, UNKNOWN_DIGEST)
        await save_check_run(database, CheckKey(event.repository, sha, name), stored_run)

    other_trackers = []
    for number in sorted(lookup.list_pull_numbers(pull.head.sha) - {pull.number}):
        other_pull = await client.get_pull_request(number)
        other_state = lookup.get_newest_state(number)
        if other_state and other_pull.state == "open" and other_pull.head.sha == pull.head.sha:
            other_history = CommentHistory(client, await list_issue_comments(client, number))
            other_trackers.append(await _restore_pull(database, event, other_pull, other_state, other_history))
    return RestoredHistory(tracker, history, pull.head.sha, tuple(pending_commands), tuple(other_trackers))


async def _restore_pull(
    database: Database, event: Event, pull: PullRequest, state: PullState, history: CommentHistory
) -> StateTracker:
    reported_attempts = [attempt for attempt in state.attempts if attempt.serialized_report]
    report = await load_report(reported_attempts[-1]) if reported_attempts else None
    state = await history.remove_invalid_grants(state, pull, bool(report and report.settings.self_approval))
    tracker = StateTracker(database, event.repository, state)
    await tracker.restore_state(event.merge_group_sha)
    return tracker
