"""The part of a review that needs no model, database or sandbox."""

from dataclasses import replace

from bot.domain.plan import Plan
from bot.domain.report import Report
from bot.lint.differential import ChangedSkill, compare_trees
from bot.lint.findings import StaticResult, build_static_result
from bot.planning.changeset import Changeset
from bot.planning.instruction_files import is_excluded_path
from bot.planning.planner import build_plan
from bot.report.builder import build_report, update_verdict
from bot.skills.version import SkillTooLargeError


def run_static_checks(changeset: Changeset, *, author_has_write_access: bool) -> StaticResult:
    """Return what the head of `changeset` introduces. New automatic code is held without `author_has_write_access`."""
    parent_index, head_index = changeset.parent_index, changeset.head_index
    if parent_index is None or head_index is None:
        return StaticResult()
    skills = [
        ChangedSkill(skill.label, skill.parent.directory, skill.head.directory)
        for skill in changeset.skills
        if skill.head.directory is not None and not isinstance(skill.head.load_error, SkillTooLargeError)
    ]
    changed_paths = parent_index.tree.list_changed_paths(head_index.tree)
    violations = compare_trees(parent_index, head_index, skills, changed_paths)
    excluded_paths = changeset.settings.excluded_paths
    included = (item for item in violations if not is_excluded_path(item.violation.location.path, excluded_paths))
    return build_static_result(included, author_has_write_access=author_has_write_access)


def build_static_report(changeset: Changeset, *, author_has_write_access: bool) -> Report:
    """Report the static checks of `changeset`, and the findings of its plan that need no replay."""
    result = run_static_checks(changeset, author_has_write_access=author_has_write_access)
    plan = build_plan(changeset, None, {})
    findings, notes = (*result.findings, *plan.findings), (*result.notes, *plan.notes)
    report = build_report(Plan(settings=plan.settings, findings=findings, notes=notes), {})
    revisions = changeset.revisions
    return update_verdict(replace(report, is_static_only=True, parent=revisions.parent, head=revisions.head))
