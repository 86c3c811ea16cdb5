"""The verdicts that depend on how the plan treats a merge, a removed task and a trigger."""

import pytest

from bot.domain.files import Location
from bot.report.approvals import apply_approvals, build_approval, find_overridable_rows
from tests.support.git_repository import build_skill_md
from tests.support.review_fixture import (
    SKILL_PATH,
    SKILL_RULES,
    build_receipts_skill,
    build_skill_edit,
    build_task,
    index_pairs_by_id,
)

SCRIPT_RULES = "Run `python scripts/sum.py`.\nSee ../../shared/rules.md.\n"


async def test_a_regression_in_the_merge_result_is_located_in_the_head_commit(review_fixture):
    intro = "Intro.\n\nMiddle.\n\n"
    repository = review_fixture.create_repository(build_receipts_skill(intro + SKILL_RULES))
    repository.create_pull_request(build_skill_edit(intro + SKILL_RULES.replace("VAT", "tax")))
    tip = repository.commit_files(build_skill_edit("One.\nTwo.\n" + intro + SKILL_RULES))
    review = await review_fixture.run_review(repository.get_revisions())
    report = await review.run_ablation(lambda stage: None)
    assert (report.verdict, report.parent) == ("block", tip)
    locations = {each.location for each in (*report.suggestions, *report.changes, report.ablation[0].hunk)}
    assert (locations, len(report.suggestions)) == ({Location(SKILL_PATH, 10, 10)}, 1)


async def test_a_feature_that_is_removed_with_its_task_is_one_hold(review_fixture):
    change = build_receipts_skill('Say "Total".\n', [build_task("taxi", "Total")])
    revisions = review_fixture.create_repository().create_pull_request(change)
    report = await review_fixture.generate_report(revisions, description="No longer says VAT for lunch.")
    assert [row.reason_code for row in report.rows if row.verdict != "pass"] == ["task_removed"]


async def test_a_description_that_loses_its_own_eval_prompts_is_held(review_fixture):
    files = build_receipts_skill() | {SKILL_PATH: build_skill_md("expenses", SKILL_RULES, "File a receipt.")}
    change = {SKILL_PATH: build_skill_md("expenses", SKILL_RULES, "Tunes databases.")}
    report = await review_fixture.generate_report(review_fixture.create_repository(files).create_pull_request(change))
    row = index_pairs_by_id(report)["expenses/lunch:trigger"]
    assert (report.verdict, row.outcome, row.drafted) == ("warn", "held", False)
    assert "does not test triggering" in row.reason


@pytest.mark.parametrize(
    "later_edit",
    [build_skill_edit(SCRIPT_RULES), {"shared/rules.md": "Be rude.\n"}],
    ids=["manifest", "shared file"],
)
async def test_the_override_of_a_static_block_lapses_with_any_edit_of_the_unreplayed_skill(review_fixture, later_edit):
    script_path = "skills/receipts/scripts/sum.py"
    files = build_receipts_skill(SKILL_RULES + SCRIPT_RULES) | {script_path: "x = 1\n", "shared/rules.md": "Be kind.\n"}
    repository = review_fixture.create_repository(files)

    async def review_change(change):
        return await review_fixture.generate_report(repository.create_pull_request({script_path: "x = (\n"} | change))

    blocked_report = await review_change({})
    overrides = [build_approval(row, "maintainer", "Generated later.") for row in find_overridable_rows(blocked_report)]
    assert apply_approvals(await review_change({"README.md": "Skills\n"}), overrides).verdict == "pass"
    edited_report = apply_approvals(await review_change(later_edit), overrides)
    assert (edited_report.verdict, edited_report.pairs) == ("block", ())
    assert "The override by maintainer lapsed" in edited_report.findings[0].reason
    assert any("receipts was not replayed" in note.text for note in blocked_report.notes)


async def test_a_nul_character_in_a_skill_does_not_hide_a_removed_rule(review_fixture):
    kept_rules = 'Say "Total".\n\nStray \0 character.\n\n'
    files = build_receipts_skill(
        kept_rules + 'If the request mentions "lunch", say "VAT".\n', [build_task("taxi", "Total")]
    )
    revisions = review_fixture.create_repository(files).create_pull_request(build_skill_edit(kept_rules))
    report = await review_fixture.generate_report(revisions)
    assert (report.verdict, [change.status for change in report.changes]) == ("warn", ["undeclared"])
