"""`referee lint`: report what needs no replay, without a model, a database or a sandbox."""

import sys
from pathlib import Path

lazy from rich.console import Console

from bot.git.revisions import resolve_local_revisions
from bot.planning.changeset import read_changeset
from bot.planning.line_mapping import translate_report
from bot.report.conclusion import ExitStatus, get_exit_status
from bot.review.static_review import build_static_report
lazy from bot.report.json import render_json
lazy from bot.report.markdown import render_markdown
lazy from bot.report.sarif import render_sarif
lazy from bot.report.terminal import print_report


def run_command(path: Path, base_ref: str | None, head_ref: str | None, output_format: str) -> ExitStatus:
    changeset = read_changeset(resolve_local_revisions(path, base_ref, head_ref))
    report = build_static_report(changeset, author_has_write_access=True)
    report = translate_report(changeset.revisions, report)
    match output_format:
        case "json":
            print(render_json(report))
        case "sarif":
            print(render_sarif(report))
        case "markdown":
            sys.stdout.write(render_markdown(report))
        case _:
            print_report(report, Console())
    return get_exit_status(report)
