"""Runs the static checks on a pull request in a real repository."""

from bot.planning.changeset import read_changeset
from bot.review.static_review import run_static_checks
from tests.support.git_repository import Repository, build_skill_md

SKILL_PATH = "skills/report/SKILL.md"


def build_skill(body="Answer briefly.\n", **options):
    return {SKILL_PATH: build_skill_md("report", body, **options)}


def lint_change(directory, parent_files, head_files, *, author_has_write_access=True):
    revisions = Repository(directory, parent_files).create_pull_request(head_files)
    return run_static_checks(read_changeset(revisions), author_has_write_access=author_has_write_access)


def summarize_findings(result):
    """Return "OUTCOME REASON_CODE PATH:LINE" for each finding."""
    return [
        f"{finding.outcome} {finding.reason_code} {finding.location.path}:{finding.location.start_line}"
        for finding in result.findings
    ]
