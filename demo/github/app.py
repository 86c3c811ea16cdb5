"""GitHub's record of the App: its key, permissions and installation tokens."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path

import jwt
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from demo.github.http_messages import ApiError, JsonObject, build_user_payload, format_timestamp

MANIFEST_PATH = Path(__file__).parents[2] / "app.yml"
MAX_JWT_LIFETIME_SECONDS = 600


@dataclass
class InstallationToken:
    installation_id: int
    expires_at: float


class FakeApp:
    id = 4242
    client_id = "Iv23standin"
    slug = "skill-referee"
    login = f"{slug}[bot]"

    def __init__(self) -> None:
        private_key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self._public_key = jwt.Key.load(private_key.public_key(), "RS256")
        self.pem = private_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ).decode()
        self.webhook_secret = secrets.token_hex(20)
        self.client_secret = secrets.token_hex(20)
        self.token_lifetime_seconds = 3600
        self.tokens: dict[str, InstallationToken] = {}
        self._manifest_codes: set[str] = set()
        self._apply_manifest(yaml.safe_load(MANIFEST_PATH.read_text()))

    def register_manifest(self, manifest: JsonObject) -> str:
        """Simulate a click on "Create GitHub App" for `manifest`. Return the code in GitHub's redirect URL."""
        if not manifest.get("url"):
            raise ValueError('The manifest is invalid: "url" was not supplied.')
        self._apply_manifest(manifest)
        code = secrets.token_hex(20)
        self._manifest_codes.add(code)
        return code

    def exchange_manifest_code(self, code: str, origin: str) -> JsonObject:
        if code not in self._manifest_codes:
            raise ApiError(404, "Not Found")
        self._manifest_codes.remove(code)
        credentials = {"pem": self.pem, "webhook_secret": self.webhook_secret, "client_secret": self.client_secret}
        return self.to_payload(origin) | credentials

    def verify_jwt(self, credential: str) -> None:
        try:
            claims = jwt.decode(credential, self._public_key, ["RS256"], {"require": ["iat", "exp", "iss"]})
        except jwt.InvalidTokenError as error:
            raise ApiError(401, f"A JSON web token could not be decoded: {error}") from None
        if claims["iss"] not in (str(self.id), self.client_id):
            raise ApiError(401, "Integration not found")
        if claims["exp"] > time.time() + MAX_JWT_LIFETIME_SECONDS:
            raise ApiError(401, "'Expiration time' claim ('exp') is too far in the future")

    def create_installation_token(self, installation_id: int) -> JsonObject:
        token_value = f"ghs_{self.id}_" + ".".join(secrets.token_urlsafe(size) for size in (27, 120, 64))
        token = self.tokens[token_value] = InstallationToken(
            installation_id, int(time.time()) + self.token_lifetime_seconds
        )
        return {"token": token_value, "expires_at": format_timestamp(token.expires_at), "permissions": self.permissions}

    def authenticate_token(self, credential: str) -> int:
        """Return the installation ID of the token `credential`, or raise a 401 ApiError."""
        token = self.tokens.get(credential)
        if token is None or token.expires_at <= time.time():
            raise ApiError(401, "Bad credentials")
        return token.installation_id

    def require_permission(self, permission: str, access_level: str) -> None:
        if self.permissions.get(permission) not in (access_level, "write"):
            raise ApiError(403, "Resource not accessible by integration")

    def expire_tokens(self) -> None:
        self.tokens.clear()

    def to_payload(self, origin: str) -> JsonObject:
        return {
            "id": self.id,
            "client_id": self.client_id,
            "slug": self.slug,
            "name": self.name,
            "owner": build_user_payload("example"),
            "html_url": f"{origin}/apps/{self.slug}",
            "events": self.events,
            "permissions": self.permissions,
        }

    def _apply_manifest(self, manifest: JsonObject) -> None:
        self.name: str = manifest["name"]
        self.callback_urls: list[str] = list(manifest.get("callback_urls", ()))
        self.events: list[str] = list(manifest["default_events"])
        self.permissions: dict[str, str] = dict(manifest["default_permissions"])
