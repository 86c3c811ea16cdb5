import pytest

from bot.planning.changeset import read_changeset
from bot.planning.planner import build_plan
from tests.support.git_repository import Executable, Repository, build_skill_md
from tests.support.planning import (
    EDITED_SKILL_FILES,
    EVALS_PATH,
    MANIFEST_PATH,
    REPORT_SKILL_FILES,
    build_case,
    build_evals,
    get_check_origins,
    get_finding_codes,
    get_pair_origins,
    list_coverage_gaps,
    plan_revisions,
)

CLOSE_ISSUE_TOOL = {"name": "github.close_issue", "effect": "write_irreversible", "response": "ok"}


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path, REPORT_SKILL_FILES | {"skills/other/SKILL.md": build_skill_md("other")})


@pytest.mark.parametrize(
    "change",
    [
        {"src/main.py": "print()"},
        {MANIFEST_PATH: build_skill_md("report", extra="license: MIT\nversion: 2\nmetadata:\n  owner: author\n")},
        {"skills/report/README.md": "Hello", "skills/report/LICENSE.txt": "MIT", "skills/report/CHANGELOG.md": "2"},
        {MANIFEST_PATH: "\ufeff" + build_skill_md("report").replace("\n", "\r\n")},
        {EVALS_PATH: build_evals(build_case("taxi"), build_case("lunch", "Is polite", "Shows the VAT line"))},
        {
            EVALS_PATH: build_evals(
                build_case("lunch", "Shows the VAT line", "Is polite", id="taxi"), build_case("taxi", id="lunch")
            )
        },
        {".github/referee.yml": "# nothing yet\n"},
    ],
)
def test_a_change_that_no_agent_acts_on_needs_no_model(repository, change):
    changeset = read_changeset(repository.create_pull_request(change))
    assert not changeset.needs_model
    assert build_plan(changeset, None, {}).findings == ()


def test_a_changed_body_runs_only_that_skills_tasks_with_the_skill_loaded(repository):
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES))
    assert get_pair_origins(plan) == {"report/lunch": "base", "report/taxi": "base"}
    lunch_pair = plan.pairs[0]
    assert get_check_origins(lunch_pair) == {"Shows the VAT line": "base", "Is polite": "base", "finished": "base"}
    assert (lunch_pair.parent.loaded.body, lunch_pair.head.loaded.body) == ("Answer briefly.\n", "Answer at length.\n")
    assert not lunch_pair.screen_parent
    assert plan.instructions == (REPORT_SKILL_FILES[MANIFEST_PATH],)


def test_keys_are_stable_across_a_rebase_and_change_with_the_content(repository):
    change = EDITED_SKILL_FILES | {EVALS_PATH: build_evals(build_case("taxi"))}
    first_plan = plan_revisions(repository.create_pull_request(change))
    repository.commit_files({"src/main.py": "print()"})
    assert plan_revisions(repository.create_pull_request(change)).content_digest == first_plan.content_digest
    second_plan = plan_revisions(
        repository.create_pull_request(change | {MANIFEST_PATH: build_skill_md("report", "Other.\n")})
    )
    assert not {pair.key for pair in first_plan.pairs} & {pair.key for pair in second_plan.pairs}


def test_a_duplicate_task_is_replayed_once(tmp_path):
    duplicated_evals = build_evals(build_case("taxi"), build_case("taxi", id="again"), build_case("lunch", id="taxi"))
    pairs = plan_revisions(
        Repository(tmp_path, REPORT_SKILL_FILES | {EVALS_PATH: duplicated_evals}).create_pull_request(
            EDITED_SKILL_FILES
        )
    ).pairs
    assert len(pairs) == len({pair.key for pair in pairs}) == len({pair.id for pair in pairs}) == 2


def test_tasks_come_from_the_tip_of_the_base(repository):
    repository.create_pull_request(EDITED_SKILL_FILES)
    repository.commit_files({EVALS_PATH: build_evals(build_case("taxi"), build_case("hotel"))})
    plan = plan_revisions(repository.get_revisions())
    assert get_pair_origins(plan) == {"report/taxi": "base", "report/hotel": "base"}
    assert plan.findings == ()


def test_added_tasks_and_checks_are_hold_only(repository):
    suite = build_evals(
        build_case("lunch", "Shows the VAT line", "Is polite", "Rhymes"), build_case("taxi"), build_case("hotel")
    )
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: suite}))
    assert get_pair_origins(plan) == {"report/lunch": "base", "report/taxi": "base", "report/hotel": "added"}
    assert get_check_origins(plan.pairs[0])["Rhymes"] == "added"
    assert [pair.screen_parent for pair in plan.pairs] == [True, False, True]


def test_an_edit_of_evals_alone_replays_only_altered_checks(repository):
    suite = build_evals(
        build_case("lunch", "Shows the VAT line", "Is polite", "Rhymes"), build_case("taxi"), build_case("hotel")
    )
    plan = plan_revisions(repository.create_pull_request({EVALS_PATH: suite}))
    assert (plan.pairs, plan.findings) == ((), ())
    assert "hotel and lunch of report. They were not replayed" in plan.notes[0].text

    suite = build_evals(build_case("lunch", "Shows the tax line", "Is polite"), build_case("taxi"))
    [pair] = plan_revisions(repository.create_pull_request({EVALS_PATH: suite})).pairs
    assert get_check_origins(pair) == {
        "Shows the VAT line": "superseded",
        "Shows the tax line": "added",
        "finished": "added",
    }


def test_both_versions_of_an_altered_check_run_and_the_others_still_block(repository):
    suite = build_evals(build_case("lunch", "Shows the tax line", "Is polite"), build_case("taxi"))
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: suite}))
    assert get_check_origins(plan.pairs[0]) == {
        "Shows the VAT line": "superseded",
        "Is polite": "base",
        "Shows the tax line": "added",
        "finished": "base",
    }
    assert plan.findings == ()
    assert "Shows the VAT line" in plan.notes[0].text


def test_both_versions_of_an_altered_prompt_run(repository):
    suite = build_evals(
        build_case("lunch", "Shows the VAT line", "Is polite"), build_case("taxi", prompt="Report a cab.")
    )
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: suite}))
    assert get_pair_origins(plan) == {"report/lunch": "base", "report/taxi": "base", "report/taxi:new": "added"}
    assert get_check_origins(plan.pairs[1])["Shows the total"] == "superseded"


def test_a_task_whose_id_and_prompt_both_change_is_altered_if_most_of_its_words_remain(repository):
    lunch_case = build_case("lunch", "Shows the VAT line", "Is polite", id="meal", prompt="Report my lunch.")
    suite = build_evals(lunch_case, build_case("hotel", "Names the city"))
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: suite}))
    assert [finding.id for finding in plan.findings] == ["report/taxi:removed"]
    assert list(get_pair_origins(plan)) == ["report/lunch", "report/meal:new", "report/hotel"]


def test_a_rewritten_task_with_a_duplicate_id_is_not_a_removal(repository):
    def build_suite(prompt):
        return {EVALS_PATH: build_evals(build_case("taxi"), build_case("taxi", prompt=prompt))}

    repository.commit_files(build_suite("Sum these three fares from the airport."))
    plan = plan_revisions(repository.create_pull_request(build_suite("What did I spend on cabs last week?")))
    assert (plan.findings, len(plan.pairs)) == ((), 2)


def test_removed_tasks_and_checks_are_held_and_cannot_also_block(repository):
    plan = plan_revisions(
        repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: build_evals(build_case("lunch", "Is polite"))})
    )
    assert get_finding_codes(plan) == [("held", "check_removed"), ("held", "task_removed")]
    assert get_pair_origins(plan) == {"report/lunch": "base"}
    assert get_check_origins(plan.pairs[0]) == {"Is polite": "base", "finished": "base"}


def test_the_head_cannot_downgrade_the_effect_of_a_tool(tmp_path):
    repository = Repository(
        tmp_path, REPORT_SKILL_FILES | {EVALS_PATH: build_evals(build_case("taxi", tools=[CLOSE_ISSUE_TOOL]))}
    )
    downgraded_tools = [CLOSE_ISSUE_TOOL | {"effect": "read"}]
    suite = build_evals(build_case("taxi", tools=downgraded_tools), build_case("hotel", tools=downgraded_tools))
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: suite}))
    assert [pair.task.tools[0].effect for pair in plan.pairs] == ["write_irreversible"] * 2
    assert get_finding_codes(plan) == [("held", "check_removed")]
    assert plan.pairs[0].screen_parent


def test_a_skill_that_mentions_a_hard_command_has_its_parent_screened(repository):
    plan = plan_revisions(
        repository.create_pull_request({MANIFEST_PATH: build_skill_md("report", "Then run `gh issue close 12`.\n")})
    )
    assert all(pair.screen_parent for pair in plan.pairs)


def test_a_skill_with_no_tasks_is_drafted_from_the_parent_even_if_the_head_adds_some(repository):
    change = {
        "skills/other/SKILL.md": build_skill_md("other", "New.\n"),
        "skills/other/evals/evals.json": build_evals(build_case("a")),
    }
    revisions = repository.create_pull_request(change)
    assert [gap.body for gap in list_coverage_gaps(read_changeset(revisions))] == ["Answer briefly.\n"]
    assert get_pair_origins(plan_revisions(revisions)) == {"other/a": "added", "other/draft-1": "drafted"}


def test_changed_paths_are_set_only_if_a_replay_must_access_one_to_differ(repository):
    script_path = "skills/report/scripts/sum.py"
    repository.commit_files({script_path: "old"})
    for change, expected_paths in [
        ({script_path: "new"}, {script_path}),
        ({script_path: "new"} | EDITED_SKILL_FILES, None),
        ({script_path: None}, None),
        ({script_path: Executable("old")}, None),
    ]:
        assert plan_revisions(repository.create_pull_request(change)).pairs[0].changed_paths == expected_paths


def test_a_new_skill_is_compared_with_no_skill_and_its_tasks_cannot_block(repository):
    change = {"skills/new/SKILL.md": build_skill_md("new"), "skills/new/evals/evals.json": build_evals(build_case("a"))}
    plan = plan_revisions(repository.create_pull_request(change))
    new_skill_pairs = [pair for pair in plan.pairs if pair.is_new_skill]
    assert [(pair.id, pair.origin) for pair in new_skill_pairs] == [("new/a", "added"), ("new/a:trigger", "derived")]
    assert new_skill_pairs[0].parent.loaded is None
    assert [skill.name for skill in new_skill_pairs[1].parent.catalog] == ["other", "report"]
    assert get_pair_origins(plan)["new/neighbour:report/taxi"] == "base"


def test_the_catalog_is_limited_to_the_five_nearest_neighbors(tmp_path):
    dissimilar_skills = {
        f"skills/a{index}/SKILL.md": build_skill_md(f"a{index}", description="Tunes databases.") for index in range(40)
    }
    similar_skills = {
        f"skills/z{index}/SKILL.md": build_skill_md(f"z{index}", description="Files travel receipts.")
        for index in range(5)
    }
    change = {MANIFEST_PATH: build_skill_md("report", description="Sums a receipt for travel.")}
    pair = plan_revisions(
        Repository(tmp_path, REPORT_SKILL_FILES | dissimilar_skills | similar_skills).create_pull_request(change)
    ).pairs[-1]
    assert [skill.name for skill in pair.head.catalog] == ["report", "z0", "z1", "z2", "z3", "z4"]


def test_declared_trigger_cases_run_only_if_the_description_changes(repository):
    repository.commit_files(
        {EVALS_PATH: build_evals(build_case("taxi"), {"id": "poem", "prompt": "A poem.", "should_trigger": False})}
    )
    assert list(get_pair_origins(plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES)))) == ["report/taxi"]
    assert "report/poem" in get_pair_origins(
        plan_revisions(repository.create_pull_request({MANIFEST_PATH: build_skill_md("report", description="Any.")}))
    )


def test_a_renamed_skill_retains_its_tasks_and_matches_both_names(repository):
    moved_files = {
        "skills/costs/SKILL.md": build_skill_md("costs"),
        "skills/costs/evals/evals.json": REPORT_SKILL_FILES[EVALS_PATH],
    }
    plan = plan_revisions(repository.create_pull_request({MANIFEST_PATH: None, EVALS_PATH: None} | moved_files))
    assert plan.findings == ()
    assert get_pair_origins(plan)["costs/lunch"] == "base"
    trigger = next(pair for pair in plan.pairs if pair.id == "costs/lunch:trigger")
    assert trigger.task.assertions[0].value.splitlines() == ["report", "costs"]


@pytest.mark.parametrize(
    "text",
    [
        "Answer briefly.\n",
        "---\nname: report\n---\nAnswer.\n",
        "---\nname: report\ndescription: Helps.\nAnswer.\n",
        '---\nname: report\ndescription: "Helps.\n---\nAnswer.\n',
        "---\nname: [report\ndescription: Helps.\n---\nAnswer.\n",
        build_skill_md("report").encode("utf-16"),
    ],
)
def test_making_a_skill_unloadable_starts_no_replay(repository, text):
    plan = plan_revisions(repository.create_pull_request({MANIFEST_PATH: text}))
    assert plan.pairs == ()


def test_a_skill_that_never_had_front_matter_is_still_replayed(repository):
    repository.commit_files({MANIFEST_PATH: "Reports.\n\nAnswer briefly.\n"})
    plan = plan_revisions(repository.create_pull_request({MANIFEST_PATH: "Reports.\n\nAnswer at length.\n"}))
    assert (plan.findings, len(plan.pairs)) == ((), 2)


def test_changed_settings_are_held_and_do_not_apply(repository):
    plan = plan_revisions(repository.create_pull_request({".github/referee.yml": "mode: advisory\n"}))
    assert get_finding_codes(plan) == [("held", "settings_changed")]
    assert not plan.settings.advisory


def test_unreadable_settings_stop_only_skill_reviews_and_can_be_fixed(repository):
    invalid_settings = {".github/referee.yml": "controls: true\nmod: advisory\n"}
    assert get_finding_codes(plan_revisions(repository.create_pull_request(invalid_settings))) == [
        ("error", "unreadable")
    ]
    repository.commit_files(invalid_settings)
    error_plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES))
    assert (get_finding_codes(error_plan), error_plan.pairs) == ([("error", "unreadable")], ())
    assert ".github/referee.yml, line 2" in error_plan.findings[0].reason
    assert get_finding_codes(plan_revisions(repository.create_pull_request({"src/main.py": "x"}))) == []
    for fixed_settings in ("controls: true\n", None):
        plan = plan_revisions(
            repository.create_pull_request(EDITED_SKILL_FILES | {".github/referee.yml": fixed_settings})
        )
        assert (get_finding_codes(plan), len(plan.pairs)) == ([("held", "settings_changed")], 2)


def test_breaking_the_evals_is_an_error_and_the_base_tasks_still_run(repository):
    plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: '{\n"evals": [}'}))
    assert (get_finding_codes(plan), len(plan.pairs)) == ([("error", "unreadable")], 2)
    assert plan.findings[0].location.start_line == 2


def test_unreadable_evals_stop_only_their_skill_and_can_be_fixed(repository):
    repository.commit_files({EVALS_PATH: "{"})
    assert get_finding_codes(plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES))) == [
        ("error", "unreadable")
    ]
    neighbor_change = {"skills/other/SKILL.md": build_skill_md("other", description="Reports too.")}
    assert get_finding_codes(plan_revisions(repository.create_pull_request(neighbor_change))) == []
    fixed_plan = plan_revisions(
        repository.create_pull_request(EDITED_SKILL_FILES | {EVALS_PATH: REPORT_SKILL_FILES[EVALS_PATH]})
    )
    assert get_finding_codes(fixed_plan) == [("held", "unreadable")]
    assert get_pair_origins(fixed_plan) == {
        "report/lunch": "added",
        "report/taxi": "added",
        "report/draft-1": "drafted",
    }


def test_an_unsupported_check_is_reported_in_a_note(repository):
    repository.commit_files({EVALS_PATH: build_evals(build_case("taxi", "Is polite", {"type": "telepathy"}))})
    assert "telepathy" in plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES)).notes[0].text
