"""The skills of a working tree and their tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.plan import Origin, Pair
from bot.domain.policy import Policy
from bot.domain.settings import Settings
from bot.domain.tasks import CoverageGap, Task
from bot.git.blob_reader import BlobReader
from bot.git.command import Git, GitError
from bot.git.revisions import open_checkout
from bot.git.tree import Tree, is_in_directory, read_directory_tree, read_working_tree
from bot.planning.planner import build_pair, deduplicate_pairs
from bot.planning.suite_diff import PlannedTask, covers_skill_body
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path
from bot.skills.reference_cache import ReferenceCache
from bot.skills.settings import read_settings
from bot.skills.version import EMPTY_SKILL_SET, build_catalog, load_manifest_only, load_version


@dataclass(frozen=True)
class SkillSummary:
    name: str
    path: str  # the skill directory
    tasks: tuple[Task, ...]
    skip_reasons: tuple[str, ...]  # one per eval file or case that produced no task
    index: SkillIndex = field(repr=False, compare=False)
    evals_error: str = ""  # set if the evals are unreadable

    @cached_property
    def coverage_gap(self) -> CoverageGap | None:
        """The gap to draft tasks for, if no task covers the body and SKILL.md is readable."""
        if covers_skill_body(self.tasks):
            return None
        try:
            return load_manifest_only(self.index, self.path).coverage_gap
        except UnreadableError:
            return None

    def build_pairs(self, policy: Policy, drafts: Sequence[Task] = ()) -> tuple[Pair, ...]:
        """Build pairs for `tasks` and `drafts` with this skill on both sides. A catalog contains only this skill."""
        version = load_version(self.index, self.path)
        label = self.index.label_by_directory[self.path]
        pairs = []
        for task in (*self.tasks, *drafts):
            if task.skip_reason:
                continue
            skill_set = build_catalog([version]) if task.is_trigger else version.skill_set
            id_prefix = self.name if task.is_drafted else label
            origin = Origin.DRAFTED if task.is_drafted else Origin.BASE
            planned = PlannedTask(replace(task, id=task.id.removeprefix(f"{id_prefix}/")), origin)
            pairs.append(build_pair(label, planned, skill_set, skill_set, policy))
        return deduplicate_pairs(pairs)


@dataclass(frozen=True)
class Inventory:
    settings: Settings
    skills: tuple[SkillSummary, ...]
    root: Path  # the skills' paths are relative to this directory
    skip_reasons: tuple[str, ...]  # one per eval file that belongs to no skill


def load_inventory(path: Path) -> Inventory:
    """Load the skills in or below the directory `path`, which need not be in a git repository."""
    tree, root, subdirectory = _open_tree(path.resolve())
    index = SkillIndex(tree, ReferenceCache())
    directories = sorted(
        directory
        for directory in index.name_by_directory
        if is_in_directory(get_manifest_path(directory), subdirectory)
    )
    tree.prefetch_files(
        definition for directory in directories for definition in index.evals.list_definitions(directory)
    )
    skip_reasons = tuple(
        f"{definition}: no skill is near it"
        for definition in index.evals.list_orphan_definitions()
        if is_in_directory(definition, subdirectory)
    )
    settings = read_settings(tree)
    skills = tuple(_summarize_skill(index, directory) for directory in directories)
    return Inventory(settings, skills, root, skip_reasons)


def remove_skill(pair: Pair) -> Pair:
    """Return `pair` with a head that has no skill, under a key of its own."""
    return replace(pair, key=compute_digest(pair.key, EMPTY_SKILL_SET.digest), head=EMPTY_SKILL_SET)


def _open_tree(path: Path) -> tuple[Tree, Path, str]:
    """Return the tree that contains the directory `path`, the tree's root, and `path` relative to that root."""
    try:
        git = open_checkout(path)
    except GitError:
        return read_directory_tree(path), path, ""
    subdirectory = Git(path).read_output("rev-parse", "--show-prefix").removesuffix("/")
    tree = read_working_tree(git, BlobReader(git))
    if not tree.list_entries(subdirectory):  # git ignores `path`
        return read_directory_tree(path), path, ""
    return tree, git.directory, subdirectory


def _summarize_skill(index: SkillIndex, directory: str) -> SkillSummary:
    name = index.name_by_directory[directory]
    label = index.label_by_directory[directory]
    try:
        suite = index.evals.load_suite(directory, name)
    except UnreadableError as error:
        return SkillSummary(name, directory, (), (str(error),), index, evals_error=str(error))
    tasks = suite.tasks
    if label != name:
        tasks = tuple(replace(task, id=label + task.id.removeprefix(name)) for task in tasks)
    return SkillSummary(name, directory, tasks, tuple(suite.skip_reasons), index)
