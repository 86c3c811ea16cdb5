import json
import subprocess
import sys

from tests.support.git_repository import Repository
from tests.support.review_fixture import EVALS_PATH, SKILL_RULES, build_receipts_skill, build_skill_edit, build_task


def test_help_imports_no_third_party_package():
    code = "import sys; before = set(sys.modules); import handlers.cli; print(*set(sys.modules) - before)"
    module_names = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {name.partition(".")[0] for name in module_names} - sys.stdlib_module_names == {"handlers"}


def test_tasks_lists_what_was_found_and_what_was_skipped(run_referee, tmp_path):
    repository = Repository(
        tmp_path / "repository", build_receipts_skill(tasks=[build_task("lunch", "VAT", {"type": "telepathy"})])
    )
    [skill] = json.loads(run_referee(repository.path, "tasks", "--format", "json", model=None).stdout)["skills"]
    [lunch] = skill["tasks"]
    assert (skill["name"], skill["path"]) == ("receipts", "skills/receipts")
    assert (lunch["id"], lunch["prompt"], len(lunch["checks"])) == ("receipts/lunch", "File my lunch receipt.", 1)
    text = run_referee(repository.path, "tasks", model=None).stdout
    assert "telepathy" in text and text.endswith("1 skill, 1 task, 1 skipped\n")


def test_tasks_exits_2_on_an_unreadable_file(run_referee, tmp_path):
    result = run_referee(
        Repository(tmp_path / "repository", build_receipts_skill() | {EVALS_PATH: "{\n,"}).path, "tasks"
    )
    assert (result.returncode, f"{EVALS_PATH}, line 2" in result.stderr) == (2, True)


def test_draft_writes_tasks_that_can_be_read_and_never_overwrites(run_referee, tmp_path):
    repository = Repository(tmp_path / "repository", build_skill_edit(SKILL_RULES))
    assert run_referee(repository.path, "draft").returncode == 0
    [skill] = json.loads(run_referee(repository.path, "tasks", "--format", "json").stdout)["skills"]
    assert any("VAT" in check["label"] for task in skill["tasks"] for check in task["checks"])
    repository.write_files({EVALS_PATH: {"evals": []}})
    assert "skipped, as it has" in run_referee(repository.path, "draft").stdout
    assert json.loads((repository.path / EVALS_PATH).read_text()) == {"evals": []}


def test_draft_counts_the_skipped_skills_in_one_line(run_referee, tmp_path):
    files = {}
    for name in ("one", "two", "three"):
        files[f"skills/{name}/SKILL.md"] = f"---\nname: {name}\ndescription: Helps.\n---\nHelp."
        files[f"skills/{name}/evals/evals.json"] = {"evals": [{"prompt": "Go."}]}
    [line] = run_referee(Repository(tmp_path / "repository", files).path, "draft").stdout.splitlines()
    assert line.startswith("3 skills skipped")


def test_calibrate_distinguishes_stable_noisy_and_always_failing_checks(run_referee, tmp_path):
    files = build_receipts_skill('Say "Total".\nSometimes say "VAT".\n', [build_task("lunch", "Total", "VAT", "Tip")])
    result = run_referee(
        Repository(tmp_path / "repository", files).path, "calibrate", "--runs", "12", "--format", "json"
    )
    [skill] = json.loads(result.stdout)["skills"]
    total, vat, tip, _finished = skill["checks"]
    assert (total["passed"], total["flip_rate"], total["never_passes"]) == (12, 0, False)
    assert (vat["flip_rate"] > 0.3, tip["never_passes"]) == (True, True)
    assert skill["review"]["replays"] > 2 and skill["review"]["tokens"] > 0


def test_certify_accepts_a_deterministic_judge_and_rejects_a_random_script(run_referee, tmp_path):
    random_assertion = {"type": "command_succeeds", "command": "[ $(( RANDOM % 2 )) = 0 ]"}
    repository = Repository(
        tmp_path / "judge", build_receipts_skill(tasks=[build_task("lunch") | {"assertions": ['Says "VAT"']}])
    )
    result = run_referee(repository.path, "certify", "--format", "json")
    [certificate] = json.loads(result.stdout)["certificates"]
    assert (result.returncode, certificate["standing"], certificate["gradings"]) == (0, "certified", 12)
    result = run_referee(
        Repository(
            tmp_path / "script", build_receipts_skill(tasks=[build_task(name, random_assertion) for name in "abcd"])
        ).path,
        "certify",
    )
    assert (result.returncode, "grader_nondeterministic" in result.stdout) == (1, True)


def test_an_unknown_skill_name_exits_2(run_referee, tmp_path):
    result = run_referee(
        Repository(tmp_path / "repository", build_receipts_skill()).path, "calibrate", "--skill", "recipes"
    )
    assert (result.returncode, "no skill recipes" in result.stderr) == (2, True)


def test_doctor_checks_every_component_even_after_a_failure(run_referee, tmp_path):
    passing_result = run_referee(tmp_path, "doctor")
    assert (passing_result.returncode, passing_result.stdout.count("[ok]")) == (0, 5)
    failing_result = run_referee(tmp_path, "doctor", model=None, database_url="nonsense://user:hunter2@/")
    failed_components = [line.split(":")[0] for line in failing_result.stdout.splitlines() if "FAILED" in line]
    assert (failing_result.returncode, failed_components) == (2, ["[FAILED] database", "[FAILED] model"])
    assert "hunter2" not in failing_result.stdout + failing_result.stderr


def test_calibrate_reports_each_of_two_skills_with_one_name(run_referee, tmp_path):
    files = build_receipts_skill() | {f"other/{path}": content for path, content in build_receipts_skill().items()}
    result = run_referee(
        Repository(tmp_path / "repository", files).path, "calibrate", "--runs", "2", "--format", "json"
    )
    first_task_ids = [skill["checks"][0]["task"] for skill in json.loads(result.stdout)["skills"]]
    assert first_task_ids == ["other/skills/receipts/lunch", "skills/receipts/lunch"]
