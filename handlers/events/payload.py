"""The fields that the payloads of all repository events share."""

from typing import Annotated

from pydantic import BaseModel, Field

from bot.domain.repository import Repository
from bot.github.repository import User

type CommitSha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}(?:[0-9a-f]{24})?$")]  # SHA-1 or SHA-256
type PullRequestNumber = Annotated[int, Field(gt=0, lt=2**31)]


class GitHubObject(BaseModel):
    id: int = Field(ge=0, lt=2**63)


class _Repository(GitHubObject):
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    clone_url: str
    default_branch: str


class RepositoryPayload(BaseModel):
    action: str
    installation: GitHubObject
    repository: _Repository
    sender: User

    @property
    def installed_repository(self) -> Repository:
        return Repository(
            self.repository.id, self.installation.id, self.repository.full_name, self.repository.clone_url
        )

    @property
    def is_from_bot(self) -> bool:
        return self.sender.type == "Bot"
