"""`/`, which lists the visitor's repositories, and each repository's history page."""

import re
from collections.abc import Sequence
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bot.domain.errors import RefereeError
from bot.domain.history import ReviewSummary
from bot.domain.outcomes import Verdict
from bot.jobs.approved_report import load_report_with_approvals
from bot.report import plots
from bot.storage import history as history_storage
from bot.storage.attempts import get_attempt_by_report_token
from bot.storage.database import Database
from bot.storage.repositories import find_installation_id, list_active_repository_ids
from handlers.authorization import PageNotFoundError, authorize_visitor
from handlers.sessions import read_session
from handlers.site import FULL_NAME_PATTERN, build_redirect, get_site, render_page

_PAGE_NUMBER_PATTERN = re.compile(r"[1-9][0-9]{0,5}")
_URL_PREFIX_PATTERN = re.compile(r"\A(https?://[^/]+|[^/]+\.[^/]+)/")


async def serve_home_page(request: Request) -> Response:
    site = get_site(request)
    entered_text = request.query_params.get("repository", "").strip()
    if match := FULL_NAME_PATTERN.match(_URL_PREFIX_PATTERN.sub("", entered_text)):
        return build_redirect(f"{site.base_path}/repos/{match[0].removesuffix('.git')}")
    full_names: list[str] | None = None
    if session := read_session(request, site.credential_store):
        reviewed_ids = await list_active_repository_ids(site.database, cutoff_time=0)
        with suppress(RefereeError):  # The page then says that GitHub listed nothing.
            repositories = await site.access_checker.list_user_repositories(session.user_token)
            full_names = sorted(each.full_name for each in repositories if str(each.id) in reviewed_ids)
    values = {"full_names": full_names, "entered_text": entered_text}
    return render_page(request, "home.html", 400 if entered_text else 200, values=values)


async def serve_history_page(request: Request) -> Response:
    database = get_site(request).database
    full_name = "{owner}/{name}".format_map(request.path_params)
    page_text = request.query_params.get("page", "1")
    if not FULL_NAME_PATTERN.fullmatch(full_name) or not _PAGE_NUMBER_PATTERN.fullmatch(page_text):
        raise PageNotFoundError
    repository = await authorize_visitor(request, full_name, await find_installation_id(database, full_name))
    history = await history_storage.load_history(database, str(repository.id), int(page_text) - 1)
    if not history.review_count:
        raise HTTPException(
            404, f"{repository.full_name} has no review yet. Install the App on it, and open a pull request."
        )
    values = {
        "full_name": repository.full_name,
        "history": history,
        "accepted_tokens": await _find_accepted_reviews(database, history.reviews),
        "page_number": int(page_text),
        "limits": history_storage,
        "plots": plots,
    }
    return await run_in_threadpool(render_page, request, "history.html", values=values)


async def _find_accepted_reviews(database: Database, reviews: Sequence[ReviewSummary]) -> set[str]:
    """Return the report tokens of those `reviews` that pass only through approvals or overrides."""
    report_tokens = set()
    for review in reviews:
        if review.verdict is Verdict.PASS or not review.has_approvals:
            continue
        attempt = await get_attempt_by_report_token(database, review.report_token)
        report = await load_report_with_approvals(database, attempt) if attempt else None
        if report and report.verdict is Verdict.PASS:
            report_tokens.add(review.report_token)
    return report_tokens
