"""If the base has changed a skill too, the merge result is compared with the tip of the base."""

import pytest

from bot.domain.files import Location
from bot.git.revisions import fetch_revisions, resolve_local_revisions
from bot.planning.changeset import read_changeset
from bot.planning.line_mapping import translate_location
from tests.support.git_repository import Repository, build_skill_md
from tests.support.planning import EVALS_PATH, MANIFEST_PATH, REPORT_SKILL_FILES, get_finding_codes, plan_revisions

MIDDLE = "".join(f"Keep rule {number}.\n" for number in range(10))


def build_body(first="First.", last="Last."):
    return f"{first}\n{MIDDLE}{last}\n"


def build_manifest(**lines):
    return {MANIFEST_PATH: build_skill_md("report", build_body(**lines))}


def read_git_files(repository):
    return {path: path.read_bytes() for path in (repository.path / ".git").rglob("*") if path.is_file()}


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "origin", REPORT_SKILL_FILES | build_manifest() | {"notes.txt": "old"})
    repository.run_git("config", "uploadpack.allowFilter", "true")
    return repository


@pytest.fixture(params=["checkout", "working tree", "partial clone"])
def open_revisions(request, repository, tmp_path):
    """Return a function that opens the branch `edit` against main."""

    def open_edit():
        if request.param == "checkout":
            return repository.get_revisions()
        if request.param == "partial clone":
            head = repository.run_git("rev-parse", "edit")
            return fetch_revisions(tmp_path / "cache", repository.path.as_uri(), "token", "main", head)
        repository.run_git("checkout", "--quiet", "--detach", "edit")
        repository.run_git("reset", "--quiet", "HEAD~")
        return resolve_local_revisions(repository.path, "main", None)

    return open_edit


def test_a_clean_merge_has_the_plan_of_the_updated_branch(repository, open_revisions):
    added_files = {'skills/report/a "ü".md': "New."}
    repository.create_pull_request(build_manifest(last="Edited.") | added_files)
    tip = repository.commit_files(build_manifest(first="Base."))
    updated_files = build_manifest(first="Base.", last="Edited.") | added_files
    expected_plan = plan_revisions(repository.create_pull_request(updated_files, branch="updated"))

    revisions = open_revisions()
    initial_git_files = read_git_files(repository)
    plan = plan_revisions(revisions)
    assert (plan.findings, plan.pairs) == ((), expected_plan.pairs)
    assert read_changeset(revisions).revisions.parent == tip
    assert read_git_files(repository) == initial_git_files


def test_a_conflict_in_a_skill_is_held(repository, open_revisions):
    repository.create_pull_request(build_manifest(last="Edited."))
    repository.commit_files(build_manifest(last="Base."))
    plan = plan_revisions(open_revisions())
    assert get_finding_codes(plan) == [("held", "stale_base")]
    assert f"conflict in {MANIFEST_PATH}" in plan.findings[0].reason
    assert plan.pairs[0].head.loaded.body == build_body(last="Edited.")


def test_a_conflict_outside_every_skill_is_not_held(repository, open_revisions):
    repository.create_pull_request(build_manifest(last="Edited.") | {"notes.txt": "head"})
    repository.commit_files(build_manifest(first="Base.") | {"notes.txt": "base"})
    plan = plan_revisions(open_revisions())
    assert (plan.findings, plan.pairs[0].head.loaded.body) == ((), build_body("Base.", "Edited."))


def test_an_edit_follows_a_skill_that_the_base_moved_and_edited(repository, open_revisions):
    repository.create_pull_request(build_manifest(last="Edited."))
    moved_files = {
        "plugin/report/SKILL.md": build_manifest(first="Base.")[MANIFEST_PATH],
        "plugin/report/evals/evals.json": REPORT_SKILL_FILES[EVALS_PATH],
        "src/unrelated.py": "print()",
    }
    repository.commit_files({MANIFEST_PATH: None, EVALS_PATH: None} | moved_files)
    skill = plan_revisions(open_revisions()).pairs[0].head.loaded
    assert (skill.path, skill.body) == ("plugin/report", build_body("Base.", "Edited."))


def test_a_file_that_only_the_base_references_is_reviewed(repository):
    repository.create_pull_request({"notes.txt": "new"})
    repository.commit_files(build_manifest(first="Read ../../notes.txt"))
    assert plan_revisions(repository.get_revisions()).pairs[0].changed_paths == {"notes.txt"}


def test_a_base_that_changed_no_affected_skill_is_not_merged(repository):
    parent = repository.create_pull_request(build_manifest(last="Edited.")).parent
    repository.commit_files({"skills/other/SKILL.md": build_skill_md("other")})
    assert read_changeset(repository.get_revisions()).revisions.parent == parent


def test_a_location_is_translated_to_the_lines_of_the_head_commit(repository):
    repository.create_pull_request(build_manifest(last="Edited."))
    repository.commit_files(build_manifest(first="One.\nTwo.\nFirst."))
    changeset = read_changeset(repository.get_revisions())
    [hunk] = changeset.patches_by_label["report"][0].hunks
    assert translate_location(changeset.revisions, hunk.location) == Location(MANIFEST_PATH, 16, 16)
    assert hunk.location == Location(MANIFEST_PATH, 18, 18)
    assert translate_location(changeset.revisions, Location(MANIFEST_PATH, 6, 7)) is None
