"""Rename detection: matching the skills of two trees."""

from collections.abc import Mapping, Sequence

from bot.domain.errors import UnreadableError
from bot.planning.similarity import compute_dice_coefficient, match_by_similarity
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path
from bot.skills.version import load_manifest_only

MIN_RENAME_SIMILARITY = 0.5  # the default of git's rename detection
MAX_COMPARISONS = 250_000  # above this, skills are matched by name only


def match_renamed_skills(old_index: SkillIndex, new_index: SkillIndex) -> Mapping[str, str]:
    """Map each skill directory of `old_index` to its directory in `new_index`. A removed skill has no entry.

    Skills are matched by directory, then by name, then by the words of SKILL.md.
    """
    old_names = old_index.name_by_directory
    new_names = new_index.name_by_directory
    matches = {directory: directory for directory in old_names if directory in new_names}
    removed_directories = [directory for directory in old_names if directory not in matches]
    added_directories = [directory for directory in new_names if directory not in matches]
    if not removed_directories or not added_directories:
        return matches

    if len(removed_directories) * len(added_directories) > MAX_COMPARISONS:
        added_directory_by_name = {new_names[directory]: directory for directory in added_directories}
        for directory in removed_directories:
            if old_names[directory] in added_directory_by_name:
                matches[directory] = added_directory_by_name.pop(old_names[directory])
        return matches

    old_words = _load_manifest_words(old_index, removed_directories)
    new_words = _load_manifest_words(new_index, added_directories)

    def compute_similarity(old_directory: str, new_directory: str) -> float:
        has_same_name = old_names[old_directory] == new_names[new_directory]
        return has_same_name + compute_dice_coefficient(old_words[old_directory], new_words[new_directory])

    renames = match_by_similarity(removed_directories, added_directories, compute_similarity, MIN_RENAME_SIMILARITY)
    for removed_index, added_index in renames.items():
        matches[removed_directories[removed_index]] = added_directories[added_index]
    return matches


def _load_manifest_words(index: SkillIndex, directories: Sequence[str]) -> dict[str, set[str]]:
    index.tree.prefetch_files(map(get_manifest_path, directories))
    words_by_directory: dict[str, set[str]] = {}
    for directory in directories:
        try:
            manifest = load_manifest_only(index, directory).manifest
            words_by_directory[directory] = set(f"{manifest.description} {manifest.body}".split())
        except UnreadableError:
            words_by_directory[directory] = set()
    return words_by_directory
