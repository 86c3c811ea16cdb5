import pytest

from bot.domain.files import File
from bot.domain.tasks import Assertion, AssertionScope, AssertionType, PatternDialect, Tool
from tests.evals.sample_repositories import (
    SKILL_DIRECTORY,
    create_catalog,
    get_input_texts,
    get_labels,
    load_suite,
)

DOTNET_YAML = """
scenarios:
  - name: Label a crash
    prompt: Triage it.
    setup:
      copy_test_files: true
      files: [{path: note.txt, content: urgent}]
      commands: [make]
    assertions:
      - {type: output_matches, pattern: crash}
      - {type: file_not_contains, path: out.txt, value: TODO}
    rubric:
      - Says why: briefly
    expect_tools: [bash]
    reject_tools: [create_file]
"""
VALLY_YAML = """
environment:
  files: [{src: fixtures/app, dest: .}]
graders:
  - {type: output-not-contains, config: {substring: sorry}}
stimuli:
  - name: crash
    prompt: Triage it.
    rubric: [Picks a label]
    graders:
      - type: prompt
      - {type: skill-invocation, config: {required: [triage]}}
      - {type: run-command, config: {command: test -f out, expected_exit_code: 0}}
      - {type: token-budget, config: {max: 10}}
"""
WAZA_YAML = """
skill: triage
graders:
  - {type: code, name: sane, config: {assertions: ["len(output) > 10", "'bug' in output.lower()", "not errors"]}}
tasks: ["tasks/*.yaml"]
"""
WAZA_TASK_YAML = """
id: crash
inputs: {prompt: Triage it., files: [{path: log.txt}]}
expected: {output_contains: [label], behavior: {max_tool_calls: 3}}
graders:
  - {type: text, name: t, config: {not_contains_cs: [TODO], regex_match: ['#\\d+']}}
  - {type: file, name: f, config: {content_patterns: [{path: out.md, must_not_match: [x]}]}}
  - {type: program, name: p, config: {command: python3, args: [graders/check.py]}}
"""


def get_skipped_parts(task):
    return [line.rpartition(": ")[0] for line in task.skipped_checks]


def test_dotnet_scenarios_are_read(tmp_path):
    (task,) = load_suite(
        tmp_path, {"tests/kit/triage/eval.yaml": DOTNET_YAML, "tests/kit/triage/App.cs": "class"}
    ).tasks
    assert (task.id, get_input_texts(task)) == ("triage/label-a-crash", {"App.cs": "class", "note.txt": "urgent"})
    assert task.assertions == (
        Assertion(AssertionType.REGEX, "crash", ignore_case=True),
        Assertion(AssertionType.CONTAINS, "TODO", negated=True, path="out.txt"),
        Assertion(AssertionType.FILE_EXISTS, "out.txt"),
        Assertion(AssertionType.PROSE, "Says why: briefly"),
        Assertion(AssertionType.TOOL_USED, "bash"),
    )
    assert (task.setup_commands, get_skipped_parts(task)) == (("make",), ["does not call create_file"])


def test_vally_stimuli_are_read(tmp_path):
    files = {
        f"{SKILL_DIRECTORY}/evals/crash.eval.yaml": VALLY_YAML,
        f"{SKILL_DIRECTORY}/evals/fixtures/app/src/a.py": "a",
    }
    task, trigger_task = load_suite(tmp_path, files).tasks
    assert get_labels(task) == ["Picks a label", 'the answer does not contain "sorry"', "`test -f out` succeeds"]
    assert (get_input_texts(task), get_skipped_parts(task)) == ({"src/a.py": "a"}, ["token-budget"])
    assert (trigger_task.id, get_labels(trigger_task)) == ("triage/crash:trigger", ["chooses triage"])


def test_requiring_another_skill_does_not_forbid_this_one(tmp_path):
    (task,) = load_suite(
        tmp_path, {f"{SKILL_DIRECTORY}/evals/eval.yaml": VALLY_YAML.replace("[triage]", "[helper]")}
    ).tasks
    assert not task.is_trigger
    assert "chooses helper" in get_skipped_parts(task)


@pytest.mark.parametrize("eval_directory", [SKILL_DIRECTORY, "evals/triage", "evals/smoke"])
def test_waza_tasks_are_read(tmp_path, eval_directory):
    files = {
        "eval.yaml": WAZA_YAML,
        "tasks/a.yaml": WAZA_TASK_YAML,
        "fixtures/log.txt": "boom",
        "graders/check.py": "pass",
    }
    catalog = create_catalog(tmp_path, {f"{eval_directory}/{path}": text for path, text in files.items()})
    (task,) = catalog.load_suite(SKILL_DIRECTORY, "triage").tasks
    assert get_labels(task) == [
        'the answer contains "label"',
        "the answer is longer than 10 characters",
        'the answer contains "bug"',
        'the answer does not contain "TODO"',
        "the answer matches /#\\d+/",
        "out.md exists",
        "out.md does not match /x/",
        "`python3 graders/check.py` succeeds",
    ]
    assert task.assertions[-1].files == (File("graders/check.py", b"pass"),)
    assert (get_input_texts(task), get_skipped_parts(task)) == (
        {"log.txt": "boom"},
        ["`max_tool_calls`", "`not errors`"],
    )
    assert all(catalog.is_eval_file(f"{eval_directory}/{path}") for path in files)


def test_waza_trigger_tests_produce_trigger_tasks(tmp_path):
    text = "should_trigger_prompts: [{prompt: Label it, reason: Asks}]\nshould_not_trigger_prompts: [Bake]"
    tasks = load_suite(tmp_path, {f"{SKILL_DIRECTORY}/trigger_tests.yaml": text}).tasks
    assert [get_labels(task) for task in tasks] == [["chooses triage"], ["does not choose triage"]]


def test_tessl_scenarios_are_read(tmp_path):
    criteria = {"checklist": [{"name": "Label", "description": "Picks one.", "max_score": 5}]}
    files = {"task.md": b"\xef\xbb\xbfTriage\r\nit.\r\n", "criteria.json": criteria, "inputs/log.txt": "boom"}
    catalog = create_catalog(
        tmp_path,
        {f"evals/triage-crash/{path}": text for path, text in files.items()},
        (SKILL_DIRECTORY, "skills/other"),
    )
    (task,) = catalog.load_suite(SKILL_DIRECTORY, "triage").tasks
    assert (task.id, task.prompt, get_input_texts(task)) == (
        "triage/triage-crash",
        "Triage\nit.",
        {"inputs/log.txt": "boom"},
    )
    assert task.assertions == (Assertion(AssertionType.PROSE, "Label: Picks one."),)
    assert catalog.load_suite("skills/other", "other").tasks == ()


def test_a_plugin_case_is_read_with_its_markdown_graders_and_mocks(tmp_path):
    graders = {
        "a": "type: llm\n---\nPASS if it picks a label.",
        "b": "type: regex\nmatch: not_contains\nflags: i\n---\nsorry",
        "c": "type: tool_used\ntool: mcp__plugin_kit_tracker__close\nmin: 0\nmax: 0\n---",
        "d": "type: tool_order\nbefore: Bash\nafter: mcp__tracker__close\n---",
        "e": "type: file_exists\npath: '**/*.log'\nexists: false\n---",
        "f": """type: tool_used\ntool: Skill\ninput_match: '"skill"\\s*:\\s*"(?:[\\w-]+:)?triage"'\n---""",
        "g": "type: tool_used\ntool: Bash\nmin: 2\n---",
        "h": "type: regex\ntarget: trace\npattern: x\n---",
        "i": "type: tool_used\ntool: Edit\n---",
    }
    files = {f"evals/crash/graders/{name}.md": f"---\n{text}\n" for name, text in graders.items()} | {
        "evals/crash/prompt.md": "---\nruns: 3\n---\nTriage it.\n",
        "evals/mocks/tracker/close.md": "suite",
        "evals/mocks/tracker/_tools.json": {"tools": [{"name": "close", "description": "Close it"}]},
        "evals/crash/mocks/tracker/close.md": "closed",
    }
    task, trigger_task = (
        create_catalog(tmp_path, files, (SKILL_DIRECTORY, "skills/other")).load_suite(SKILL_DIRECTORY, "triage").tasks
    )
    assert (task.id, task.prompt, get_labels(trigger_task)) == ("triage/crash", "Triage it.", ["chooses triage"])
    assert task.tools == (Tool("tracker.close", "Close it", response="closed"),)
    assert task.assertions == (
        Assertion(AssertionType.PROSE, "PASS if it picks a label."),
        Assertion(AssertionType.REGEX, "sorry", negated=True, ignore_case=True, dialect=PatternDialect.JAVASCRIPT),
        Assertion(AssertionType.TOOL_USED, "tracker.close", negated=True),
        Assertion(AssertionType.TOOL_ORDER, "bash\ntracker.close"),
        Assertion(AssertionType.FILE_EXISTS, "**/*.log", negated=True, scope=AssertionScope.CREATED_FILES),
    )
    assert get_skipped_parts(task) == ["tool_used grader g", "regex grader h", "tool_used grader i"]


def test_a_yaml_plugin_case_excludes_its_definition_files_from_inputs(tmp_path):
    case = """
    name: named
    execution: {prompt: Triage it.}
    context: {add_dirs: [.], scaffold_script: seed.sh}
    graders: [{type: regex, name: r, pattern: done, target: {source: file, path: out.md}}]
    """
    files = {"case.yaml": case, "graders/a.md": "---\ntype: llm\n---\nIs kind", "log.txt": "boom"}
    (task,) = load_suite(tmp_path, {f"evals/crash/{path}": text for path, text in files.items()}).tasks
    assert (task.id, get_labels(task)) == ("triage/named", ["out.md matches /done/", "a: Is kind"])
    assert (get_input_texts(task), get_skipped_parts(task)) == ({"log.txt": "boom"}, ["set-up script seed.sh"])
    assert task.skip_reason == "set-up script seed.sh: it needs seed.sh, but it is missing"


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"eval.yaml": DOTNET_YAML.replace("pattern: crash", "pattern: '('")}, 10),
        ({"eval.yaml": WAZA_YAML, "tasks/a.yaml": WAZA_TASK_YAML.replace("#", "(")}, 6),
        (
            {"c/prompt.md": "Go", "c/graders/a.md": "---\r\ntype: regex\r\npattern: (\r\n---\r\n: ["},
            3,
        ),
    ],
)
def test_an_invalid_pattern_skips_only_its_check_and_reports_its_line(tmp_path, files, line):
    (task,) = load_suite(tmp_path, {f"{SKILL_DIRECTORY}/evals/{name}": text for name, text in files.items()}).tasks
    (reason,) = [reason for reason in task.skipped_checks if "not a valid pattern" in reason]
    assert f"line {line}:" in reason


def test_a_tool_in_yaml_may_have_a_parameter_named_on(tmp_path):
    text = """
evals:
  - prompt: Lights on.
    tools: [{name: lamp.set, parameters: {properties: {on: {type: boolean}, room: {type: string}}}}]
    assertions: [{type: tool_used, tool: lamp.set, arguments: {on: true}}]
"""
    [task] = load_suite(tmp_path, {f"{SKILL_DIRECTORY}/evals/evals.yaml": text}).tasks
    assert task.digest
    assert get_labels(task) == ['calls lamp.set with {"on": true}']
