"""The evidence that the removal of a skill was not intended, or is incomplete."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from bot.domain.errors import UnreadableError
from bot.planning.instruction_files import is_excluded_path
from bot.planning.skill_change import SkillChange
from bot.planning.skill_mentions import mentions_skill
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path
from bot.skills.references import is_markdown_path
from bot.skills.version import is_project_document
from bot.text.phrases import format_list

_AGENT_INSTRUCTION_PATH = re.compile(r"(?:^|/)(?:(?:AGENTS|CLAUDE)|(?:agents|commands)/[^/]+)\.md$")
_EXAMPLE = re.compile(r"\b(?:e\.g\.|for example|such as)[^)\n]*", re.IGNORECASE)


def find_removal_risks(
    skill: SkillChange, parent_index: SkillIndex, head_index: SkillIndex, added_labels: Sequence[str]
) -> Iterator[str]:
    """Yield a sentence for each reason to hold the removal of `skill`. `added_labels` names the added skills."""
    directory = skill.parent.directory
    assert directory is not None
    other_paths = set(parent_index.list_owned_paths(directory)) - {get_manifest_path(directory)}
    remaining_paths = head_index.tree.list_entries(directory) if directory else other_paths
    leftover_paths = [path for path in remaining_paths if not head_index.find_owner(path)]
    if leftover_paths and all(map(head_index.tree.has_file, other_paths)):
        yield "Only its SKILL.md is gone, and its directory remains."
    if referring_paths := _find_referring_paths(skill, parent_index.name_by_directory[directory], head_index):
        yield f"It is still named in {format_list(referring_paths)}."
    if skill.suite_diff.base_tasks and added_labels:
        yield f"The pull request also adds {format_list(added_labels)}, which those tasks do not test."


def _find_referring_paths(skill: SkillChange, name: str, head_index: SkillIndex) -> Sequence[str]:
    """Return the head's Markdown instructions that name `skill`. If a skill still has `name`, only a path counts."""
    is_name_in_use = name in head_index.name_by_directory.values()
    paths = []
    for path in filter(is_markdown_path, head_index.tree.paths):
        if not head_index.find_owner(path) and not _AGENT_INSTRUCTION_PATH.search(path):
            continue
        is_instruction = not is_project_document(path) and not head_index.evals.is_eval_file(path)
        if is_instruction and not is_excluded_path(path, skill.settings.excluded_paths):
            paths.append(path)
    head_index.tree.prefetch_files(paths)

    directory_path = re.compile(rf"(?<![\w.-])(?<![\w-]/){re.escape(skill.parent.directory or '')}/")
    referring_paths = []
    for path in paths:
        with suppress(UnreadableError):
            text = _EXAMPLE.sub("", head_index.tree.read_file(path).text)
            has_path = bool(skill.parent.directory) and bool(directory_path.search(text))
            if has_path or (not is_name_in_use and mentions_skill(text, name)):
                referring_paths.append(path)
    return referring_paths
