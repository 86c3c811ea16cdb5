"""Finds the skills that a pull request affects, and reads each in the base, the parent and the head."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from bot.domain.settings import Settings
from bot.git.revisions import Revisions
from bot.planning.instruction_files import is_excluded_path
from bot.planning.neighbors import SimilarityIndex, find_named_skills
from bot.planning.renames import match_renamed_skills
from bot.planning.skill_change import SkillChange, read_snapshot
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path
from bot.skills.reference_cache import ReferenceCache
from bot.skills.version import MAX_SKILL_FILES

type _DirectoryPair = tuple[str | None, str | None]  # in the parent and in the head


class SkillChangeReader:
    """Matches the parent's skills with those of the head and the base, and reads their snapshots."""

    def __init__(self, revisions: Revisions, reference_cache: ReferenceCache, settings: Settings) -> None:
        self._settings = settings
        self._revisions = revisions
        self._reference_cache = reference_cache
        self._index_by_commit: dict[str, SkillIndex] = {}
        self.parent_index = self._get_index(revisions.parent)
        self.head_index = self._get_index(revisions.head)
        self._parent_to_head = match_renamed_skills(self.parent_index, self.head_index)

    def read_affected_skills(self) -> tuple[SkillChange, ...]:
        """Read the skills that were added, removed or moved, or that a changed path may affect, unless excluded."""
        directory_pairs = [pair for pair in self._affected_directory_pairs if not self._is_excluded(*pair)]
        base_directories = [self._find_base_directory(*pair) for pair in directory_pairs]
        self._prefetch_skills(self._revisions.parent, [parent for parent, _ in directory_pairs])
        self._prefetch_skills(self._revisions.head, [head for _, head in directory_pairs])
        self._prefetch_skills(self._revisions.base, base_directories)
        return tuple(self._read_skill_change(parent, head) for parent, head in directory_pairs)

    def list_excluded_labels(self) -> tuple[str, ...]:
        """Return the labels of the affected skills that the settings exclude."""
        return tuple(self._get_label(*pair) for pair in self._affected_directory_pairs if self._is_excluded(*pair))

    def affects_other_base_skills(self) -> bool:
        """Return whether a changed path affects a skill only through what the base has added since the parent."""
        if self._revisions.base == self._revisions.parent:
            return False
        known_directories = {self._find_base_directory(*pair) for pair in self._affected_directory_pairs}
        return not known_directories.issuperset(self._base_index.find_affected_skills(self._revisions.changed_paths))

    @cached_property
    def _affected_directory_pairs(self) -> Sequence[_DirectoryPair]:
        affected_in_parent = self.parent_index.find_affected_skills(self._revisions.changed_paths)
        affected_in_head = self.head_index.find_affected_skills(self._revisions.changed_paths)
        added_directories = self.head_index.name_by_directory.keys() - self._parent_to_head.values()

        directory_pairs: list[_DirectoryPair] = [(None, added) for added in sorted(added_directories)]
        for parent_directory in self.parent_index.name_by_directory:
            head_directory = self._parent_to_head.get(parent_directory)
            if (
                parent_directory in affected_in_parent
                or head_directory in affected_in_head
                or head_directory != parent_directory
                or self._has_reassigned_evals(parent_directory)
            ):
                directory_pairs.append((parent_directory, head_directory))
        return directory_pairs

    def read_neighbors(self, skill: SkillChange) -> tuple[SkillChange, ...]:
        """Read the skills that the text of `skill` names, and those with the most similar descriptions."""
        head_to_parent = {head: parent for parent, head in self._parent_to_head.items()}
        name_by_candidate = {
            directory: name
            for directory, name in self.head_index.name_by_directory.items()
            if directory != skill.head.directory and not self._is_excluded(directory)
        }
        named_directories = find_named_skills(skill.versions, name_by_candidate)
        named_skills = {name_by_candidate[directory] for directory in named_directories}
        candidates = [
            head_to_parent[directory]
            for directory, name in name_by_candidate.items()
            if directory in head_to_parent and name not in named_skills
        ]
        nearest_directories = self._similarity_index.find_nearest(skill.versions, candidates)
        return tuple(
            self._read_skill_change(head_to_parent.get(directory), directory, manifest_only=True)
            for directory in (*named_directories, *(self._parent_to_head[parent] for parent in nearest_directories))
        )

    def _is_excluded(self, *directories: str | None) -> bool:
        manifest_paths = (get_manifest_path(directory) for directory in directories if directory is not None)
        return all(is_excluded_path(path, self._settings.excluded_paths) for path in manifest_paths)

    def _has_reassigned_evals(self, directory: str) -> bool:
        parent_definitions = self.parent_index.evals.get_assigned_definitions(directory)
        return parent_definitions != self.head_index.evals.get_assigned_definitions(directory)

    def _read_skill_change(
        self, parent_directory: str | None, head_directory: str | None, *, manifest_only: bool = False
    ) -> SkillChange:
        base_directory = self._find_base_directory(parent_directory, head_directory)
        parent = read_snapshot(self.parent_index, parent_directory, manifest_only=manifest_only)
        head = read_snapshot(self.head_index, head_directory, manifest_only=manifest_only)
        if self._base_index is self.parent_index and base_directory == parent_directory:
            base = parent
        else:
            base = read_snapshot(self._base_index, base_directory, manifest_only=manifest_only)
        return SkillChange(self._get_label(parent_directory, head_directory), base, parent, head, self._settings)

    def _get_label(self, parent_directory: str | None, head_directory: str | None) -> str:
        if head_directory is None:
            return self.parent_index.label_by_directory[parent_directory or ""]
        return self.head_index.label_by_directory[head_directory]

    def _find_base_directory(self, parent_directory: str | None, head_directory: str | None) -> str | None:
        if parent_directory is not None:
            return self._parent_to_base.get(parent_directory)
        return head_directory if head_directory in self._base_index.name_by_directory else None

    @cached_property
    def _similarity_index(self) -> SimilarityIndex:
        return SimilarityIndex(self.parent_index)

    @cached_property
    def _base_index(self) -> SkillIndex:
        return self._get_index(self._revisions.base)

    @cached_property
    def _parent_to_base(self) -> Mapping[str, str]:
        return match_renamed_skills(self.parent_index, self._base_index)

    def _get_index(self, commit: str) -> SkillIndex:
        if commit not in self._index_by_commit:
            self._index_by_commit[commit] = SkillIndex(self._revisions.get_tree(commit), self._reference_cache)
        return self._index_by_commit[commit]

    def _prefetch_skills(self, commit: str, optional_directories: Sequence[str | None]) -> None:
        """Fetch the files and evals of the skills in `optional_directories` in one batch."""
        directories = [directory for directory in optional_directories if directory is not None]
        if not directories:
            return
        index = self._get_index(commit)
        small_directories = [each for each in directories if len(index.tree.list_entries(each)) <= MAX_SKILL_FILES]
        self._revisions.download_directories(commit, list(filter(None, small_directories)))
        paths: list[str] = []
        for directory in directories:
            skill_paths = index.list_visible_paths(directory)
            if len(skill_paths) <= MAX_SKILL_FILES:
                paths += skill_paths
            paths += index.evals.list_eval_paths(directory)
        index.tree.prefetch_files(paths)
