"""Installs skills for Codex as personal skills, and finds them in its requests."""

import re
from collections.abc import Mapping, Sequence

from bot.domain.skills import Skill
from bot.replay.harnesses.skill_links import build_link_commands, sanitize_skill_name
from bot.replay.prompts import get_skill_directory
from bot.sandbox.guest.paths import HOME_DIRECTORY, RUNTIME_DIRECTORY, SKILLS_DIRECTORY

# Codex's own state contains the skill's text, so it stays out of the home directory, which graders see.
CONFIG_DIRECTORY = f"{RUNTIME_DIRECTORY}/codex"
# Codex lists a skill under the first of these. Skills name the others.
_SKILL_DIRECTORIES = (
    f"{CONFIG_DIRECTORY}/skills",
    f"{HOME_DIRECTORY}/.agents/skills",
    f"{HOME_DIRECTORY}/.codex/skills",
)
SKILL_PATH_PREFIXES = tuple(f"{directory}/" for directory in (SKILLS_DIRECTORY, *_SKILL_DIRECTORIES))


def assign_aliases(skills: Sequence[Skill]) -> Mapping[str, Skill]:
    """Return `skills`, keyed by a unique directory name."""
    skill_by_alias: dict[str, Skill] = {}
    for skill in skills:
        alias = sanitize_skill_name(skill.name)
        while alias in skill_by_alias:
            alias += "_"
        skill_by_alias[alias] = skill
    return skill_by_alias


def build_installation_commands(skill_by_alias: Mapping[str, Skill]) -> list[str]:
    commands = [f"mkdir -p {CONFIG_DIRECTORY}"]
    for alias, skill in skill_by_alias.items():
        commands += build_link_commands(skill, alias, _SKILL_DIRECTORIES)
    return commands


def list_manifest_paths(alias: str, skill: Skill) -> list[str]:
    """Return each sandbox path of the SKILL.md of `skill`."""
    directories = [*(f"{directory}/{alias}" for directory in _SKILL_DIRECTORIES), get_skill_directory(skill)]
    return [f"{directory}/SKILL.md" for directory in directories]


def build_mention(alias: str) -> str:
    """Return the prompt text that makes Codex load a skill. A mention by path works whatever the skill's name is."""
    return f"[${alias}]({_SKILL_DIRECTORIES[0]}/{alias}/SKILL.md)"


def is_skill_injected(skill: Skill, texts: Sequence[str]) -> bool:
    """Return whether one of `texts` is the message in which Codex gives the model the whole body of `skill`."""
    path = re.escape(f"{get_skill_directory(skill)}/SKILL.md")
    header = re.compile(rf"<skill>\n<name>.*</name>\n<path>{path}</path>")
    body = "".join(skill.body.split())  # Line endings may differ.
    return any(header.match(text) and body in "".join(text.split()) for text in texts)


def is_skill_described(alias: str, texts: Sequence[str]) -> bool:
    """Return whether the catalog in `texts` lists the skill `alias` with a description."""
    entry = re.compile(rf"^- .+?: .+ \(file: \S*/{re.escape(alias)}/SKILL\.md\)$", re.MULTILINE)
    return any(entry.search(text) for text in texts)
