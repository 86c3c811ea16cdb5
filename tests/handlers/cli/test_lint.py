import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from handlers.cli import main
from tests.support.git_repository import Repository
from tests.support.static_checks import SKILL_PATH, build_skill

PROJECT_ROOT = Path(__file__).parents[3]
BROKEN_LINK = build_skill("See [rules](references/absent.md).\n")


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository", build_skill())


@pytest.mark.parametrize("output_format", ["text", "markdown", "json", "sarif"])
def test_every_format_has_the_cause_and_the_remedy(repository, capsys, output_format):
    repository.write_files(BROKEN_LINK)
    assert main(["lint", str(repository.path), "--format", output_format]) == 3
    output = " ".join(capsys.readouterr().out.split())
    assert "references/absent" in output and "Correct the path" in output


def test_sarif_locates_each_finding(repository, capsys):
    repository.write_files(BROKEN_LINK)
    main(["lint", str(repository.path), "--format", "sarif"])
    (run,) = json.loads(capsys.readouterr().out)["runs"]
    (result,) = run["results"]
    assert (result["ruleId"], result["level"]) == (run["tool"]["driver"]["rules"][0]["id"], "warning")
    location = result["locations"][0]["physicalLocation"]
    assert (location["artifactLocation"]["uri"], location["region"]["startLine"]) == (SKILL_PATH, 5)


@pytest.mark.parametrize(("files", "exit_status"), [(build_skill("New.\n"), 0), ({SKILL_PATH: "New.\n"}, 1)])
def test_pre_commit_hook_checks_the_staged_change(repository, monkeypatch, files, exit_status):
    (hook,) = yaml.safe_load((PROJECT_ROOT / ".pre-commit-hooks.yaml").read_text())
    repository.write_files(files)
    repository.run_git("add", "--all")
    monkeypatch.chdir(repository.path)
    assert main([*shlex.split(hook["entry"])[1:], *hook["args"]]) == exit_status


def test_lint_imports_no_database_model_client_or_sandbox(repository):
    repository.write_files(BROKEN_LINK)
    code = "import sys; from handlers.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "lint", str(repository.path)]
    modules = set(subprocess.check_output(command, cwd=PROJECT_ROOT, text=True).split())
    assert "bot.lint.differential" in modules
    assert modules.isdisjoint({"sqlalchemy", "pydantic_ai", "bot.storage", "bot.llm", "bot.sandbox", "bot.replay"})
