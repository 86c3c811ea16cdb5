"""The report page and its JSON."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from bot.jobs.approved_report import load_report_with_approvals
from bot.report.html import CONTENT_SECURITY_POLICY, PageContext, render_html_page
from bot.report.json import render_json
from bot.storage.attempts import Attempt, get_attempt_by_report_token, get_latest_report_token
from bot.storage.repositories import get_repository
from handlers.authorization import PageNotFoundError, authorize_visitor
from handlers.site import PAGE_HEADERS, Site, get_site, render_page

_REPORT_TOKEN_PATTERN = re.compile(r"[\w-]+")
_REFRESH_INTERVAL_SECONDS = 5


async def serve_report_page(request: Request) -> Response:
    site = get_site(request)
    attempt, full_name = await _load_authorized_attempt(request)
    context = await _build_page_context(site, attempt, full_name)
    report = await load_report_with_approvals(site.database, attempt)
    if report is None:
        notice = _describe_missing_report(attempt)
        values = {"notice": notice, "context": context}
        return render_page(request, "missing_report.html", notice.status_code, values=values, headers=notice.headers)
    html = await run_in_threadpool(render_html_page, report, f"{attempt.report_token}.json", context)
    return HTMLResponse(html, headers={**PAGE_HEADERS, "Content-Security-Policy": CONTENT_SECURITY_POLICY})


async def serve_report_json(request: Request) -> Response:
    attempt, _ = await _load_authorized_attempt(request)
    report = await load_report_with_approvals(get_site(request).database, attempt)
    if report is None:
        raise _describe_missing_report(attempt)
    headers = {**PAGE_HEADERS, "Content-Disposition": 'attachment; filename="report.json"'}
    return Response(await run_in_threadpool(render_json, report), media_type="application/json", headers=headers)


async def _load_authorized_attempt(request: Request) -> tuple[Attempt, str]:
    """Return the attempt that the URL identifies, and the current name of its repository."""
    database, report_token = get_site(request).database, request.path_params["page"]
    is_valid_token = _REPORT_TOKEN_PATTERN.fullmatch(report_token)
    attempt = await get_attempt_by_report_token(database, report_token) if is_valid_token else None
    stored_repository = await get_repository(database, attempt.repository_id) if attempt else None
    if attempt is None or stored_repository is None:
        raise PageNotFoundError
    repository = await authorize_visitor(request, stored_repository.full_name, stored_repository.installation)
    if repository.id != stored_repository.id:
        raise PageNotFoundError
    return attempt, repository.full_name


async def _build_page_context(site: Site, attempt: Attempt, full_name: str) -> PageContext:
    context = PageContext(
        repository=full_name,
        repository_url=f"{site.base_path}/repos/{full_name}",
        pull_number=attempt.pull_number,
        pull_title=attempt.metadata.title,
        pull_url=site.build_github_url(f"/{full_name}/pull/{attempt.pull_number}"),
        created_at=datetime.fromtimestamp(attempt.created_at, UTC),
    )
    if attempt.retired_by_job_id is None:
        return replace(context, is_ablation_running=attempt.ablation_job_id is not None)
    latest_token = await get_latest_report_token(site.database, attempt)
    if latest_token == attempt.report_token:
        return replace(context, is_closed=True)
    return replace(context, superseded_by_url=f"{site.base_path}/reports/{latest_token}")


def _describe_missing_report(attempt: Attempt) -> HTTPException:
    if attempt.content_digest is not None:
        return HTTPException(404, "This report has expired.")
    if attempt.retired_by_job_id:
        return HTTPException(404, "This review was cancelled: its pull request was updated or closed.")
    if attempt.is_draft:
        return HTTPException(202, "Drafts are not reviewed. Mark the pull request ready, or comment `/referee review`.")
    return HTTPException(202, f"The review is running: {attempt.stage}.", {"Refresh": str(_REFRESH_INTERVAL_SECONDS)})
