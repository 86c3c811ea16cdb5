"""Sign-in through the App's OAuth web application flow, with PKCE."""

import logging
from dataclasses import dataclass

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client

from bot.domain.errors import RefereeError
from bot.github.client import REQUEST_TIMEOUT_SECONDS, AppClient, build_web_url, parse_response
from bot.github.credentials import OAuthCredentials
from bot.github.errors import UnavailableError
from bot.github.repository import User

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OAuthFlow:
    app: AppClient
    api_url: str
    credentials: OAuthCredentials
    callback_url: str

    async def build_authorization_url(self, state: str, code_verifier: str) -> str:
        endpoint = build_web_url(self.api_url, "/login/oauth/authorize")
        async with self._create_client() as client:
            url, _ = client.create_authorization_url(endpoint, state, code_verifier)
        return url

    async def exchange_code(self, code: str, code_verifier: str) -> str:
        """Return the user access token for `code`. Raises RefereeError if GitHub issues none."""
        endpoint = build_web_url(self.api_url, "/login/oauth/access_token")
        try:
            async with self._create_client() as client:
                token = await client.fetch_token(endpoint, code=code, code_verifier=code_verifier)
            return str(token["access_token"])
        except AuthlibBaseError as error:
            raise RefereeError(f"GitHub refused the sign-in: {error}") from None
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            raise UnavailableError(f"GitHub returned no access token ({type(error).__name__}).") from None

    async def fetch_login(self, user_token: str) -> str:
        return parse_response(User, await self.app.send_user_request("GET", "/user", user_token)).login

    async def revoke_token(self, user_token: str) -> None:
        """Invalidate `user_token`, and with it every copy of its session cookie. A failure is only logged."""
        client_id, client_secret = self.credentials.client_id, self.credentials.client_secret
        try:
            await self.app.send_oauth_client_request(
                "DELETE",
                f"/applications/{client_id}/token",
                client_id,
                client_secret,
                json={"access_token": user_token},
            )
        except RefereeError as error:
            logger.warning("Could not revoke a user access token: %s", error)

    def _create_client(self) -> AsyncOAuth2Client:
        return AsyncOAuth2Client(
            self.credentials.client_id,
            self.credentials.client_secret,
            token_endpoint_auth_method="client_secret_post",
            redirect_uri=self.callback_url,
            code_challenge_method="S256",
            timeout=REQUEST_TIMEOUT_SECONDS,
        )
