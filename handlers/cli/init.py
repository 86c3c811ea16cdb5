"""`referee init`: write the workflow that runs the Action."""

import json
import re
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from bot.config import STATIC_ONLY_MODEL, load_config
from bot.domain.errors import RefereeError
from bot.git.command import Git
from bot.git.revisions import open_checkout
from bot.llm.providers import SPEC_BY_PROVIDER
from handlers.cli.output import print_line

WORKFLOW_PATH = ".github/workflows/skill-referee.yml"
DEFAULT_MODEL = "anthropic:claude-haiku-4-5"
SECRET_NAME = "REFEREE_MODEL_API_KEY"
PLACEHOLDER_OWNER = "YOUR_OWNER"
_ACTION_REFERENCE_PATTERN = re.compile(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", re.ASCII)
_MODEL_PATTERN = re.compile(r"\w[\w.:/@+-]*", re.ASCII)
_GITHUB_URL_PATTERN = re.compile(r"[/@]github\.com[:/](?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/?$", re.ASCII)


def run_command(path: Path, model: str | None, action_reference: str | None, force: bool) -> int:
    git = open_checkout(path)
    model = model or load_config().model or DEFAULT_MODEL
    if not _MODEL_PATTERN.fullmatch(model):
        raise RefereeError(f"--model: expected PROVIDER:NAME or {STATIC_ONLY_MODEL}, got {model!r}.")
    known_reference = action_reference or _find_installed_source()
    reference = known_reference or _build_own_copy_reference(git)
    if not _ACTION_REFERENCE_PATTERN.fullmatch(reference):
        raise RefereeError(f"--uses: expected OWNER/NAME@REF, got {reference!r}.")
    inputs = _build_inputs(model)
    workflow = _render_workflow(reference, inputs)
    workflow_path = git.directory / WORKFLOW_PATH
    if not force and workflow_path.exists() and workflow_path.read_text("utf-8-sig", "replace") != workflow:
        raise RefereeError(f"{WORKFLOW_PATH} exists and has other content. Pass --force to replace it.")
    workflow_path.parent.mkdir(parents=True, exist_ok=True)
    workflow_path.write_text(workflow, encoding="utf-8")
    print_line(f"Wrote {WORKFLOW_PATH}. Next:")
    for number, step in enumerate(_list_next_steps(inputs, None if known_reference else reference), start=1):
        print_line(f"{number}. {step}", indent=1)
    return 0


def _build_inputs(model: str) -> dict[str, str]:
    """Return the Action's inputs, as YAML scalars."""
    inputs = {"model": json.dumps(model)}
    if model.lower() == STATIC_ONLY_MODEL:
        return inputs
    inputs["api-key"] = f"${{{{ secrets.{SECRET_NAME} }}}}"
    spec = SPEC_BY_PROVIDER.get(model.partition(":")[0]) if ":" in model else None
    if spec is None or spec.requires_url:
        inputs["base-url"] = "${{ secrets.REFEREE_MODEL_BASE_URL }}"
    if spec and spec.extra:
        inputs["extras"] = spec.extra.name
    return inputs


def _render_workflow(reference: str, inputs: dict[str, str]) -> str:
    template = files("handlers").joinpath("templates/workflow.yml").read_text(encoding="utf-8")
    lines = [f"      - uses: {reference}", "        with:"]
    lines += [f"          {name}: {value}" for name, value in inputs.items()]
    return template + "\n".join(lines) + "\n"


def _find_installed_source() -> str | None:
    """Return OWNER/NAME@COMMIT if this package was installed from GitHub, or from a clone of a GitHub repository."""
    origin = json.loads(distribution("skill-referee").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if "dir_info" in origin and (Path.from_uri(url) / ".git").exists():
        git = Git(Path.from_uri(url))
        url = git.try_read_output("remote", "get-url", "origin") or ""
        commit = git.try_read_output("merge-base", "HEAD", "origin/HEAD")  # the newest commit that GitHub has
    match = _GITHUB_URL_PATTERN.search(url)
    return f"{match['owner']}/{match['name']}@{commit}" if match and commit else None


def _build_own_copy_reference(git: Git) -> str:
    """Name a repository of the user's own account. The Action receives secrets, so no other owner is guessed."""
    match = _GITHUB_URL_PATTERN.search(git.try_read_output("remote", "get-url", "origin") or "")
    return f"{match['owner'] if match else PLACEHOLDER_OWNER}/skill-referee@main"


def _list_next_steps(inputs: dict[str, str], assumed_reference: str | None) -> list[str]:
    steps = []
    if assumed_reference:
        steps.append(f"Check `uses: {assumed_reference}`: it must name a copy of Skill Referee on GitHub (--uses).")
    if "api-key" in inputs:
        steps.append(f"Store the model's key: gh secret set {SECRET_NAME}")
    if "base-url" in inputs:
        steps.append("Store the model's URL: gh secret set REFEREE_MODEL_BASE_URL")
    return [
        *steps,
        "In a public repository, allow the event pull_request_target for this workflow in an Actions policy.",
        "Merge the workflow into the default branch, from which it runs.",
        'Require the check "Skill Referee" in a ruleset. The job itself passes whatever the verdict is.',
    ]
