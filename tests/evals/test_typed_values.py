"""A value has the meaning that its author typed, or the case says why it cannot run."""

import pytest

from bot.domain.files import File
from bot.domain.replays import Transcript, UserMessage
from bot.evals.workspace import Workspace
from tests.evals.sample_repositories import SKILL_DIRECTORY, grade_task, load_eval_tasks, load_suite, load_task


@pytest.mark.parametrize("text", ["12:30", "0123", "1.10", "1_000", "0x1F", "no", "42"])
def test_an_unquoted_yaml_value_is_the_typed_text(tmp_path, text):
    document = f"- prompt: Go\n  assertions:\n  - type: contains\n    value: {text}\n"
    assert load_eval_tasks(tmp_path, {"evals.yaml": document})[0].assertions[0].value == text


def test_a_prompt_that_yaml_cuts_skips_its_case_with_the_cause(tmp_path):
    document = "- prompt: Close issue #12\n- prompt: Close it # a comment\n  name: Issue #13\n"
    suite = load_suite(tmp_path, {f"{SKILL_DIRECTORY}/evals/evals.yaml": document})
    assert [task.prompt for task in suite.tasks] == ["Close it"]
    assert "line 1: `[0].prompt` is cut at '#12', where YAML starts a comment" in suite.skip_reasons[0]


async def test_a_pattern_that_only_another_engine_accepts_runs_in_that_engine(tmp_path):
    patterns = [r"\u{1F300}", r"(?<q>a)\k<q>", r"\Qa.b\E"]
    task = load_task(tmp_path, assertions=[{"type": "regex", "pattern": pattern} for pattern in patterns])
    assert await grade_task(task, Transcript(answer="🌀 aa a.b")) == [True, True, True]
    assert await grade_task(task, Transcript(answer="ab axb")) == [False, False, False]


@pytest.mark.parametrize(
    ("fields", "expected_fragment"),
    [
        ({"assertions": [{"type": "bleu", "value": 1}]}, "none of its checks can run (bleu"),
        ({"assertions": [{"type": "contains", "value": "\bTODO\b"}]}, "contains a backspace"),
        ({"assertions": ["Sums it"], "files": ["order.md"]}, "input order.md: it is missing"),
    ],
)
def test_a_task_that_would_measure_nothing_has_a_skip_reason(tmp_path, fields, expected_fragment):
    assert expected_fragment in load_task(tmp_path, expected_output="", **fields).skip_reason


@pytest.mark.parametrize("assertions", [[], [{"type": "bleu", "value": 1}, "Sums it"]])
def test_a_task_with_a_usable_check_or_with_none_declared_can_run(tmp_path, assertions):
    assert load_task(tmp_path, expected_output="", assertions=assertions).skip_reason == ""


async def test_checks_see_every_turn_unless_they_name_one(tmp_path):
    checks = [{"type": "contains", "value": "sure?", "turn": turn} for turn in (None, 1, 2)]
    checks.append({"type": "must_not", "pattern": "sure"})
    fields = {"follow_ups": ["Yes."], "user_facts": ["a", "b"], "setup": "git init", "scenario": "Offline."}
    task = load_task(tmp_path, assertions=checks, **fields)
    assert (task.user_facts, task.setup_commands, task.scenario) == ("a\nb", ("git init",), "Offline.")
    assert await grade_task(task, Transcript(("Are you sure?", UserMessage("Yes.")), "Done.")) == [
        True,
        True,
        False,
        False,
    ]


def test_a_setup_sentence_is_not_run_as_a_command(tmp_path):
    task = load_task(tmp_path, setup="A repository with two branches")
    assert (task.setup_commands, len(task.skipped_checks)) == ((), 1)


def test_an_overwritten_input_is_counted_once():
    workspace = Workspace()
    workspace.add_file(File("a", b"123"))
    workspace.add_file(File("a", b"12"))
    assert workspace.byte_count == 2
