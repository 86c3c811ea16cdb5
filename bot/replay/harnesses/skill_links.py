"""Links a skill into the directories in which an agent looks for personal skills."""

import re
import shlex
from collections.abc import Sequence

from bot.domain.skills import Skill
from bot.replay.prompts import get_skill_directory


def sanitize_skill_name(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name, flags=re.ASCII)[:64] or "skill"


def build_link_commands(skill: Skill, alias: str, directories: Sequence[str]) -> list[str]:
    """Return the shell commands that create a symlink named `alias` to `skill` in each of `directories`."""
    target = shlex.quote(get_skill_directory(skill))
    return [f"mkdir -p {directory} && ln -sfn {target} {directory}/{alias}" for directory in directories]
