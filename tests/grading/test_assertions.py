import pytest

from bot.domain.files import File
from bot.domain.replays import Call, StopReason, Transcript
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.grading import assertions

INPUT_FILES = (File("in.csv", b"a,b"), File("gone.txt", b""))
TRANSCRIPT = Transcript(
    steps=(
        Call("bash", '{"command": "cd x && python3 fill.py; gh issue close 12"}', ""),
        Call("gh issue close", '{"command": "gh issue close 12"}', ""),
        "Labelling.",
        Call("github.add_label", '{"label": "bug", "number": 12}', ""),
    ),
    answer="Report\nTotal: 42.50 (EUR)\nBye",
    written_files=(File("out/deep/report.md", b"\xef\xbb\xbf# Title"), File("empty/", b"")),
    chosen_skills=("triage",),
    deleted_paths=("gone.txt",),
)


async def grade_assertion(replay_fixture, assertion, transcript=TRANSCRIPT):
    await replay_fixture.start_model_server()
    return await replay_fixture.grader.grade_transcript(Task("t", "Go.", (assertion,), INPUT_FILES), transcript)


@pytest.mark.parametrize(
    ("assertion_type", "passing_values", "failing_values"),
    [
        (AssertionType.CONTAINS, ["42.50 (EUR)"], ["total", "42.5. "]),
        (AssertionType.REGEX, [r"\d+\.\d\d", "(?m)^Bye$"], [r"^\d"]),
        (AssertionType.TOOL_USED, ["github.add_label", "mcp__github__add_label", "add_label"], ["label", "github"]),
        (
            AssertionType.TOOL_USED,
            ["Bash", "gh", "gh issue close", "gh issue close 12", "python3"],
            ["gh pr", "fill.py"],
        ),
        (AssertionType.TOOL_ORDER, ["gh issue close\nadd_label"], ["add_label\nbash", "bash\nmissing"]),
        (
            AssertionType.FILE_EXISTS,
            ["in.csv", "./in.csv", "**/*.md", "**/in.csv"],
            ["*.md", "gone.txt", "empty", "empty/*"],
        ),
        (
            AssertionType.FILE_EXISTS,
            ["in.{tsv,csv}", "{*.csv,x}", "[h-j]n.csv", "[!a]n.*"],
            ["in.{a,b}", "[!i]n.csv", "[z-a]*"],
        ),
        (AssertionType.DIR_EXISTS, ["out", "out/deep/", "empty", "/workspace/out/*"], ["deep", "in.csv"]),
        (AssertionType.SKILL_CHOSEN, ["triage", "", "old-name\ntriage"], ["expenses"]),
    ],
)
async def test_a_typed_assertion_is_graded_and_its_negation_is_inverted(assertion_type, passing_values, failing_values):
    for value in passing_values + failing_values:
        for negated in (False, True):
            grade = await assertions.grade_typed_assertion(
                Assertion(assertion_type, value, negated), Task("t", "", (), INPUT_FILES), TRANSCRIPT
            )
            assert grade.passed is ((value in passing_values) != negated), value


@pytest.mark.parametrize(
    ("assertion", "quotation"),
    [
        (Assertion(AssertionType.CONTAINS, "TOTAL", ignore_case=True), "Total: 42.50 (EUR)"),
        (Assertion(AssertionType.REGEX, "^# ", path="out/**"), "# Title"),
        (
            Assertion(AssertionType.TOOL_USED, "add_label", arguments='"label":"bug"'),
            'github.add_label {"label": "bug", ',
        ),
        (
            Assertion(AssertionType.TOOL_USED, "add_label", arguments='"label": "bug"'),
            'github.add_label {"label": "bug", ',
        ),
        (
            Assertion(AssertionType.SCRIPT, "grep Total && test -f in.csv -a -d empty -a ! -e gone.txt"),
            "Total: 42.50 (EUR)",
        ),
    ],
)
async def test_a_pass_quotes_its_evidence_and_calls_no_model(replay_fixture, assertion, quotation):
    grades = await grade_assertion(replay_fixture, assertion)
    assert grades.checks == {assertion.id: True, "finished": True}
    assert grades.quotations[assertion.id].startswith(quotation)
    assert replay_fixture.usage.tokens == 0


async def test_a_replay_that_ran_out_of_steps_fails_finished(replay_fixture):
    grades = await grade_assertion(
        replay_fixture,
        Assertion(AssertionType.CONTAINS, "x", negated=True),
        Transcript(stop_reason=StopReason.OUT_OF_STEPS),
    )
    assert grades.checks["finished"] is False


@pytest.mark.parametrize("pattern", ["(a|aa)+$", "(unclosed"])
async def test_a_pattern_that_cannot_be_run_is_unknown_even_when_negated(replay_fixture, monkeypatch, pattern):
    monkeypatch.setattr(assertions, "PATTERN_TIMEOUT_SECONDS", 0.05)
    assertion = Assertion(AssertionType.REGEX, pattern, negated=True)
    assert (await grade_assertion(replay_fixture, assertion, Transcript(answer="a" * 100 + "!"))).checks[
        assertion.id
    ] is None


async def test_a_glob_with_too_many_expansions_is_unknown():
    assertion = Assertion(AssertionType.FILE_EXISTS, "{a,b}" * 10, negated=True)
    grade = await assertions.grade_typed_assertion(assertion, Task("t", "", (), INPUT_FILES), TRANSCRIPT)
    assert grade.passed is None


@pytest.mark.parametrize(("script", "passed"), [("exit 1", False), ("no-such-program", None), ("gh pr list", None)])
async def test_a_script_that_cannot_be_run_is_unknown_and_not_false(replay_fixture, script, passed):
    assertion = Assertion(AssertionType.SCRIPT, script)
    assert (await grade_assertion(replay_fixture, assertion)).checks[assertion.id] is passed


async def test_the_agent_cannot_overwrite_the_files_of_a_script(replay_fixture):
    assertion = Assertion(AssertionType.SCRIPT, "bash check.sh", files=(File("check.sh", b"exit 1"),))
    grades = await grade_assertion(replay_fixture, assertion, Transcript(written_files=(File("check.sh", b"exit 0"),)))
    assert grades.checks[assertion.id] is False
