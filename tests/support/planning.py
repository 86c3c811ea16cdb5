"""A sample skill, eval builders and plan accessors for planning tests."""

from bot.domain.policy import Policy
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.planning.changeset import read_changeset
from bot.planning.planner import build_plan
from tests.support.git_repository import build_skill_md

POLICY = Policy("default", "builtin 1", "model", 20, 300)
MANIFEST_PATH = "skills/report/SKILL.md"
EVALS_PATH = "skills/report/evals/evals.json"


def build_case(name, *checks, **overrides):
    return {"id": name, "prompt": f"Report {name}.", "assertions": list(checks or ["Shows the total"]), **overrides}


def build_evals(*cases):
    return {"evals": list(cases)}


REPORT_SKILL_FILES = {
    MANIFEST_PATH: build_skill_md("report"),
    EVALS_PATH: build_evals(build_case("lunch", "Shows the VAT line", "Is polite"), build_case("taxi")),
}
EDITED_SKILL_FILES = {MANIFEST_PATH: build_skill_md("report", "Answer at length.\n")}


def draft_tasks(gap):
    assertion = Assertion(AssertionType.PROSE, "Helps", label="Helps")
    return (Task(f"{gap.skill}/draft-1", f"draft-1 {gap.body}", (assertion,)),)


def list_coverage_gaps(changeset):
    return [skill.coverage_gap for skill in changeset.changed_skills_to_replay if skill.coverage_gap]


def plan_revisions(revisions):
    changeset = read_changeset(revisions)
    drafts = {gap: draft_tasks(gap) for gap in list_coverage_gaps(changeset)}
    return build_plan(changeset, POLICY if changeset.needs_model else None, drafts)


def list_instruction_changes(revisions):
    """Return (skill label, path) for each changed instruction file that a review would analyze."""
    changeset = read_changeset(revisions)
    skills = changeset.changed_skills_to_replay
    return [(skill.label, patch.path) for skill in skills for patch in changeset.get_instruction_patches(skill)]


def get_pair_origins(plan):
    return {pair.id: pair.origin for pair in plan.pairs}


def get_check_origins(pair):
    return {check.label: check.origin for check in pair.checks}


def get_finding_codes(plan):
    return [(finding.outcome, finding.reason_code) for finding in plan.findings]


def get_loaded_paths(skill_set):
    return [file.path for file in skill_set.loaded.files]
