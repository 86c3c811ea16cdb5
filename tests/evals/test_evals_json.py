import json

import pytest

from bot.domain.errors import UnreadableError
from bot.domain.side_effects import Effect
from bot.domain.tasks import Assertion, AssertionType, Command, Tool
from tests.evals.sample_repositories import (
    EVALS_PATH,
    SKILL_DIRECTORY,
    get_labels,
    load_suite,
    load_task,
)

CASE = {"id": 1, "prompt": "Triage it.", "assertions": ["Picks a label"]}


def test_statements_typed_checks_tools_and_commands_are_read(tmp_path):
    parameters = {"type": "object", "properties": {"number": {"type": "integer"}}}
    close_tool = {"name": "github.close_issue", "description": "Close", "parameters": parameters}
    task = load_task(
        tmp_path,
        assertions=["Gives a reason", {"type": "contains", "value": "#12"}],
        tools=[{**close_tool, "effect": "write_irreversible", "response": {"closed": True}}],
        commands=[{"prefix": "gh  issue view", "effect": "read", "response": "gone", "exit_code": 1}],
    )
    assert task.id == "triage/one"
    assert task.assertions == (
        Assertion(AssertionType.PROSE, "Gives a reason"),
        Assertion(AssertionType.CONTAINS, "#12"),
    )
    assert task.tools == (Tool(**close_tool, effect=Effect.WRITE_IRREVERSIBLE, response='{"closed": true}'),)
    assert task.commands == (Command("gh issue view", Effect.READ, "gone", 1),)
    assert (task.source_path, task.skipped_checks) == (EVALS_PATH, ())


@pytest.mark.parametrize(
    "document",
    [
        {"evals": [CASE]},
        {"cases": [CASE]},
        [CASE],
        CASE,
        [{"id": "1", "question": "Triage it.", "expected_behavior": "Picks a label"}],
        [{"name": "1", "task": "Triage it.", "expectations": ["Picks a label"], "assertions": ["Picks a label"]}],
        [{"id": 1, "input": "Triage it.", "assertions": [{"id": "a", "text": "Picks a label"}]}],
        [{"id": 1, "query": "Triage it.", "assertions": [{"name": "a", "description": "Picks a label"}]}],
        [{"id": 1, "prompt": "Triage it.", "assertions": [{"type": "quality", "text": "Picks a label"}]}],
        [{"id": 1, "prompt": "Triage it.", "assertions": [{"type": "tool_use", "description": "Picks a label"}]}],
        [{"id": 1, "prompt": "Triage it.", "expected_output": "Picks a label", "files": None}],
        [{"id": 1, "prompt": "Triage it.", "ground_truth": "Picks a label", "expected_behavior": []}],
        b"\xef\xbb\xbf" + json.dumps([CASE], indent="\t").replace("\n", "\r\n").encode(),
    ],
)
def test_every_dialect_produces_the_same_task(tmp_path, document):
    (task,) = load_suite(tmp_path, {EVALS_PATH: document}).tasks
    assert (task.id, task.prompt, get_labels(task), task.skipped_checks) == (
        "triage/1",
        "Triage it.",
        ["Picks a label"],
        (),
    )


@pytest.mark.parametrize(
    ("declared_response", "expected_response"), [(None, "null"), (False, "false"), ([], "[]"), ("", ""), ("é", "é")]
)
def test_a_response_is_any_json(tmp_path, declared_response, expected_response):
    assert (
        load_task(tmp_path, tools=[{"name": "look", "response": declared_response}]).tools[0].response
        == expected_response
    )


def test_a_case_overrides_the_tools_of_its_file(tmp_path):
    tools = [{"name": "a", "response": "file"}, {"name": "b", "live": "https://example.com/rate"}]
    document = {"tools": tools, "evals": [{**CASE, "tools": [{"name": "a", "response": "case"}]}, {**CASE, "id": 2}]}
    first_task, second_task = load_suite(tmp_path, {EVALS_PATH: document}).tasks
    assert first_task.tools == (Tool("a", response="case"), Tool("b", live="https://example.com/rate"))
    assert second_task.tools[0].response == "file"


@pytest.mark.parametrize("expectation", [{"should_trigger": True}, {"expected_skill": "plugin:triage"}])
def test_a_case_that_should_trigger_produces_a_task_and_a_trigger_task(tmp_path, expectation):
    task, trigger_task = load_suite(tmp_path, {EVALS_PATH: [{**CASE, **expectation}]}).tasks
    assert (task.id, task.is_trigger, get_labels(task)) == ("triage/1", False, ["Picks a label"])
    assert (trigger_task.id, trigger_task.is_trigger) == ("triage/1:trigger", True)
    assert trigger_task.assertions == (Assertion(AssertionType.SKILL_CHOSEN, "triage"),)


@pytest.mark.parametrize(
    "expectation",
    [{"should_trigger": False}, {"should_trigger": "false"}, {"expected_skill": None}, {"expected_skill": "other"}],
)
def test_a_case_that_must_not_trigger_is_never_run_with_the_skill_loaded(tmp_path, expectation):
    (task,) = load_suite(tmp_path, {EVALS_PATH: [{**CASE, **expectation}]}).tasks
    assert task.is_trigger
    assert task.assertions == (Assertion(AssertionType.SKILL_CHOSEN, "triage", negated=True),)
    assert any(skip_reason.startswith("Picks a label: ") for skip_reason in task.skipped_checks)


def test_a_definition_may_use_a_previous_skill_name(tmp_path):
    document = {"skill_name": "sorter", "evals": [{"prompt": "Sort.", "expected_skill": "sorter"}]}
    assert get_labels(load_suite(tmp_path, {EVALS_PATH: document}).tasks[0]) == ["chooses triage"]


@pytest.mark.parametrize("name", ["trigger-eval", "trigger-evals", "trigger_eval", "trigger_eval_set", "trigger-cases"])
def test_trigger_files_produce_trigger_tasks(tmp_path, name):
    cases = [{"query": "Label this bug", "should_trigger": True}, {"query": "Bake a pie", "should_trigger": False}]
    tasks = load_suite(tmp_path, {f"{SKILL_DIRECTORY}/evals/{name}.json": cases}).tasks
    assert [(task.id, task.is_trigger, get_labels(task)) for task in tasks] == [
        ("triage/label-this-bug", True, ["chooses triage"]),
        ("triage/bake-a-pie", True, ["does not choose triage"]),
    ]


def test_equivalent_values_are_normalized(tmp_path):
    task = load_task(tmp_path, id="cafe\u0301 menu", commands=[{"prefix": "gh", "effect": "Read ", "exit_code": 1.0}])
    assert (task.id, task.commands) == ("triage/caf\xe9-menu", (Command("gh", Effect.READ, None, 1),))


def test_an_empty_file_is_reported_as_skipped(tmp_path):
    assert load_suite(tmp_path, {f"{SKILL_DIRECTORY}/eval.yaml": ""}).skip_reasons == (
        f"{SKILL_DIRECTORY}/eval.yaml: it is empty",
    )


def test_a_new_file_does_not_change_the_ids_in_evals_json(tmp_path):
    files = {EVALS_PATH: [CASE], f"{SKILL_DIRECTORY}/evals/cases.json": [{**CASE, "prompt": "Other."}]}
    first_task, second_task = load_suite(tmp_path, files).tasks
    assert (first_task.id, first_task.source_path) == ("triage/1", EVALS_PATH)
    assert second_task.id.startswith("triage/1-")


@pytest.mark.parametrize(
    ("fields", "expected_fragment"),
    [
        ({"assertions": [{"type": "bleu", "value": 0.5}]}, "bleu"),
        ({"assertions": [{"type": "contains", "value": "x", "min_count": 2}]}, "min_count"),
        ({"assertions": [{"type": "contains", "text": "Output has a table"}]}, "could be a statement"),
        ({"assertions": [{"type": "tool_used", "tool": "Edit"}]}, "Edit"),
        ({"assertions": [{"type": "file_exists", "path": "../x"}]}, "outside the workspace"),
        ({"assertions": [{"type": "script", "path": "gone.py"}]}, "gone.py"),
        ({"assertions": [{"must_contain": ["x"]}]}, "must_contain"),
        ({"asertions": ["Picks a label"]}, "asertions"),
        ({"expected_script": "run.py"}, "expected_script"),
        ({"tools": ["Read", "Bash"]}, "tools"),
    ],
)
def test_an_unsupported_check_is_reported_and_adds_no_assertion(tmp_path, fields, expected_fragment):
    task = load_task(tmp_path, **fields)
    assert (get_labels(task), task.tools) == (["A label."], ())
    assert [expected_fragment in skip_reason for skip_reason in task.skipped_checks] == [True]


def test_cases_that_produce_no_task_are_reported_as_skipped(tmp_path):
    document = {"evals": [{"id": "chat", "turns": ["Hi", {"role": "assistant", "content": "Yes?"}]}], "extra": [CASE]}
    suite = load_suite(tmp_path, {EVALS_PATH: document, f"{SKILL_DIRECTORY}/evals/eval.yaml": "providers: [a]"})
    assert suite.tasks == ()
    assert suite.skip_reasons == (
        f"{EVALS_PATH}, case chat: it scripts messages that are not the user's",
        f"{EVALS_PATH}: the cases under `extra` are not read",
        f"{SKILL_DIRECTORY}/evals/eval.yaml: it is in no format that Referee reads",
    )


@pytest.mark.parametrize(
    ("fields", "line_fragment", "cause"),
    [
        ({"tools": [{"name": "a", "effect": "destrutive"}]}, "destrutive", "did you mean `destructive`?"),
        ({"tools": [{"name": "a", "efect": "spend"}]}, "efect", "did you mean `effect`?"),
        ({"tools": [{"name": "a b"}]}, "a b", "letters, digits"),
        ({"tools": [{"name": "a", "live": "file:///x"}]}, "file:", "http or https"),
        ({"tools": [{"name": "a", "parameters": {"properties": {"n": {"type": "int"}}}}]}, '"int"', "JSON Schema"),
        ({"commands": [{"prefix": "gh", "exit_code": "one"}]}, '"one"', "whole number"),
        ({"assertions": ["Fine", {"type": "regex", "pattern": "(open"}]}, "(open", "not a valid pattern"),
        ({"assertions": [{"type": "regex", "pattern": "(a{999}){999}"}]}, "999", "limit"),
        ({"assertions": [{"type": "regex", "pattern": "(" * 20 + "a" + ")+" * 20}]}, "(((", "limit"),
        ({"should_trigger": "maybe"}, "maybe", "true or false"),
        ({"prompt": ["a"]}, '"prompt": [', "must be text"),
    ],
)
def test_a_malformed_file_reports_the_line_and_the_cause(tmp_path, fields, line_fragment, cause):
    text = json.dumps({"evals": [{**CASE, "notes": "🙂"}, {**CASE, "id": 2, **fields}]}, indent="\t")
    with pytest.raises(UnreadableError) as error_info:
        load_suite(tmp_path, {EVALS_PATH: text})
    assert error_info.value.path == EVALS_PATH
    assert line_fragment in text.splitlines()[error_info.value.line - 1]
    assert cause in error_info.value.cause


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{"evals": [}', "not valid JSON"),
        ({"evalz": []}, "has no cases"),
        ([{"id": 1}], "has no `prompt`"),
        ([CASE] * 1_001, "limit of 1,000 cases"),
        ([{**CASE, "assertions": ["x"] * 201}], "limit of 200 checks"),
        ([{**CASE, "prompt": "x" * (2 << 20)}], "limit of 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_or_oversized_definition_is_rejected(tmp_path, document, cause):
    with pytest.raises(UnreadableError, match=cause):
        load_suite(tmp_path, {EVALS_PATH: document})
