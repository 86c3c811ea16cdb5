"""Installs skills for Claude Code: a plugin's skill through its plugin, and any other as a personal skill."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.domain.files import File
from bot.domain.skills import Plugin, Skill, SkillSet
from bot.replay.harnesses.skill_links import build_link_commands, sanitize_skill_name
from bot.sandbox.guest.paths import HOME_DIRECTORY, RUNTIME_DIRECTORY, SKILLS_DIRECTORY

# Claude Code's own state contains the skill's text, so it stays out of the home directory, which graders see.
CONFIG_DIRECTORY = f"{RUNTIME_DIRECTORY}/claude"
_SKILL_DIRECTORIES = (f"{CONFIG_DIRECTORY}/skills", f"{HOME_DIRECTORY}/.claude/skills")  # Skills name the second.
_FRONT_MATTER = re.compile(r"\A(\s*---[ \t]*\r?\n)(.*?)(?=^---)", re.DOTALL | re.MULTILINE)
# With these fields, the Skill tool rejects a skill, or runs it without the task's prompt.
_ACTIVATION_FIELDS = ("disable-model-invocation", "paths", "context")


@dataclass(frozen=True)
class Installation:
    script_lines: Sequence[str]
    plugin_directories: Sequence[str]
    replaced_files: tuple[File, ...]


def plan_installation(skills: SkillSet) -> Installation:
    script_lines = []
    replaced_files = []
    skills_by_plugin: dict[Plugin, list[Skill]] = {}
    for skill in filter(None, (skills.loaded, *skills.catalog)):
        if manifest := _rewrite_manifest(skill, is_preloaded=skill is skills.loaded):
            replaced_files.append(manifest)
        if skill.plugin:
            skills_by_plugin.setdefault(skill.plugin, []).append(skill)
            continue
        script_lines += build_link_commands(skill, get_skill_alias(skill), _SKILL_DIRECTORIES)
    replaced_files += [_build_plugin_manifest(*item) for item in skills_by_plugin.items()]
    plugin_directories = [posixpath.join(SKILLS_DIRECTORY, plugin.path) for plugin in skills_by_plugin]
    return Installation(script_lines, plugin_directories, tuple(replaced_files))


def get_skill_alias(skill: Skill) -> str:
    """Return Claude Code's name for `skill`."""
    name = sanitize_skill_name(skill.name)
    return f"{sanitize_skill_name(skill.plugin.name)}:{name}" if skill.plugin else name


def _rewrite_manifest(skill: Skill, *, is_preloaded: bool) -> File | None:
    """Return the SKILL.md of `skill` with the name of its alias, or None if the file needs no change.

    If `is_preloaded`, the task presumes that the skill is active, so its _ACTIVATION_FIELDS are removed. All other
    lines stay as written, for Claude Code to interpret.
    """
    manifest = skill.manifest_file
    match = _FRONT_MATTER.match(manifest.text) if manifest else None
    if not manifest or not match:
        return None
    front_matter = _remove_fields(match[2], _ACTIVATION_FIELDS) if is_preloaded else match[2]
    if (name := sanitize_skill_name(skill.name)) != skill.name:
        front_matter = f"name: {name}\n{_remove_fields(front_matter, ['name'])}"
    if front_matter == match[2]:
        return None
    return replace(manifest, content=f"{match[1]}{front_matter}{manifest.text[match.end() :]}".encode())


def _remove_fields(front_matter: str, keys: Sequence[str]) -> str:
    field_pattern = rf"""^["']?(?:{"|".join(keys)})["']?[ \t]*:.*\n(?:(?:[ \t\]#].*|- .*|\r)?\n)*"""
    return re.sub(field_pattern, "", front_matter, flags=re.MULTILINE)


def _build_plugin_manifest(plugin: Plugin, skills: Sequence[Skill]) -> File:
    """Return a plugin.json that lists only `skills`. The plugin's other components are not in the sandbox."""
    skill_paths = [f"./{posixpath.relpath(skill.path or '.', plugin.path or '.')}" for skill in skills]
    content = json.dumps({"name": sanitize_skill_name(plugin.name), "skills": skill_paths})
    return File(posixpath.join(plugin.path, ".claude-plugin/plugin.json"), content.encode())
