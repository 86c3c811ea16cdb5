"""A pull request's changes to skills, their tasks and the repository settings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bot.domain.errors import UnreadableError
from bot.domain.settings import Settings
from bot.git.merge import MergeError, merge_head_into_base
from bot.git.revisions import Revisions
from bot.git.tree import Tree, is_in_directory
from bot.planning.instruction_files import is_excluded_path
from bot.planning.patches import Patch, build_patches
from bot.planning.removed_skills import find_removal_risks
from bot.planning.skill_change import SkillChange
from bot.planning.skill_change_reader import SkillChangeReader
from bot.skills.index import SkillIndex
from bot.skills.manifest_case_check import MiscasedSkill, find_changed_miscased_skills
from bot.skills.reference_cache import ReferenceCache
from bot.skills.settings import SETTINGS_PATHS, read_settings
from bot.text.phrases import format_list


@dataclass(frozen=True, eq=False)
class Changeset:
    revisions: Revisions
    skills: tuple[SkillChange, ...]
    neighbors_by_label: Mapping[str, tuple[SkillChange, ...]]  # for each skill whose listing changed
    base_settings: Settings | UnreadableError
    parent_settings: Settings | UnreadableError
    head_settings: Settings | UnreadableError
    miscased_skills: tuple[MiscasedSkill, ...] = ()
    excluded_labels: tuple[str, ...] = ()  # of the affected skills that the settings exclude
    removal_risks_by_label: Mapping[str, tuple[str, ...]] = frozendict()  # for each removed skill
    merge_failure_by_label: Mapping[str, str] = frozendict()  # why a skill's merge result is not reviewed
    blocked_directories: frozenset[str] = frozenset()  # head directories of the skills that must not be replayed
    parent_index: SkillIndex | None = None  # both indexes are None if no path changed
    head_index: SkillIndex | None = None

    @property
    def settings(self) -> Settings:
        """The settings that apply to the review: those of the base, or the defaults if they are invalid."""
        return self.base_settings if isinstance(self.base_settings, Settings) else Settings()

    @cached_property
    def has_changed_settings(self) -> bool:
        if isinstance(self.parent_settings, Settings) and isinstance(self.head_settings, Settings):
            return self.parent_settings != self.head_settings
        return any(map(self.revisions.is_path_changed, SETTINGS_PATHS))

    @property
    def skills_to_replay(self) -> Sequence[SkillChange]:
        """Empty if the base's settings are invalid and the pull request does not fix them."""
        fixes_settings = self.has_changed_settings and isinstance(self.head_settings, Settings)
        if isinstance(self.base_settings, UnreadableError) and not fixes_settings:
            return []
        return [
            skill
            for skill in self.skills
            if skill.needs_replay and skill.head.directory not in self.blocked_directories
        ]

    @property
    def changed_skills_to_replay(self) -> Sequence[SkillChange]:
        """`skills_to_replay`, excluding those in which only the evals changed."""
        return [skill for skill in self.skills_to_replay if skill.has_changed_instructions]

    @property
    def needs_model(self) -> bool:
        return bool(self.skills_to_replay)

    @cached_property
    def patches_by_label(self) -> Mapping[str, Sequence[Patch]]:
        patches_by_label = {}
        for skill in self.changed_skills_to_replay:
            assert skill.head.version
            patches_by_label[skill.label] = build_patches(self.revisions, skill.parent.version, skill.head.version)
        return patches_by_label

    def get_instruction_patches(self, skill: SkillChange) -> Sequence[Patch]:
        """Return the patches of the instruction files of `skill`, except for files of another replayed skill."""
        other_directories = [other.head.directory for other in self.changed_skills_to_replay if other is not skill]
        patches = []
        for patch in self.patches_by_label.get(skill.label, ()):
            is_owned = bool(skill.head.directory) and is_in_directory(patch.path, skill.head.directory or "")
            is_in_other_skill = any(other and is_in_directory(patch.path, other) for other in other_directories)
            if patch.hunks and patch.path in skill.changed_instruction_paths and (is_owned or not is_in_other_skill):
                patches.append(patch)
        return patches

    def exclude_from_replay(self, directories: Iterable[str]) -> Changeset:
        """Return a copy that replays none of the skills whose head directory is in `directories`."""
        return replace(self, blocked_directories=self.blocked_directories.union(directories))


def read_changeset(revisions: Revisions) -> Changeset:
    """Read the changes of `revisions`. If the base changed an affected skill too, read those of the merge result."""
    reference_cache = ReferenceCache(revisions.cache_directory)
    changeset, needs_merge = _read_changes(revisions, reference_cache)
    if needs_merge:
        changeset = _read_merged_changes(changeset, reference_cache)
    reference_cache.save_entries()
    return changeset


def _read_changes(revisions: Revisions, reference_cache: ReferenceCache) -> tuple[Changeset, bool]:
    """Return the changes from the parent to the head, and whether the merge result may have other skills."""
    commits = (revisions.base, revisions.parent, revisions.head)
    base_settings, parent_settings, head_settings = (_try_read_settings(revisions.get_tree(each)) for each in commits)
    changeset = Changeset(revisions, (), {}, base_settings, parent_settings, head_settings)
    if not revisions.changed_paths:
        return changeset, False

    reader = SkillChangeReader(revisions, reference_cache, changeset.settings)
    skills = reader.read_affected_skills()
    included_paths = [
        path for path in revisions.changed_paths if not is_excluded_path(path, changeset.settings.excluded_paths)
    ]
    added_labels = [skill.label for skill in skills if skill.parent.directory is None]
    changeset = replace(
        changeset,
        skills=skills,
        neighbors_by_label={skill.label: reader.read_neighbors(skill) for skill in skills if skill.has_changed_listing},
        miscased_skills=tuple(find_changed_miscased_skills(reader.head_index, included_paths)),
        parent_index=reader.parent_index,
        head_index=reader.head_index,
        excluded_labels=reader.list_excluded_labels(),
        removal_risks_by_label={
            skill.label: tuple(find_removal_risks(skill, reader.parent_index, reader.head_index, added_labels))
            for skill in skills
            if skill.head.directory is None
        },
    )
    is_contested = any(_is_changed_on_both_branches(revisions, skill) for skill in skills)
    return changeset, is_contested or reader.affects_other_base_skills()


def _read_merged_changes(changeset: Changeset, reference_cache: ReferenceCache) -> Changeset:
    """Return the changes from the base to the merge result, or `changeset` with its merge failures."""
    revisions = changeset.revisions
    try:
        merge_result = merge_head_into_base(revisions)
    except MergeError as error:
        labels = [skill.label for skill in changeset.skills if _is_changed_on_both_branches(revisions, skill)]
        return replace(
            changeset, merge_failure_by_label=dict.fromkeys(labels or ["a skill"], f"the merge failed ({error})")
        )

    failure_by_label = {}
    for skill in changeset.skills:
        if conflicted_paths := sorted(filter(skill.includes_path, merge_result.conflicted_paths)):
            failure_by_label[skill.label] = f"the changes conflict in {format_list(conflicted_paths)}"
    if failure_by_label:
        return replace(changeset, merge_failure_by_label=failure_by_label)
    return _read_changes(revisions.use_merge_result(merge_result.tree), reference_cache)[0]


def _is_changed_on_both_branches(revisions: Revisions, skill: SkillChange) -> bool:
    if revisions.base == revisions.parent:
        return False
    is_changed_by_head = skill.is_changed or not skill.file_paths.isdisjoint(revisions.changed_paths)
    is_changed_by_base = skill.base.digest != skill.parent.digest
    return is_changed_by_head and (is_changed_by_base or not skill.file_paths.isdisjoint(revisions.base_changed_paths))


def _try_read_settings(tree: Tree) -> Settings | UnreadableError:
    try:
        return read_settings(tree)
    except UnreadableError as error:
        return error
