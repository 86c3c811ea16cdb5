"""One skill in the base, the parent and the head."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.settings import Settings
from bot.domain.tasks import AssertionType, CoverageGap, Task
from bot.effects.command_classifier import mentions_hard_command
from bot.git.tree import is_in_directory
from bot.planning.front_matter import has_same_instructions
from bot.planning.instruction_files import is_excluded_path, select_instruction_paths
from bot.planning.skill_mentions import defers_to_another_skill
from bot.planning.suite_diff import NEW_VERSION_SUFFIX, PlannedTask, SuiteDiff, covers_skill_body, diff_suites
from bot.skills.index import SkillIndex
from bot.skills.manifest import ManifestViolation
from bot.skills.version import SkillVersion, compute_behavior_digest, load_manifest_only, load_version


@dataclass(frozen=True)
class SkillSnapshot:
    """A skill and its evals in one tree."""

    directory: str | None = None  # None if the tree does not contain the skill
    version: SkillVersion | None = None
    load_error: UnreadableError | None = None  # why `version` is None
    file_blob_ids: tuple[str | None, ...] = ()  # set only with `load_error`
    tasks: tuple[Task, ...] = ()  # their IDs have no skill prefix
    skip_reasons: tuple[str, ...] = ()
    evals_error: UnreadableError | None = None
    eval_blob_ids: tuple[str | None, ...] = ()

    @property
    def violations(self) -> tuple[ManifestViolation, ...]:
        return self.version.manifest.violations if self.version else ()

    @property
    def fatal_violations(self) -> tuple[ManifestViolation, ...]:
        return self.version.manifest.fatal_violations if self.version else ()

    @property
    def digest(self) -> str:
        if self.version:
            return self.version.behavior_digest
        return compute_digest(self.directory, str(self.load_error), self.file_blob_ids)


def read_snapshot(index: SkillIndex, directory: str | None, *, manifest_only: bool = False) -> SkillSnapshot:
    """Read the skill in `directory` and its evals. With `manifest_only`, SKILL.md is the only skill file loaded."""
    if directory is None:
        return SkillSnapshot()
    eval_blob_ids = tuple(map(index.tree.get_blob_id, index.evals.list_eval_paths(directory)))
    snapshot = SkillSnapshot(directory, eval_blob_ids=eval_blob_ids)

    load_skill = load_manifest_only if manifest_only else load_version
    try:
        snapshot = replace(snapshot, version=load_skill(index, directory))
    except UnreadableError as error:
        file_blob_ids = tuple(map(index.tree.get_blob_id, index.list_visible_paths(directory)))
        snapshot = replace(snapshot, load_error=error, file_blob_ids=file_blob_ids)

    name = index.name_by_directory[directory]
    try:
        suite = index.evals.load_suite(directory, name)
    except UnreadableError as error:
        return replace(snapshot, evals_error=error)
    tasks = tuple(replace(task, id=task.id.removeprefix(f"{name}/")) for task in suite.tasks)
    return replace(snapshot, tasks=tasks, skip_reasons=tuple(suite.skip_reasons))


@dataclass(frozen=True)
class SkillChange:
    label: str
    base: SkillSnapshot
    parent: SkillSnapshot
    head: SkillSnapshot
    settings: Settings = Settings()  # those of the base

    @property
    def versions(self) -> Sequence[SkillVersion]:
        """The parent's version and the head's, where they exist."""
        return [version for version in (self.parent.version, self.head.version) if version]

    @property
    def is_new(self) -> bool:
        """Whether the parent side runs without this skill."""
        return self.parent.version is None

    @property
    def is_changed(self) -> bool:
        return self.parent.digest != self.head.digest

    @cached_property
    def changed_paths(self) -> frozenset[str]:
        """The head's paths of the files whose content or mode differs in a way that an agent can observe."""
        parent, head = self.parent.version, self.head.version
        if head is None:
            return frozenset()
        parent_files = parent.translate_files(head) if parent else {}
        changed_paths = parent_files.keys() ^ head.files.keys()
        for path in parent_files.keys() & head.files.keys():
            old_file, new_file = parent_files[path], head.files[path]
            if old_file != new_file and compute_behavior_digest(old_file) != compute_behavior_digest(new_file):
                changed_paths.add(path)
        return frozenset(changed_paths)

    @cached_property
    def changed_instruction_paths(self) -> frozenset[str]:
        """`changed_paths` without auxiliary files, and without SKILL.md if only keys that no client obeys changed."""
        paths = self.select_instruction_paths(self.changed_paths)
        parent, head = self.parent.version, self.head.version
        if parent and head and has_same_instructions(parent.manifest, head.manifest):
            paths.discard(head.manifest_file.path)
        return frozenset(paths)

    @cached_property
    def file_paths(self) -> frozenset[str]:
        """The paths of the skill's files in the base, the parent or the head."""
        versions = filter(None, (self.base.version, *self.versions))
        return frozenset(path for version in versions for path in version.files)

    def includes_path(self, path: str) -> bool:
        """Return whether `path` is in the skill's directory, or is one of its files or evals, in any revision."""
        for snapshot in (self.base, self.parent, self.head):
            if snapshot.directory and is_in_directory(path, snapshot.directory):
                return True
            if any(task.source_path == path for task in snapshot.tasks):
                return True
        return path in self.file_paths

    @property
    def has_changed_instructions(self) -> bool:
        """Whether the skill was added or moved, or one of its instruction files changed."""
        return self.is_new or self.parent.directory != self.head.directory or bool(self.changed_instruction_paths)

    def select_instruction_paths(self, paths: Collection[str]) -> set[str]:
        """Return those of `paths` that are instructions of the head, and that the settings do not exclude."""
        if self.head.version is None:
            return set()
        included_paths = [path for path in paths if not is_excluded_path(path, self.settings.excluded_paths)]
        return select_instruction_paths(self.head.version, included_paths)

    @property
    def has_changed_evals(self) -> bool:
        if self.parent.eval_blob_ids != self.head.eval_blob_ids:
            return True
        return str(self.parent.evals_error) != str(self.head.evals_error)

    @property
    def has_changed_listing(self) -> bool:
        """Whether the head adds or modifies this skill's catalog line."""
        parent, head = self.parent.version, self.head.version
        if head is None or head.manifest.listing is None or self.new_fatal_violation:
            return False
        return parent is None or parent.manifest.listing != head.manifest.listing

    @property
    def new_fatal_violation(self) -> ManifestViolation | None:
        """The violation that stops agents from loading the head, unless the parent was already unloadable."""
        if self.parent.load_error or self.parent.fatal_violations:
            return None
        return next(iter(self.head.fatal_violations), None)

    @property
    def needs_replay(self) -> bool:
        if self.head.version is None or self.new_fatal_violation:
            return False
        return bool(
            self.planned_tasks or self.has_changed_listing or (self.has_changed_instructions and self.coverage_gap)
        )

    @cached_property
    def affected_tasks(self) -> Sequence[PlannedTask]:
        """The tasks from eval files that the skill change can affect, then the altered assertions of the others."""
        affected_tasks = [planned for planned in self.suite_diff.plan_all_tasks() if self.can_affect(planned.task)]
        for planned in self.suite_diff.plan_altered_assertions():
            if not self.can_affect(planned.task):
                affected_tasks.append(planned)
        return affected_tasks

    @cached_property
    def planned_tasks(self) -> Sequence[PlannedTask]:
        """Those of `affected_tasks` that can run and are not muted."""
        return [planned for planned in self.affected_tasks if self._is_active(planned.task)]

    def get_mute_reason(self, task: Task) -> str | None:
        return dict(self.settings.muted_tasks).get(f"{self.label}/{task.id.removesuffix(NEW_VERSION_SUFFIX)}")

    @cached_property
    def mentions_hard_command(self) -> bool:
        return any(mentions_hard_command(file.text) for version in self.versions for file in version.files.values())

    @cached_property
    def accepted_names(self) -> str:
        """The skill's distinct names in the parent and the head, one per line: the value of SKILL_CHOSEN."""
        return "\n".join(dict.fromkeys(version.manifest.name for version in self.versions))

    @cached_property
    def suite_diff(self) -> SuiteDiff:
        base = self.parent if self.base.directory is None else self.base
        head = self.parent if self.head.evals_error else self.head
        parent = base if self.parent.evals_error and not head.evals_error else self.parent
        return diff_suites(self._normalize_tasks(base), self._normalize_tasks(parent), self._normalize_tasks(head))

    @property
    def positive_tasks(self) -> Sequence[Task]:
        """The base's remaining tasks for whose prompts an agent should choose this skill."""
        return [task for task in self.suite_diff.remaining_tasks if self._is_active(task) and self.is_positive(task)]

    def is_positive(self, task: Task) -> bool:
        """Return whether an agent should choose this skill for the prompt of `task`."""
        return self._expects_this_skill(task) if task.is_trigger else not defers_to_another_skill(task)

    @cached_property
    def coverage_gap(self) -> CoverageGap | None:
        """The gap to draft tasks for, if no base task covers the body. A new skill uses the head's tasks and text."""
        version = self.parent.version or self.head.version
        tasks: Sequence[Task]
        if self.is_new:
            tasks = self.head.tasks
            has_unreadable_evals = bool(self.head.evals_error)
        else:
            tasks = self.suite_diff.remaining_tasks
            has_unreadable_evals = bool(self.base.evals_error and self.head.evals_error)
        if version is None or has_unreadable_evals or covers_skill_body(filter(self._is_active, tasks)):
            return None
        return version.coverage_gap

    def _is_active(self, task: Task) -> bool:
        return not task.skip_reason and not self.get_mute_reason(task)

    def can_affect(self, task: Task) -> bool:
        return self.has_changed_listing if task.is_trigger else self.has_changed_instructions

    def _expects_this_skill(self, task: Task) -> bool:
        return any(
            assertion.type is AssertionType.SKILL_CHOSEN
            and assertion.value == self.accepted_names
            and not assertion.negated
            for assertion in task.assertions
        )

    def _normalize_tasks(self, snapshot: SkillSnapshot) -> Sequence[Task]:
        """Return the tasks of `snapshot`, with SKILL_CHOSEN assertions on this skill accepting either of its names."""
        names = self.accepted_names.splitlines()
        tasks = []
        for task in snapshot.tasks:
            assertions = []
            for assertion in task.assertions:
                names_this_skill = assertion.type is AssertionType.SKILL_CHOSEN and assertion.value in names
                assertions.append(replace(assertion, value=self.accepted_names) if names_this_skill else assertion)
            tasks.append(replace(task, assertions=tuple(assertions)))
        return tasks
