"""`referee review`: review the skill edits of a checkout."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

lazy from rich.console import Console

from bot.domain.errors import RefereeError
from bot.domain.outcomes import Verdict
from bot.domain.report import Report
from bot.git.revisions import Revisions, resolve_local_revisions
from bot.report.conclusion import ExitStatus, find_fatal_error, get_exit_status
from bot.review.request import ReviewRequest
from bot.review.service import ReviewPreview
from handlers.cli.local_service import create_local_request, open_review_service
from handlers.cli.output import display_progress, print_error
from handlers.cli.review_preview import print_preview
lazy from bot.report.html import render_html_page
lazy from bot.report.json import render_json
lazy from bot.report.markdown import render_markdown
lazy from bot.report.terminal import print_report


def run_command(
    path: Path,
    base_ref: str | None,
    head_ref: str | None,
    output_format: str,
    html_path: Path | None,
    dry_run: bool,
    is_rerun: bool,
    force_ablation: bool,
    description_path: Path | None,
) -> ExitStatus:
    if html_path and not html_path.parent.is_dir():
        raise RefereeError(f"--html: there is no directory {html_path.parent}.")
    revisions = resolve_local_revisions(path, base_ref, head_ref)
    branch = revisions.git.try_read_output("branch", "--show-current") or ""
    request = create_local_request(revisions.git.directory, branch, is_rerun)
    if description_path:
        request = replace(request, description=description_path.read_text(encoding="utf-8-sig", errors="replace"))
    if dry_run:
        print_preview(asyncio.run(_preview_review(revisions, request)), output_format)
        return ExitStatus.PASS

    report = asyncio.run(_run_review(revisions, request, force_ablation))
    _print_formatted_report(report, output_format)
    if html_path:
        html_path.write_text(render_html_page(report), encoding="utf-8")
    fatal_error = find_fatal_error(report)
    # If stdout is redirected, the user would otherwise see the exit status without its cause.
    if fatal_error and report.verdict is not Verdict.BLOCK and not sys.stdout.isatty():
        print_error(fatal_error.reason)
    return get_exit_status(report)


async def _run_review(revisions: Revisions, request: ReviewRequest, force_ablation: bool) -> Report:
    async with open_review_service() as service:
        with display_progress() as report_progress:
            review = await service.run_review(revisions, request, report_progress)
            if force_ablation or review.should_ablate:
                return await review.run_ablation(report_progress)
            return review.report


async def _preview_review(revisions: Revisions, request: ReviewRequest) -> ReviewPreview:
    async with open_review_service() as service:
        return await service.preview_review(revisions, request)


def _print_formatted_report(report: Report, output_format: str) -> None:
    if output_format == "json":
        print(render_json(report))
    elif output_format == "markdown":
        sys.stdout.write(render_markdown(report))
    else:
        print_report(report, Console())
