"""/setup: registration of the App through GitHub's manifest flow."""

import hmac
import json
import logging
import secrets
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.github.credentials import CredentialStore
from bot.github.registration import build_app_manifest, build_registration_url, complete_registration
from bot.github.setup_values import is_private_url, normalize_organization, normalize_public_url
from bot.storage.shared_values import SharedValueStore
from handlers.site import build_redirect, render_page

logger = logging.getLogger(__name__)

# GitHub accepts a manifest only in a browser's POST, which a redirect cannot produce.
_SUBMIT_SCRIPT = "document.forms.registration.submit()"
_TOKEN_NAME = "setup_token"
_PUBLIC_URL_NAME = "setup_public_url"  # The value in the most recently served manifest.


class SetupFlow:
    """The setup endpoints. They require the one-time `token`, and return 404 once the App is registered.

    The flow's state is in `shared_values`, so each of its requests may reach a different worker.
    """

    def __init__(self, config: Config, credential_store: CredentialStore, shared_values: SharedValueStore) -> None:
        self.token = secrets.token_urlsafe(24)
        if credential_store.credentials is None:
            self.token = shared_values.initialize_value(_TOKEN_NAME, self.token)
        self._config = config
        self._credential_store = credential_store
        self._shared_values = shared_values

    async def serve_form(self, request: Request) -> Response:
        """Serve the form or, if `request` submits it with valid values, the page that posts the manifest to GitHub."""
        query = request.query_params
        self._authorize_request(query.get("token", ""))
        request_base_url = str(request.base_url).rstrip("/")
        default_url = "" if is_private_url(request_base_url) else request_base_url
        entered_values = {
            "public_url": self._config.public_url or query.get("public_url", default_url),
            "organization": query.get("organization", ""),
        }
        if not query.keys() & entered_values.keys():
            return render_page(request, "setup.html", values=entered_values | {"token": self.token, "errors": {}})
        values, errors = {"token": self.token}, {}
        for name, normalize in (("public_url", self._normalize_public_url), ("organization", normalize_organization)):
            try:
                values[name] = normalize(entered_values[name])
            except RefereeError as error:
                errors[name] = str(error)
        if errors:
            return render_page(
                request, "setup.html", 400, values=entered_values | {"token": self.token, "errors": errors}
            )

        public_url = values["public_url"]
        self._shared_values.save_value(_PUBLIC_URL_NAME, public_url)
        # GitHub must redirect the browser to this worker, which may be reachable only from the operator's machine.
        callback_base_url = public_url if request.url.hostname == urlsplit(public_url).hostname else request_base_url
        values["manifest"] = json.dumps(build_app_manifest(public_url, f"{callback_base_url}/setup/callback"))
        values["registration_url"] = build_registration_url(self._config.github_api_url, values["organization"])
        return render_page(request, "setup_redirect.html", script=_SUBMIT_SCRIPT, values=values)

    async def handle_callback(self, request: Request) -> Response:
        """Exchange the `code` in `request` for the App's credentials, and redirect to its installation page."""
        self._authorize_request(request.query_params.get("state", ""))
        code = request.query_params.get("code")
        if not code:
            raise HTTPException(400, "GitHub sent no code. Open the set-up link again.")
        public_url = self._shared_values.load_value(_PUBLIC_URL_NAME) or ""
        try:
            install_url = await complete_registration(self._config, self._credential_store, code, public_url)
        except RefereeError as error:
            raise HTTPException(502, f"{error} Reload this page, or open the set-up link again.") from None
        self._shared_values.delete_value(_TOKEN_NAME)
        logger.info("The App is registered. Its credentials are in %s", self._credential_store.path)
        return build_redirect(install_url)

    def _authorize_request(self, token: str) -> None:
        if self._credential_store.credentials:
            raise HTTPException(404, "The App is already set up.")
        if not hmac.compare_digest(token.encode(), self.token.encode()):
            raise HTTPException(403, "Open the set-up link that `referee serve` printed when it started.")

    def _normalize_public_url(self, text: str) -> str:
        url, configured_url = normalize_public_url(text), self._config.public_url
        if configured_url and configured_url.rstrip("/").endswith("/webhook"):
            raise RefereeError(f"Set REFEREE_PUBLIC_URL to {url}, and restart the server.")
        is_cloud = urlsplit(self._config.github_api_url).netloc.endswith(("api.github.com", ".ghe.com"))
        if is_private_url(url) and (is_cloud or not configured_url):
            raise RefereeError(
                f"GitHub cannot reach {url}, which is a private address. Use this server's public URL, or a tunnel's. "
                "For an Enterprise Server on the same network, set the address in REFEREE_PUBLIC_URL."
            )
        return url
