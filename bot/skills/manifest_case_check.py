"""Detection of manifests whose file name has the wrong case, such as `skill.md`.

Agents load them on case-insensitive file systems, as on macOS, and skip them on Linux.
"""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.domain.errors import UnreadableError
from bot.git.tree import is_in_directory
from bot.parsing.documents import parse_front_matter
from bot.skills.index import SkillIndex


@dataclass(frozen=True)
class MiscasedSkill:
    manifest_path: str
    changed_blobs: tuple[tuple[str, str | None], ...]  # (path, blob ID in the head) of each changed file


def find_changed_miscased_skills(head_index: SkillIndex, changed_paths: Sequence[str]) -> Iterator[MiscasedSkill]:
    """Yield each skill of `head_index` that has a miscased manifest and contains one of `changed_paths`."""
    for manifest_path in head_index.miscased_manifest_paths:
        directory = posixpath.dirname(manifest_path)
        skill_paths = [
            path for path in changed_paths if path == manifest_path or (directory and is_in_directory(path, directory))
        ]
        if skill_paths and not head_index.find_owner(manifest_path) and _is_manifest(head_index, manifest_path):
            changed_blobs = tuple((path, head_index.tree.get_blob_id(path)) for path in skill_paths)
            yield MiscasedSkill(manifest_path, changed_blobs)


def _is_manifest(index: SkillIndex, path: str) -> bool:
    """Return whether `path` has a skill's front matter. A documentation page can have the same file name."""
    try:
        fields, _ = parse_front_matter(path, index.tree.read_file(path).content)
    except UnreadableError:
        return False
    return fields.keys() >= {"name", "description"} and not index.evals.is_eval_file(path)
