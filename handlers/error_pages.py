"""Turns an HTTPException into a page, or into plain text where the client is a program."""

import logging
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from bot.storage.database import describe_storage_failure
from handlers.authorization import PageNotFoundError
from handlers.site import PAGE_HEADERS, build_redirect, get_base_url, render_page

logger = logging.getLogger(__name__)
_PLAIN_TEXT_PATHS = ("/webhook", "/healthz", "/metrics")


def serve_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    path = request.url.path
    if path in _PLAIN_TEXT_PATHS or (path.startswith("/reports/") and path.endswith(".json")):
        return PlainTextResponse(error.detail, error.status_code, {**PAGE_HEADERS, **(error.headers or {})})
    is_unknown_route = "endpoint" not in request.scope
    if not isinstance(error, PageNotFoundError) and not is_unknown_route:
        return render_page(
            request, "error.html", error.status_code, values={"message": error.detail}, headers=error.headers
        )
    # The page links to "?sign-in" and does not repeat its URL, so its content is the same at every URL.
    if "sign-in" in request.query_params:
        return build_redirect(f"{get_base_url(request)}/login?{urlencode({'next': path})}")
    return render_page(request, "refusal.html", 404)


def serve_database_outage(request: Request, error: Exception) -> Response:
    logger.warning("%s", describe_storage_failure(error))
    return serve_http_error(request, HTTPException(503, "The database is unavailable. Reload this page in a minute."))
