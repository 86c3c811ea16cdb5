"""Normalization of the values that an operator enters in `/setup`."""

import ipaddress
import re

import httpx2

from bot.domain.errors import RefereeError

_URL_PREFIX = r"(?:https?://)?[^/\s]+\.[^/\s]+/(?:orgs/|organizations/)?"
_ORGANIZATION = re.compile(rf"(?:{_URL_PREFIX}|@)?([a-z0-9][\w-]{{0,38}})(?:[/?#].*)?", re.I | re.A)
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*\.?", re.A)
_ROUTE_SUFFIX = re.compile(r"(/(webhook|setup))?/*\Z")
_PRIVATE_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")


def normalize_organization(text: str) -> str:
    """Return the login in `text`: a login, `@login` or a GitHub URL. An empty `text` means the personal account."""
    if not text.strip():
        return ""
    match = _ORGANIZATION.fullmatch(text.strip())
    if match is None:
        raise RefereeError("Enter the organization's login, as in github.com/LOGIN, and not its display name.")
    return match[1]


def normalize_public_url(text: str) -> str:
    """Return the server's base URL in `text`, without a query or a trailing `/webhook`. The default scheme is HTTPS."""
    text = text.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"https://{text}")
    except httpx2.InvalidURL:
        url = httpx2.URL()
    host = url.raw_host.decode()
    is_valid_host = ":" in host or _HOST_NAME.fullmatch(host)
    if url.scheme not in ("http", "https") or not is_valid_host or url.userinfo or not 0 < (url.port or 1) < 2**16:
        raise RefereeError("Enter a URL such as https://referee.example.com, without a user name or a password.")
    path = _ROUTE_SUFFIX.sub("", url.raw_path.decode().partition("?")[0], count=1)
    return f"{url.scheme}://{url.netloc.decode()}{path}"


def is_private_url(url: str) -> bool:
    """Return whether the host of `url` cannot be reached from the internet. The name is not resolved."""
    host = httpx2.URL(url).host.rstrip(".")
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_DOMAINS) or host.replace(".", "").isdecimal()
