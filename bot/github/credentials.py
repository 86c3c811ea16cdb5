"""The App's credentials: from the operator's configuration, or else from the file that `/setup` wrote."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import TypeAdapter, ValidationError

from bot.config import Config
from bot.domain.errors import RefereeError


@dataclass(frozen=True)
class Credentials:
    """The field names are the keys of `app.json`."""

    app_id: str
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    public_url: str | None = None
    client_id: str | None = None  # None if release 2a9e3ac registered the App, like `client_secret`
    client_secret: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class OAuthCredentials:
    client_id: str
    client_secret: str = field(repr=False)


class SharedValues(Protocol):
    def load_value(self, name: str) -> str | None: ...
    def save_value(self, name: str, value: str) -> None: ...


_CREDENTIALS_ADAPTER = TypeAdapter(Credentials)
_SHARED_VALUE_NAME = "app_credentials"


class CredentialStore:
    """Checks `path` and `shared_values` on every access until it has credentials, so `/setup` reaches every worker."""

    def __init__(self, config: Config) -> None:
        self.path = config.data_dir / "app.json"
        self.shared_values: SharedValues | None = None  # set if other workers may have other data directories
        self._config = config
        self._credentials = _read_configured_credentials(config)
        self._configured_oauth_credentials = _read_configured_oauth_credentials(config)

    @property
    def credentials(self) -> Credentials | None:
        if self._credentials is None and self.path.exists():
            try:
                self._credentials = _CREDENTIALS_ADAPTER.validate_json(self.path.read_bytes())
            except OSError, ValidationError:
                raise RefereeError(f"{self.path} cannot be read. Restore it, or delete it to set up again.") from None
        if self._credentials is None and self.shared_values:
            serialized_credentials = self.shared_values.load_value(_SHARED_VALUE_NAME)
            if serialized_credentials:
                self._credentials = _CREDENTIALS_ADAPTER.validate_json(serialized_credentials)
                self._write_file(self._credentials)
        return self._credentials

    @property
    def oauth_credentials(self) -> OAuthCredentials | None:
        """The credentials for sign-in, or None if it is not set up."""
        if self._configured_oauth_credentials:
            return self._configured_oauth_credentials
        credentials = self.credentials
        if credentials and credentials.client_id and credentials.client_secret:
            return OAuthCredentials(credentials.client_id, credentials.client_secret)
        return None

    @property
    def public_url(self) -> str | None:
        url = self._config.public_url or (self.credentials and self.credentials.public_url)
        return url.rstrip("/") if url else None

    def save_credentials(self, credentials: Credentials) -> None:
        self._write_file(credentials)
        if self.shared_values:
            self.shared_values.save_value(_SHARED_VALUE_NAME, _CREDENTIALS_ADAPTER.dump_json(credentials).decode())

    def _write_file(self, credentials: Credentials) -> None:
        """Write `credentials` to `path` atomically. The file has mode 0600, like every temporary file."""
        with tempfile.NamedTemporaryFile(dir=self.path.parent, delete=False) as file:
            file.write(_CREDENTIALS_ADAPTER.dump_json(credentials))
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(self.path)


def _read_configured_credentials(config: Config) -> Credentials | None:
    """Return the credentials in `config`, or None if it has none. Raise RefereeError if they are incomplete."""
    private_key = _read_private_key(config)
    if config.app_id and private_key and config.webhook_secret:
        return Credentials(config.app_id, private_key, config.webhook_secret.get_secret_value())
    value_by_variable = {
        "REFEREE_APP_ID": config.app_id,
        "REFEREE_PRIVATE_KEY (or REFEREE_PRIVATE_KEY_PATH)": private_key,
        "REFEREE_WEBHOOK_SECRET": config.webhook_secret,
    }
    if any(value_by_variable.values()):
        missing_variables = " and ".join(name for name, value in value_by_variable.items() if not value)
        raise RefereeError(f"The App's settings are incomplete: set {missing_variables}.")
    return None


def _read_configured_oauth_credentials(config: Config) -> OAuthCredentials | None:
    if config.client_id and config.client_secret:
        return OAuthCredentials(config.client_id.strip(), config.client_secret.get_secret_value().strip())
    if config.client_id or config.client_secret:
        raise RefereeError("The sign-in settings are incomplete: set both REFEREE_CLIENT_ID and REFEREE_CLIENT_SECRET.")
    return None


def _read_private_key(config: Config) -> str | None:
    if config.private_key:
        # Hosts that store each variable on one line write the key's line breaks as \n.
        setting_name = "REFEREE_PRIVATE_KEY"
        pem = config.private_key.get_secret_value().replace("\\n", "\n")
    elif config.private_key_path:
        setting_name = f"REFEREE_PRIVATE_KEY_PATH ({config.private_key_path})"
        try:
            pem = config.private_key_path.expanduser().read_text("utf-8-sig", "replace")
        except OSError as error:
            raise RefereeError(f"{setting_name} cannot be read: {error.strerror}.") from None
    else:
        return None
    if not _is_rsa_private_key(pem):
        raise RefereeError(
            f"{setting_name} is not an RSA private key in PEM form, such as the .pem file that GitHub generates."
        )
    return pem


def _is_rsa_private_key(pem: str) -> bool:
    try:
        return isinstance(load_pem_private_key(pem.encode(), password=None), RSAPrivateKey)
    except ValueError, TypeError:
        return False
