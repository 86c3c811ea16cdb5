"""The dependencies of a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bot.config import Config
from bot.domain.check_runs import CheckContent
from bot.github.client import AppClient
from bot.github.credentials import CredentialStore
from bot.review.service import ReviewService
from bot.storage.attempts import Attempt
from bot.storage.database import Database
from bot.storage.job_messages import Job


class JobScheduler(Protocol):
    async def enqueue_from_job(self, job: Job, job_id: str | None = None, *, delay_seconds: float = 0) -> None:
        """Schedule `job`, unless `job_id` was scheduled before. Only retries after an outage use `delay_seconds`."""


@dataclass(frozen=True)
class JobContext:
    config: Config
    credential_store: CredentialStore
    database: Database
    queue: JobScheduler
    app_client: AppClient
    review_service: ReviewService

    def build_report_url(self, attempt: Attempt) -> str | None:
        public_url = self.credential_store.public_url
        return f"{public_url}/reports/{attempt.report_token}" if public_url else None

    async def adapt_check_content(self, attempt: Attempt, content: CheckContent) -> CheckContent:
        """Return the content to publish for `attempt`. The Action overrides this, to store its state in the run."""
        return content

    @property
    def git_cache_directory(self) -> Path:
        """The directory that contains each repository's clone, named by repository ID."""
        return self.config.data_dir / "git"
