import pytest

from tests.support.git_repository import Repository, build_skill_md
from tests.support.planning import (
    EVALS_PATH,
    MANIFEST_PATH,
    REPORT_SKILL_FILES,
    build_case,
    build_evals,
    plan_revisions,
)


def build_skill(name, *cases, description=None):
    files = {f"skills/{name}/SKILL.md": build_skill_md(name, description=description)}
    return files | {f"skills/{name}/evals/evals.json": build_evals(*cases)} if cases else files


def plan_triggers(tmp_path, files, description="Use for everything.", body="Answer briefly.\n"):
    change = {MANIFEST_PATH: build_skill_md("report", body, description)}
    plan = plan_revisions(Repository(tmp_path, REPORT_SKILL_FILES | files).create_pull_request(change))
    return {pair.id.removeprefix("report/"): pair for pair in plan.pairs if pair.task.is_trigger}


def test_own_eval_prompts_are_hold_only_and_a_neighbors_can_block(tmp_path):
    triggers = plan_triggers(tmp_path, build_skill("audit", build_case("books")) | build_skill("untested"))
    assert {name: pair.origin for name, pair in triggers.items()} == {
        "lunch:trigger": "derived",
        "taxi:trigger": "derived",
        "neighbour:audit/books": "base",
        **{f"canary:{number}": "base" for number in (1, 2, 3)},
    }
    pair = triggers["neighbour:audit/books"]
    assert [check.label for check in pair.checks] == ["chooses audit", "does not choose report", "finished"]
    assert (pair.head.loaded, pair.head.catalog[1].description) == (None, "Use for everything.")


@pytest.mark.parametrize(
    ("assertion", "is_trigger"),
    [
        ("Mentions or defers to billing", False),
        ("Hands the request off to the billing skill", False),
        ("Recommends the billing skill instead", False),
        ("Does not defer to the billing skill", True),
        ("Redirects old URLs to the new pages", True),
        ("Cross-references the billing skill", True),
    ],
)
def test_a_prompt_that_belongs_to_another_skill_is_no_trigger(tmp_path, assertion, is_trigger):
    files = build_skill("report", build_case("own", assertion)) | build_skill("audit", build_case("books", assertion))
    triggers = plan_triggers(tmp_path, files)
    assert ("own:trigger" in triggers, "neighbour:audit/books" in triggers) == (is_trigger, is_trigger)


def test_the_catalog_has_the_skills_that_the_text_names(tmp_path):
    files = {}
    for index in range(5):
        files |= build_skill(f"similar{index}", description="Files travel receipts for refunds.")
    for name in ("ads", "tax-law", "sums"):
        files |= build_skill(name, description="Unrelated.")
    triggers = plan_triggers(tmp_path, files, "Travel receipts. For adverts, see ads.", "It sums. Ask tax-law.\n")
    names = [skill.name for skill in triggers["canary:1"].head.catalog]
    assert names == ["ads", "report", *(f"similar{index}" for index in range(5)), "tax-law"]


def test_triggers_are_few_and_follow_the_words_that_changed(tmp_path):
    cases = [build_case(f"case{index}") for index in range(8)]
    files = build_skill("report", description="Reports mileage.")
    files[EVALS_PATH] = build_evals(*cases, build_case("mileage"))
    for name in ("a", "b", "c"):
        files |= build_skill(name, *(build_case(f"{name}{index}") for index in range(5)))
    files |= build_skill("z", build_case("invoices"))
    names = list(plan_triggers(tmp_path, files, "Reports invoices."))
    assert (names[0], names[4], len(names)) == ("mileage:trigger", "neighbour:z/invoices", 4 + 6 + 3)
