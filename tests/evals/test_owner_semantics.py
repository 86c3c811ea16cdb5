"""Checks of other tools' formats are graded as those tools grade them."""

import pytest

from bot.domain.files import File
from bot.domain.replays import Call, Transcript, UserMessage
from bot.grading import assertions
from tests.evals.sample_repositories import SKILL_DIRECTORY, get_input_texts, get_labels, grade_task, load_eval_tasks

CONVERSATION = Transcript(("Looking.", Call("bash", "{}", ""), "Which one?", UserMessage("The first.")), "Closed.")


def load_vally_task(tmp_path, *graders, files=None, **fields):
    stimulus = {"name": "one", "prompt": "Go.", "graders": graders, **fields}
    return load_eval_tasks(tmp_path, {"eval.yaml": {"stimuli": [stimulus]}, **(files or {})})[0]


def load_waza_task(tmp_path, *graders, **inputs):
    task = {"inputs": {"prompt": "Go.", **inputs}, "graders": graders}
    return load_eval_tasks(tmp_path, {"eval.yaml": {"tasks": ["tasks/*.yaml"]}, "tasks/a.yaml": task})[0]


@pytest.mark.parametrize(
    ("grader_type", "config", "text", "expected_pass"),
    [
        ("output-not-contains", {"substring": "sorry", "negate": True}, "Sorry.", False),
        ("output-not-contains", {"substring": "sorry", "negate": False}, "Sorry.", True),
        ("output-matches", {"pattern": r"\bAPI\b"}, "调用API接口", True),
        ("output-matches", {"pattern": "done$"}, "done\n", False),
        ("output-matches", {"pattern": '"{i}"'}, 'say "', False),
        ("output-matches", {"pattern": r"(?i)(?<q>a)\k<q>"}, "AA", True),
        ("output-matches", {"pattern": r"one\ntwo"}, "one\r\ntwo", False),
        ("file-matches", {"path": "*.@(ts|js)", "pattern": r"one\ntwo"}, "one\r\ntwo", True),
        ("file-contains", {"path": "*.{js,ts}", "value": "one"}, "ONE", False),
        ("file-not-exists", {"path": "[^a]*.ts", "negate": True}, "", False),
    ],
)
async def test_a_vally_grader_has_vallys_meaning(tmp_path, grader_type, config, text, expected_pass):
    task = load_vally_task(tmp_path, {"type": grader_type, "config": config})
    transcript = Transcript(answer=text, written_files=(File("b.ts", text.encode()),))
    assert await grade_task(task, transcript) == [expected_pass]


async def test_a_javascript_pattern_that_backtracks_is_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(assertions, "PATTERN_TIMEOUT_SECONDS", 0.05)
    task = load_vally_task(tmp_path, {"type": "output-not-matches", "config": {"pattern": "^(a|aa)+$"}})
    assert await grade_task(task, Transcript(answer="a" * 100 + "!")) == [None]


async def test_vally_graders_examine_their_turn(tmp_path):
    which = {"substring": "which"}
    task = load_vally_task(
        tmp_path,
        {"type": "output-contains", "config": which},
        {"type": "output-contains", "config": which, "turn": 0},
        {"type": "transcript-contains", "config": {"substring": "looking"}},
        {"type": "tool-calls", "config": {"required": ["bash"]}, "turn": 1},
        {"type": "file-exists", "config": {"path": "a"}, "turn": 0},
        turns=["Go.", "The first."],
        environment={"commands": ["mkdir out"]},
    )
    assert (task.follow_ups, task.setup_commands) == (("The first.",), ("mkdir out",))
    assert await grade_task(task, CONVERSATION) == [False, True, True, False]
    assert task.skipped_checks == ("a exists: Referee examines the workspace only after the last turn",)


def test_vally_assets_and_graders_are_not_inputs(tmp_path):
    entries = [{"src": "key.txt", "dest": "key.txt", "dest_root": "assets"}, {"src": "graders/a.sh", "dest": "a.sh"}]
    task = load_vally_task(
        tmp_path,
        {"type": "run-command", "config": {"command": "bash", "args": ["a.sh"]}},
        files={"key.txt": "42", "graders/a.sh": "true"},
        environment={"files": entries},
    )
    assert (task.files, task.skip_reason, task.assertions[0].files) == ((), "", (File("a.sh", b"true"),))


def test_dotnets_expect_activation_false_only_waives_the_requirement(tmp_path):
    scenario = {"prompt": "Go.", "expect_activation": False, "rubric": ["Migrates"]}
    (task,) = load_eval_tasks(tmp_path, {"eval.yaml": {"scenarios": [scenario]}})
    assert (task.is_trigger, get_labels(task)) == (False, ["Migrates"])


async def test_waza_graders_have_wazas_meaning(tmp_path):
    task = load_waza_task(
        tmp_path,
        {"type": "file", "config": {"must_exist": ["out"]}},
        {"type": "text", "config": {"contains": ["looking"], "regex_match": [r"\Qa.b\E", "done$"]}},
        {"type": "prompt", "name": "tone"},
    )
    transcript = Transcript(("Looking at a.b",), "done\n", written_files=(File("out/a", b""),))
    assert await grade_task(task, transcript) == [True, True, True, False]
    assert task.skipped_checks == ("prompt grader tone: it has no prompt and no rubric",)


async def test_waza_grades_only_the_last_turn(tmp_path):
    grader = {"type": "text", "config": {"contains": ["looking", "closed"]}}
    task = load_waza_task(tmp_path, grader, follow_up_prompts=["The first."])
    assert await grade_task(task, CONVERSATION) == [False, True]


async def test_a_plugins_file_exists_counts_only_created_files(tmp_path):
    graders = [{"type": "file_exists", "path": pattern} for pattern in ("data/*.csv", "*.md")]
    graders.append({"type": "regex", "pattern": r"[\u{1F300}-\u{1FAFF}]", "flags": "u"})
    case = {"prompt": "Go.", "context": {"add_dirs": ["data"]}, "graders": graders}
    (task,) = load_eval_tasks(tmp_path, {"c/case.yaml": case, "c/data/a.csv": "1"})
    transcript = Transcript(answer="🎉", written_files=(File("data/a.csv", b"2"), File("b.md", b"")))
    assert await grade_task(task, transcript) == [False, True, True]


def test_a_setup_script_that_uses_its_directory_gets_a_copy_without_the_graders(tmp_path):
    files = {
        "c/case.yaml": {"prompt": "Go.", "context": {"scaffold_script": "seed.sh"}},
        "c/graders/a.md": "---\ntype: llm\n---\nIs kind",
        "c/seed.sh": 'cp "$(dirname "$0")/../fixtures/app.py" .',
        "fixtures/app.py": "pass",
    }
    (task,) = load_eval_tasks(tmp_path, files)
    assert list(get_input_texts(task)) == ["/tmp/eval-setup/c/seed.sh", "/tmp/eval-setup/fixtures/app.py"]
    assert task.setup_commands[0].startswith("bash /tmp/eval-setup/c/seed.sh;")


async def test_promptfoo_tests_are_rendered_without_the_skills_text(tmp_path):
    checks = [
        {"type": "icontains-any", "value": "x, {{label}}"},
        {"type": "not-contains-all", "value": ["BUG", "absent"]},
        {"type": "equals", "value": "BUG"},
        {"type": "not-regex", "value": "BUG$"},
        {"type": "contains", "value": "x", "weight": 0},
        {"type": "javascript", "value": "true"},
    ]
    config = {
        "prompts": ["{{skill}}\n\nLabel {{ item }}.", "Label {{item}}."],
        "defaultTest": {"vars": {"skill": "file://../SKILL.md", "label": "bug"}},
        "tests": [{"vars": {"item": ["#1", "#2"]}, "assert": checks}, "file://more.csv"],
    }
    files = {"promptfooconfig.yaml": config, "more.csv": "item,__expected\nthree,starts-with: BU\n"}
    first_task, *_, last_task = tasks = load_eval_tasks(tmp_path, files)
    assert [task.prompt for task in tasks] == ["Label #1.", "Label #2.", "Label three."]
    assert await grade_task(first_task, Transcript(answer="BUG\n")) == [True, True, False, True]
    assert await grade_task(last_task, Transcript(answer="BUG\n")) == [True]
    assert [reason.partition(":")[0] for reason in first_task.skipped_checks] == ["contains", "javascript"]


async def test_skill_up_cases_have_skill_ups_meaning(tmp_path):
    judge = {
        "type": "rule_based",
        "success": [{"turn_response_contains": {"turn": 1, "contains_any": ["Which"]}}, {"exit_code": 0}],
        "failure": [{"output_matches": {"any": [r"^Closed\.$", "x"]}}, {"output_contains": {"all": ["Closed", "x"]}}],
    }
    case = {
        "input": {"turns": [{"role": "user", "content": "Go."}, {"role": "user", "content": "The first."}]},
        "context": {"files": {"a.txt": "1"}, "git": {"init": True}},
        "expect": {"must_contain": ["closed"]},
        "judge": judge,
    }
    config = {"cases": {"files": ["evals/cases/a.yaml"], "defaults": {"expect": {"must_not_contain": ["Which"]}}}}
    (task,) = load_eval_tasks(tmp_path, {"eval.yaml": config, "cases/a.yaml": case})
    assert (task.source_path, get_input_texts(task)) == (f"{SKILL_DIRECTORY}/evals/cases/a.yaml", {"a.txt": "1"})
    assert (task.setup_commands, task.skipped_checks) == (("git init -q",), ())
    assert await grade_task(task, CONVERSATION) == [True, False, True, False, True]


def test_skillgrade_imports_datasets_and_turns_are_expanded(tmp_path):
    grader = {"type": "llm_rubric", "rubric": "rubric.md"}
    tasks = [
        {"$import": "more/*.yaml"},
        {"name": "row", "dataset": "rows.jsonl", "instruction": "Label {{item}}.", "graders": [grader]},
    ]
    files = {
        "eval.yaml": {"version": "1", "tasks": tasks},
        "more/a.yaml": {
            "name": "chat",
            "turns": [{"instruction": "Plan.", "graders": [grader]}, {"instruction": "Do."}],
        },
        "rows.jsonl": '{"item": "one"}\n',
        "rubric.md": "Is kind",
    }
    assert [(task.id, task.prompt, task.follow_ups, get_labels(task)) for task in load_eval_tasks(tmp_path, files)] == [
        ("triage/chat", "Plan.", ("Do.",), ["turn 1: Is kind"]),
        ("triage/row/0", "Label one.", (), ["Is kind"]),
    ]
