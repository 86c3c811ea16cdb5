"""Decides who may read a repository's pages."""

import re

from starlette.exceptions import HTTPException
from starlette.requests import Request

from bot.github.read_access import RepositoryIdentity
from handlers.sessions import read_session
from handlers.site import get_site

_BEARER_TOKEN_PATTERN = re.compile(r"(?:bearer|token) +([\w.-]+)", re.ASCII | re.IGNORECASE)


class PageNotFoundError(HTTPException):
    """The page does not exist, or the visitor may not read it. The response must not tell which."""

    def __init__(self) -> None:
        super().__init__(
            404, "Not found. For a private repository, send a GitHub token that can read it as a bearer token."
        )


async def authorize_visitor(request: Request, full_name: str, installation_id: int | None) -> RepositoryIdentity:
    """Return the repository that is now named `full_name`. Raises PageNotFoundError unless the visitor can read it.

    Callers must identify stored data by the returned ID: a name can pass to another repository.
    """
    site = get_site(request)
    checker, repository = site.access_checker, None
    if match := _BEARER_TOKEN_PATTERN.fullmatch(request.headers.get("authorization", "")):
        repository = await checker.find_token_repository(full_name, match[1])
    if repository is None and (session := read_session(request, site.credential_store)):
        repository = await checker.find_user_repository(full_name, session.user_token)
    if repository is None and installation_id is not None:
        repository = await checker.find_public_repository(full_name, installation_id)
    if repository is None:
        raise PageNotFoundError
    return repository
