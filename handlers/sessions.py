"""Encrypted cookies. Their key is derived from the App's credentials, so every worker reads them without a lookup."""

import hmac
import json
from base64 import urlsafe_b64encode
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from starlette.requests import Request
from starlette.responses import Response

from bot.github.credentials import CredentialStore


@dataclass(frozen=True)
class Session:
    """Grants no access by itself: GitHub is asked about `user_token` on each request."""

    login: str
    user_token: str = field(repr=False)


@dataclass(frozen=True)
class PendingSignIn:
    state: str
    code_verifier: str
    return_path: str


@dataclass(frozen=True)
class EncryptedCookie[T: (Session, PendingSignIn)]:
    name: str
    value_type: type[T]
    lifetime_seconds: int

    def read_value(self, request: Request, credential_store: CredentialStore) -> T | None:
        """Return None if the cookie is absent, expired or not authentic."""
        cipher = self._create_cipher(credential_store)
        if cipher is None or self.name not in request.cookies:
            return None
        try:
            plaintext = cipher.decrypt(request.cookies[self.name].encode(), self.lifetime_seconds)
        except InvalidToken:
            return None
        return self.value_type(**json.loads(plaintext))

    def set_value(self, response: Response, credential_store: CredentialStore, base_url: str, value: T) -> None:
        cipher = self._create_cipher(credential_store)
        assert cipher, "Sign-in requires OAuth credentials."
        ciphertext = cipher.encrypt(json.dumps(asdict(value)).encode()).decode()
        response.set_cookie(self.name, ciphertext, self.lifetime_seconds, **_build_attributes(base_url))

    def delete_value(self, response: Response, base_url: str) -> None:
        response.delete_cookie(self.name, **_build_attributes(base_url))

    def _create_cipher(self, credential_store: CredentialStore) -> Fernet | None:
        oauth_credentials = credential_store.oauth_credentials
        if oauth_credentials is None:
            return None
        key = hmac.digest(oauth_credentials.client_secret.encode(), f"cookie {self.name}".encode(), "sha256")
        return Fernet(urlsafe_b64encode(key))


SESSION_COOKIE = EncryptedCookie("referee_session", Session, 8 * 3600)  # the lifetime of a user access token
SIGN_IN_COOKIE = EncryptedCookie("referee_sign_in", PendingSignIn, 30 * 60)


def read_session(request: Request, credential_store: CredentialStore) -> Session | None:
    return SESSION_COOKIE.read_value(request, credential_store)


def _build_attributes(base_url: str) -> dict[str, Any]:
    url = urlsplit(base_url)
    return {"path": url.path or "/", "secure": url.scheme == "https", "httponly": True, "samesite": "lax"}
