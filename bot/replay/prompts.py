"""The prompt text that the harnesses share."""

import posixpath
from collections.abc import Sequence

from bot.domain.files import File
from bot.domain.skills import Skill
from bot.domain.tasks import Task
from bot.sandbox.guest.paths import SKILLS_DIRECTORY, WORKSPACE_DIRECTORY, is_workspace_relative

MAX_LISTED_FILES = 50
MAX_CATALOG_DESCRIPTION_LENGTH = 1_536  # Claude Code's limit for `description` and `when_to_use` together.


def get_skill_directory(skill: Skill) -> str:
    """Return the absolute path of `skill` inside the sandbox."""
    return posixpath.join(SKILLS_DIRECTORY, skill.path).rstrip("/")


def get_catalog_description(skill: Skill) -> str:
    """Return the part of `skill.description` that a catalog shows."""
    if len(skill.description) <= MAX_CATALOG_DESCRIPTION_LENGTH:
        return skill.description
    return f"{skill.description[: MAX_CATALOG_DESCRIPTION_LENGTH - 1]}…"


def build_skill_prompt(skill: Skill, text: str) -> str:
    return f'<skill name="{skill.name}" folder="{get_skill_directory(skill)}">\n{text}\n</skill>'


def build_context_prompt(skill_files: Sequence[File]) -> str:
    return "\n".join(f'<file path="{SKILLS_DIRECTORY}/{file.path}">\n{file.text}\n</file>' for file in skill_files)


def build_task_prompt(task: Task) -> str:
    """Return `task.prompt`, followed by the paths of up to MAX_LISTED_FILES input files in /workspace.

    Files in the home directory and in /tmp are not listed: a skill has to lead the agent to them.
    """
    paths = [file.path for file in task.files if is_workspace_relative(file.path)]
    if not paths:
        return task.prompt
    if len(paths) > MAX_LISTED_FILES:
        paths[MAX_LISTED_FILES:] = ["..."]
    return f"{task.prompt}\n\nFiles in {WORKSPACE_DIRECTORY}: {', '.join(paths)}"
