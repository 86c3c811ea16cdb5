"""Builds the ReviewRequest of an attempt, which includes deciding whether it may call a model."""

from bot.domain.repository import Repository
from bot.github.repository import AccessLevel, RepositoryClient
from bot.jobs.context import JobContext
from bot.review.request import ReviewRequest
from bot.storage.approvals import ApprovalStore
from bot.storage.attempts import Attempt, AttemptStore


async def build_review_request(context: JobContext, repository: Repository, attempt: Attempt) -> ReviewRequest:
    client = RepositoryClient(context.app_client, repository)
    attempt_store = AttemptStore(context.database, repository)
    is_writer_by_login: dict[str | None, bool] = {}

    async def has_write_access(login: str | None) -> bool:
        if login not in is_writer_by_login:
            is_writer_by_login[login] = await client.get_access_level(login) >= AccessLevel.WRITE
        return is_writer_by_login[login]

    # The merge queue and `/referee ablate` both require write access.
    is_started_by_writer = bool(attempt.merge_group_sha) or attempt.ablation_job_id not in (None, attempt.id)
    may_spend = is_started_by_writer or await has_write_access(attempt.sponsor_login)
    budget_id = attempt.budget_id
    grant = await ApprovalStore(context.database, attempt.repository_id, attempt.pull_number).get_trust_grant()
    if not may_spend and grant and await has_write_access(grant.login):
        may_spend, budget_id = True, grant.budget_id
        await attempt_store.save_budget_id(attempt, budget_id)
    return ReviewRequest(
        repository=attempt.repository_id,
        pull_request_id=str(attempt.pull_number),
        attempt_id=attempt.id,
        account=str(repository.installation),
        may_spend=may_spend,
        # A review that is repeated only for ablation must not add evidence.
        is_rerun=attempt.is_rerun and attempt.serialized_report is None,
        description=attempt.metadata.description,
        author_has_write_access=await has_write_access(attempt.metadata.author_login),
        labels=attempt.metadata.labels,
        is_requested=is_started_by_writer
        or bool(grant)
        or await attempt_store.has_requested_review(attempt.pull_number),
        budget_id=budget_id,
    )
