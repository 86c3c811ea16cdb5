"""What all pages share: their dependencies, templates and response headers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from urllib.parse import urlsplit

from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from bot.config import Config
from bot.github.client import AppClient, build_web_url
from bot.github.credentials import CredentialStore
from bot.github.read_access import ReadAccessChecker
from bot.report.html import STYLESHEET, TEMPLATE_ENVIRONMENT, format_hash_source
from bot.storage.database import Database
from bot.text.phrases import format_count
from handlers.sessions import read_session

FULL_NAME_PATTERN = re.compile(r"[a-zA-Z0-9][\w-]{0,99}/(?!\.\.?\Z)[\w.-]{1,100}", re.ASCII)
_STYLESHEET = STYLESHEET + (files("handlers") / "templates/site.css").read_text("utf-8")
_BASE_POLICY = (
    f"default-src 'none'; style-src {format_hash_source(_STYLESHEET)}; base-uri 'none'; frame-ancestors 'none'"
)
PAGE_HEADERS = frozendict(
    {
        "Cache-Control": "no-store",
        "Content-Security-Policy": f"{_BASE_POLICY}; form-action 'self'",
        "Referrer-Policy": "no-referrer",  # A URL can contain a report token or the setup token.
        "X-Content-Type-Options": "nosniff",
        "X-Robots-Tag": "noindex",
    }
)
_TEMPLATES = TEMPLATE_ENVIRONMENT.overlay(loader=ChoiceLoader([PackageLoader("handlers"), PackageLoader("bot.report")]))


@dataclass(frozen=True)
class Site:
    config: Config
    credential_store: CredentialStore
    database: Database
    app_client: AppClient  # bound to the HTTP server's event loop, unlike the jobs' client
    access_checker: ReadAccessChecker

    @property
    def base_path(self) -> str:
        """The prefix of every link. It is empty unless a proxy serves the App below a path."""
        return urlsplit(self.credential_store.public_url or "").path

    def build_github_url(self, path: str) -> str:
        return build_web_url(self.config.github_api_url, path)


def get_site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def get_base_url(request: Request) -> str:
    return get_site(request).credential_store.public_url or str(request.base_url).rstrip("/")


def render_page(
    request: Request,
    template_name: str,
    status: int = 200,
    *,
    values: Mapping[str, object] = frozendict(),
    headers: Mapping[str, str] | None = None,
    script: str = "",
) -> Response:
    """Render `template_name` with `values`. A page with a `script` may run it, and may submit a form to any site."""
    site = get_site(request)
    html = _TEMPLATES.get_template(template_name).render(
        site=site,
        session=read_session(request, site.credential_store),
        base_url=get_base_url(request),
        stylesheet=Markup(_STYLESHEET),
        script=Markup(script),
        format_count=format_count,
        format_time=_format_time,
        **values,
    )
    all_headers = {**PAGE_HEADERS, **(headers or {})}
    if script:
        all_headers["Content-Security-Policy"] = f"{_BASE_POLICY}; script-src {format_hash_source(script)}"
    return HTMLResponse(html, status, all_headers)


def build_redirect(url: str) -> Response:
    return RedirectResponse(url, 303, PAGE_HEADERS)


def _format_time(epoch_seconds: float, time_format: str = "%Y-%m-%d") -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime(time_format)
