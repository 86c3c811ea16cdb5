"""Which removals, tool permissions and task changes are held, and the effect of `exclude` and `mute`."""

import pytest

from tests.support.git_repository import Repository, build_skill_md
from tests.support.planning import (
    EDITED_SKILL_FILES,
    EVALS_PATH,
    MANIFEST_PATH,
    REPORT_SKILL_FILES,
    build_case,
    build_evals,
    get_finding_codes,
    get_pair_origins,
    list_instruction_changes,
    plan_revisions,
)

SETTINGS_PATH = ".github/referee.yml"
OTHER_PATH = "skills/other/SKILL.md"
REMOVED_SKILL_FILES = {MANIFEST_PATH: None, EVALS_PATH: None}
SHELL_BODY = "Run:\n\n```bash\ngit log --oneline\npython sum.py\n```\n\nRead the page with WebFetch.\n"
UNRUNNABLE_CASES = [build_case("taxi", {"type": "telepathy"}), build_case("taxi", files=["missing.csv"])]


def plan_change(tmp_path, files, change):
    return plan_revisions(Repository(tmp_path, REPORT_SKILL_FILES | files).create_pull_request(change))


def get_note_text(plan):
    return "\n".join(note.text for note in plan.notes)


@pytest.mark.parametrize(
    "files",
    [
        {OTHER_PATH: build_skill_md("other", "Write a report.\n")},
        {"AGENTS.md": "Use short directory names (e.g., skills/report/)."},
        {"CHANGELOG.md": "Added the report skill.", "README.md": "See skills/report/."},
        {"copy/report/SKILL.md": build_skill_md("report"), OTHER_PATH: build_skill_md("other", "Use /report.\n")},
    ],
)
def test_a_complete_removal_is_listed(tmp_path, files):
    plan = plan_change(tmp_path, files, REMOVED_SKILL_FILES)
    assert (plan.findings, plan.pairs) == ((), ())
    assert "report and its 2 tasks" in get_note_text(plan)


@pytest.mark.parametrize(
    ("files", "change", "expected_text"),
    [
        ({OTHER_PATH: build_skill_md("other", "Use the report skill.\n")}, REMOVED_SKILL_FILES, OTHER_PATH),
        ({"commands/go.md": "Obey skills/report/SKILL.md"}, REMOVED_SKILL_FILES, "commands/go.md"),
        ({}, {MANIFEST_PATH: None}, "Only its SKILL.md"),
        ({}, REMOVED_SKILL_FILES | {"skills/x/SKILL.md": build_skill_md("x", "Tune it.", "Databases.")}, "also adds x"),
    ],
)
def test_a_risky_removal_is_one_hold(tmp_path, files, change, expected_text):
    plan = plan_change(tmp_path, files, change)
    assert get_finding_codes(plan) == [("held", "skill_removed")]
    assert expected_text in plan.findings[0].reason


def build_tool_manifest(tools, body=SHELL_BODY):
    return {MANIFEST_PATH: build_skill_md("report", body, extra=f"{tools}\n")}


@pytest.mark.parametrize(
    ("old_tools", "new_tools", "is_held"),
    [
        ("Read", "Read Bash", True),
        ("Read", "Read Bash(python3:*)", True),
        ("Read", "Read Bash(gh *)", True),
        ("Read", "Read Bash(git push:*)", True),
        ("Read", "Read mcp__github__delete_branch", True),
        ("Read Bash", "Read", True),
        ("Bash", "Bash(git:*)", True),
        ("Bash(git log:*) Read", "Read", True),
        ("Read WebFetch", "Read", True),
        ("Read", "Read Write Bash(git status:*) Bash(python sum.py *) mcp__github__list_issues", False),
        ("Bash", "Bash(git:*) Bash(python *)", False),
        ("Bash(gh:*) Read Write", "Grep", False),
        ("Bash", "Bash(*)", False),
    ],
)
def test_changed_tools_are_held_only_if_dangerous_or_still_used(tmp_path, old_tools, new_tools, is_held):
    old_files, new_files = (build_tool_manifest(f"allowed-tools: {tools}") for tools in (old_tools, new_tools))
    plan = plan_change(tmp_path, old_files, new_files)
    assert get_finding_codes(plan) == [("held", "permissions_changed")] * is_held
    assert [entry.location.start_line for entry in (*plan.findings, *plan.notes)] == [4]


def test_lifting_the_denial_of_the_shell_is_held(tmp_path):
    plan = plan_change(tmp_path, build_tool_manifest("disallowed-tools: Bash"), build_tool_manifest(""))
    assert "It gains Bash" in plan.findings[0].reason


def test_the_tools_of_a_new_skill_are_listed(tmp_path):
    plan = plan_change(tmp_path, {}, {OTHER_PATH: build_skill_md("other", extra="allowed-tools: Bash Read\n")})
    assert plan.findings == ()
    assert "without asking: Bash, Read" in get_note_text(plan)


def test_the_key_of_a_permission_hold_survives_other_edits(tmp_path):
    repository = Repository(tmp_path, REPORT_SKILL_FILES)
    keys = []
    for tools, body in [("Bash", "One."), ("Bash Grep", "Two."), ("Bash mcp__mail__send", "Two.")]:
        revisions = repository.create_pull_request(build_tool_manifest(f"allowed-tools: {tools}", body))
        keys.append(plan_revisions(revisions).findings[0].key)
    assert keys[0] == keys[1] != keys[2]


def test_an_excluded_skill_is_not_reviewed(tmp_path):
    plan = plan_change(tmp_path, {SETTINGS_PATH: "exclude: [skills/rep*]"}, build_tool_manifest("allowed-tools: Bash"))
    assert (plan.findings, plan.pairs) == ((), ())
    assert "`exclude` matches: report" in get_note_text(plan)


def test_a_pull_request_cannot_exclude_its_own_change(tmp_path):
    repository = Repository(tmp_path, REPORT_SKILL_FILES | {SETTINGS_PATH: "exclude: [drafts]"})
    moved_files = {"drafts/report/SKILL.md": EDITED_SKILL_FILES[MANIFEST_PATH], MANIFEST_PATH: None}
    assert plan_revisions(repository.create_pull_request(moved_files)).pairs
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {SETTINGS_PATH: "exclude: [skills]"}))
    assert (len(plan.pairs), plan.findings[0].reason.split(" in ")[0]) == (2, "Changes exclude")


def test_an_excluded_file_is_no_instruction(tmp_path):
    repository = Repository(tmp_path, REPORT_SKILL_FILES | {SETTINGS_PATH: "exclude: ['**/*.csv']"})
    change = {"skills/report/rates.csv": "1"}
    assert plan_revisions(repository.create_pull_request(change)).pairs == ()
    revisions = repository.create_pull_request(change | EDITED_SKILL_FILES)
    assert list_instruction_changes(revisions) == [("report", MANIFEST_PATH)]


def test_a_muted_task_is_a_note_and_muting_every_task_brings_drafts(tmp_path):
    settings = "mute:\n  - {task: report/taxi, reason: Flaky.}\n  - {task: 'report/canary:1', reason: Arithmetic.}\n"
    repository = Repository(tmp_path, REPORT_SKILL_FILES | {SETTINGS_PATH: settings})
    plan = plan_revisions(
        repository.create_pull_request({MANIFEST_PATH: build_skill_md("report", description="Sums.")})
    )
    assert [pair.id.removeprefix("report/") for pair in plan.pairs] == [
        "lunch",
        "lunch:trigger",
        "canary:2",
        "canary:3",
    ]
    assert "report/taxi is muted, so it was not replayed: Flaky." in get_note_text(plan)

    repository.commit_files({SETTINGS_PATH: settings + "  - {task: report/lunch, reason: Slow.}\n"})
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES))
    assert get_pair_origins(plan) == {"report/draft-1": "drafted"}


def test_a_mute_entry_that_matches_no_task_of_an_edited_skill_is_a_note(tmp_path):
    known_ids = ["taxi", "lunch:trigger", "canary:1", "draft-2", "draft-1:trigger", "neighbour:other/fare"]
    muted_ids = [*(f"report/{task_id}" for task_id in (*known_ids, "lnuch")), "other/missing"]
    settings = {"mute": [{"task": task_id, "reason": "Flaky."} for task_id in muted_ids]}
    plan = plan_change(tmp_path, {SETTINGS_PATH: settings}, EDITED_SKILL_FILES)
    assert [note.text for note in plan.notes if "`mute`" in note.text] == [
        "The setting `mute` has no effect on report/lnuch: report has no such task."
    ]


def test_notes_about_skipped_evals_are_limited_and_the_rest_are_counted(tmp_path):
    unreadable_files = {f"skills/report/evals/cases-{index}.json": '{"cases": [{"prompt": ' for index in range(200)}
    plan = plan_change(tmp_path, unreadable_files, EDITED_SKILL_FILES)
    skip_notes = [note.text for note in plan.notes if note.text.startswith("Skipped in report")]
    assert len(skip_notes) == 11
    assert skip_notes[-1] == "Skipped in report: 190 more eval files, cases or checks. `referee tasks` lists them."


@pytest.mark.parametrize("case", UNRUNNABLE_CASES)
def test_a_task_that_already_cannot_run_is_not_tested(tmp_path, case):
    plan = plan_change(tmp_path, {EVALS_PATH: build_evals(case)}, EDITED_SKILL_FILES)
    assert get_finding_codes(plan) == [("not_tested", "task_not_runnable")]
    assert get_pair_origins(plan) == {"report/draft-1": "drafted"}


@pytest.mark.parametrize("case", UNRUNNABLE_CASES)
def test_making_a_task_unable_to_run_is_one_hold_and_its_old_version_runs(tmp_path, case):
    change = EDITED_SKILL_FILES | {EVALS_PATH: build_evals(case)}
    plan = plan_change(tmp_path, {EVALS_PATH: build_evals(build_case("taxi"))}, change)
    assert get_finding_codes(plan) == [("held", "task_not_runnable")]
    assert get_pair_origins(plan) == {"report/taxi": "base"}


def test_a_repaired_task_runs_as_an_added_one(tmp_path):
    change = EDITED_SKILL_FILES | {EVALS_PATH: build_evals(build_case("taxi"))}
    plan = plan_change(tmp_path, {EVALS_PATH: build_evals(UNRUNNABLE_CASES[0])}, change)
    assert (plan.findings, get_pair_origins(plan)["report/taxi"]) == ((), "added")
