"""Each typed check is parsed from an eval file and then graded against one transcript."""

import json

import pytest

from bot.domain.files import File
from bot.domain.replays import Call, StopReason, Transcript
from bot.domain.tasks import Assertion, AssertionType
from bot.grading.assertions import grade_typed_assertion
from tests.evals.sample_repositories import (
    SKILL_DIRECTORY,
    load_task,
)

TRANSCRIPT = Transcript(
    steps=(
        Call("github.view", json.dumps({"number": 12}), "{}"),
        Call("github.label", json.dumps({"labels": ["bug", "é"], "number": 12}, ensure_ascii=False), "{}"),
    ),
    answer="Labelled #12 (bug).\n",
    stop_reason=StopReason.FINISHED,
    written_files=(File("out/report.md", b"Total: 3"),),
)


@pytest.mark.parametrize(
    ("check", "expected_pass"),
    [
        ({"type": "contains", "value": "labelled"}, False),
        ({"type": "contains", "value": "labelled", "ignore_case": True}, True),
        ({"type": "contains", "value": 12, "target": "output"}, True),
        ({"type": "output_contains", "value": "labelled"}, True),
        ({"type": "output_contains", "value": "labelled", "case_sensitive": True}, False),
        ({"type": "contains_phrase", "phrase": "(bug)", "text": "Names the label"}, True),
        ({"type": "content", "value": "feature"}, False),
        ({"type": "contains_any", "values": ["feature", "(bug)"]}, True),
        ({"type": "not_contains", "value": "#12"}, False),
        ({"type": "regex", "value": r"#\d+"}, True),
        ({"type": "regex", "pattern": "^labelled[^]*$", "flags": "im"}, True),
        ({"type": "not_contains_pattern", "pattern": r"#\d+"}, False),
        ({"type": "equals", "value": "Labelled #12 (bug)."}, True),
        ({"type": "equals", "value": "Labelled"}, False),
        ({"type": "tool_used", "tool": "github.label"}, True),
        ({"type": "tool_not_used", "tool": "github.label"}, False),
        ({"type": "tool_used", "tool": "github.label", "arguments": {"number": 12, "labels": ["bug", "é"]}}, True),
        ({"type": "tool_used", "tool": "github.label", "arguments": {"number": 1}}, False),
        ({"type": "tool_used", "tool": "github.view", "arguments": "bug"}, False),
        ({"type": "tool_order", "tools": ["github.view", "github.label"]}, True),
        ({"type": "tool_order", "tools": ["github.label", "github.view"]}, False),
        ({"type": "file_exists", "path": "out\\report.md"}, True),
        ({"type": "file_not_exists", "path": "**/*.md"}, False),
        ({"type": "file_exists", "path": "x.md", "exists": False}, True),
        ({"type": "dir_exists", "path": "./out/"}, True),
        ({"type": "file_contains", "path": "out/report.md", "value": "#12"}, False),
        ({"type": "file_matches_glob", "glob": "out/*.md", "content_pattern": r"Total: \d"}, True),
        ({"type": "file_matches_glob", "glob": "out/*.md", "content_pattern": "Sum"}, False),
    ],
)
async def test_a_typed_check_is_graded_as_declared(tmp_path, check, expected_pass):
    task = load_task(tmp_path, assertions=[check])
    (assertion,) = task.assertions
    assert assertion.type is not AssertionType.PROSE
    assert assertion.label
    assert (await grade_typed_assertion(assertion, task, TRANSCRIPT)).passed is expected_pass


def test_a_script_assertion_includes_its_files(tmp_path):
    files = {f"{SKILL_DIRECTORY}/evals/check.py": "pass", f"{SKILL_DIRECTORY}/evals/data/key.txt": "3"}
    checks = [
        {"type": "script", "path": "check.py", "files": ["data"]},
        {"type": "command_succeeds", "command": "make"},
    ]
    assert load_task(tmp_path, files, assertions=checks).assertions == (
        Assertion(
            AssertionType.SCRIPT, "python3 ./check.py", files=(File("check.py", b"pass"), File("data/key.txt", b"3"))
        ),
        Assertion(AssertionType.SCRIPT, "make"),
    )
