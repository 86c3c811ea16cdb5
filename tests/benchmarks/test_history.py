import json
import subprocess
import sys

from tests.support.git_repository import Repository, build_skill_md

PROMPT = "Total the lunch receipts of the sales team"


def test_merged_commits_are_counted_by_verdict_and_cause(tmp_path):
    evals = json.dumps({"evals": [{"prompt": PROMPT, "assertions": ["Gives a total"]}]})
    description = "Total the lunch receipts of a team."
    skill = build_skill_md("a", "Round to 2 digits.\n", description)
    repository = Repository(tmp_path / "skills", {"a/SKILL.md": skill, "a/evals/evals.json": evals})
    for files in (
        {"a/SKILL.md": build_skill_md("a", "Round to 3 digits.\n", description)},
        {"b/SKILL.md": build_skill_md("b", "Add them.\n", PROMPT)},  # The fake must not route the prompt of `a` here.
        {"a/SKILL.md": "No front matter.\n"},
    ):
        repository.commit_files(files)
    command = [sys.executable, "-m", "benchmarks.history", tmp_path / "skills"]
    output = subprocess.check_output(command, text=True)
    assert "3 commits, with a fake model" in output
    assert "Block: 1 (33.3%)\nStopped by a static finding: 1 (33.3%)\nStopped by another rule: 0 " in output
    assert "(1 of 1 change tested)" in output
