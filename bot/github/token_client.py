"""A client for a workflow run, which is given a token and has no App credentials."""

from typing import override

from bot.domain.errors import RefereeError
from bot.github.client import AppClient
from bot.github.credentials import CredentialStore


class TokenClient(AppClient):
    def __init__(self, api_url: str, credential_store: CredentialStore, token: str) -> None:
        super().__init__(api_url, credential_store)
        self._token = token

    @override
    async def get_installation_token(self, installation_id: int) -> str:
        return self._token

    @override
    def _handle_rejected_credential(self, installation_id: int | None) -> None:
        raise RefereeError("GitHub returned 401: GITHUB_TOKEN is invalid or has expired.")
