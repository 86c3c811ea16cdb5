"""The App's registration on GitHub: created from app.yml by the manifest flow, and later validated against it."""

from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.github.client import AppClient, build_web_url, parse_response
from bot.github.credentials import Credentials, CredentialStore

OAUTH_CALLBACK_PATH = "/login/callback"
PERMISSION_LEVELS = ("none", "read", "write", "admin")
IMPLICIT_EVENTS = ("check_run", "check_suite")  # `checks: write` subscribes to these, whether or not they are listed.


@dataclass(frozen=True)
class _ManifestConversionResponse:
    id: int
    pem: str
    webhook_secret: str
    html_url: str
    client_id: str | None = None
    client_secret: str | None = None


@dataclass(frozen=True)
class _AppResponse:
    events: list[str]
    permissions: dict[str, str]


def build_app_manifest(public_url: str, redirect_url: str) -> dict[str, Any]:
    return _load_app_yml() | {
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook", "active": True},
        "redirect_url": redirect_url,
        "callback_urls": [public_url + OAUTH_CALLBACK_PATH],
    }


def build_registration_url(api_url: str, organization: str) -> str:
    owner_path = f"/organizations/{quote(organization, safe='')}" if organization else ""
    return build_web_url(api_url, f"{owner_path}/settings/apps/new")


async def complete_registration(config: Config, credential_store: CredentialStore, code: str, public_url: str) -> str:
    """Exchange the manifest flow's `code` for the App's credentials, save them, and return the installation URL."""
    async with aclosing(AppClient(config.github_api_url, credential_store)) as app:
        response = await app.send_unauthenticated_request("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    new_app = parse_response(_ManifestConversionResponse, response)
    credential_store.save_credentials(
        Credentials(
            str(new_app.id), new_app.pem, new_app.webhook_secret, public_url, new_app.client_id, new_app.client_secret
        )
    )
    return f"{new_app.html_url}/installations/new"


async def find_registration_errors(config: Config) -> list[str]:
    """Return one message for each event or permission of app.yml that the App lacks, or for a failed request."""
    try:
        async with aclosing(AppClient(config.github_api_url, CredentialStore(config))) as app:
            registration = parse_response(_AppResponse, await app.send_request("GET", "/app"))
    except RefereeError as error:
        return [str(error)]
    manifest = _load_app_yml()
    errors = []
    for event in manifest["default_events"]:
        if event not in registration.events and event not in IMPLICIT_EVENTS:
            errors.append(f"The App is not subscribed to the event {event}.")
    for permission, required_level in manifest["default_permissions"].items():
        granted_level = registration.permissions.get(permission, "none")
        if PERMISSION_LEVELS.index(granted_level) < PERMISSION_LEVELS.index(required_level):
            errors.append(f"The App lacks the permission {permission}: {required_level}.")
    return errors


def _load_app_yml() -> dict[str, Any]:
    root_directory = Path(__file__).parents[2]
    path = root_directory / "handlers/app.yml"  # Its location in a wheel.
    if not path.exists():
        path = root_directory / "app.yml"  # Its location in a checkout.
    return dict(yaml.safe_load(path.read_bytes()))
